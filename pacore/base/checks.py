"""Converters and validators that the data types and plugin parameters share."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeAlias

import attrs
import numpy as np
import numpy.typing as npt
import psutil

from pacore.base.arguments import checked
from pacore.base.errors import InputError

Array: TypeAlias = npt.NDArray[Any]
Validator: TypeAlias = Callable[[Any, Any, Any], None]


def array(values: npt.ArrayLike) -> Array:
    return np.asanyarray(values)


def floats(values: npt.ArrayLike) -> Array:
    return np.atleast_1d(np.asarray(values, dtype=np.float64))


def optional_array(values: npt.ArrayLike | None) -> Array | None:
    return None if values is None else array(values)


def optional_floats(values: npt.ArrayLike | None) -> Array | None:
    return None if values is None else floats(values)


def texts(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(str(value) for value in values)


def optional_booleans(values: npt.ArrayLike | None) -> Array | None:
    return None if values is None else np.asarray(values, dtype=bool)


@checked
def between(low: float, high: float, unit: str = "", *, word: str = "") -> Validator:
    """A validator for a number, or numbers, in a closed range, or else for a `word` such as "auto".

    With a `unit`, it spots a slip.
    """

    def check(_owner: Any, field: "attrs.Attribute[Any]", given: Any) -> None:
        if given is None or (word and isinstance(given, str) and given == word):
            return
        values = floats(given).ravel()
        outside = values[~((values >= low) & (values <= high))]
        if outside.size == 0:
            return
        value = outside[0]
        rescaled = [value * factor for factor in (1e3, 1e-3, 1e6, 1e-6, 1e9)] if unit else []
        likely = [f" Did you mean {guess:.10g}?" for guess in rescaled if low <= guess <= high]
        span = f"{low:.10g} to {high:.10g} {unit}".rstrip()
        raise InputError(f"{field.name} is {value:.10g}, expected {span}.{''.join(likely[:1])}")

    vars(check)["ends"] = low, high  # For `describe`.
    return check


def require_shape(name: str, values: Array | None, shape: tuple[int, ...], reason: str) -> None:
    if values is not None and values.shape != shape:
        raise InputError(f"{name} has the shape {values.shape}, expected {shape}: {reason}.")


@cache
def machine_memory_bytes() -> int:
    return int(psutil.virtual_memory().total)


def require_memory(size_bytes: float, what: str) -> None:
    """Refuse `what` at once if it cannot fit in this machine's memory."""
    limit_bytes = machine_memory_bytes()
    if size_bytes > limit_bytes:
        raise InputError(
            f"{what} needs {size_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{limit_bytes / 1e9:,.1f} GB. Ask for less at once."
        )


plausible_wavelengths = between(100, 20_000, "nm")
