"""The settings that a method's `sweep` table stands for."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import between
from pacore.base.errors import InputError, located
from pacore.base.parameters import build
from pacore.pipeline.documents import flattened

MAX_SETTINGS = 10_000


@attrs.frozen(kw_only=True)
class Span:
    """A sweep that is not written out as a list."""

    #: Every choice of so many from `of`, which for `data.select_nm` is the scans' wavelengths.
    combinations: int | None = attrs.field(default=None, validator=between(1, 1000))
    of: tuple[Any, ...] | None = None
    #: `count` values between two ends, evenly or geometrically spaced.
    linear: tuple[float, float] | None = None
    log: tuple[float, float] | None = attrs.field(default=None, validator=between(1e-300, 1e300))
    count: int = attrs.field(default=10, validator=between(1, MAX_SETTINGS))

    def values(self, available: Callable[[], Sequence[Any]]) -> list[Any]:
        if sum(way is not None for way in (self.combinations, self.linear, self.log)) != 1:
            raise InputError(
                "expected a list, or a table with one of combinations, linear and log."
            )
        if self.combinations is None:
            space: Any = np.linspace if self.linear else np.geomspace
            spaced = space(*(self.linear or self.log or ()), self.count)
            rounded = [float(f"{value:.6g}") for value in spaced]
            # Whole numbers suit a count too, such as a number of lags.
            return list(map(int, rounded)) if all(map(float.is_integer, rounded)) else rounded
        pool = self.of or available()
        if len(pool) < self.combinations:
            raise InputError(
                f"there are only {len(pool)} values to choose {self.combinations} from."
            )
        _require_few(math.comb(len(pool), self.combinations))
        return [list(chosen) for chosen in itertools.combinations(pool, self.combinations)]


def _require_few(count: int) -> None:
    if count > MAX_SETTINGS:
        raise InputError(
            f"that makes {count:,} settings, and the limit is {MAX_SETTINGS:,}. Sweep fewer."
        )


def settings(
    sweep: Mapping[str, Any], wavelengths_nm: Callable[[], Sequence[float]]
) -> list[dict[str, Any]]:
    """Every combination of the swept values; one empty setting if nothing is swept."""

    def nothing() -> Sequence[Any]:
        raise InputError("combinations needs `of`, the values to choose from.")

    axes = {}
    for address, span in flattened(sweep).items():
        with located(f"sweep.{address}"):
            if isinstance(span, Mapping):
                span = build(Span, span).values(
                    wavelengths_nm if address == "data.select_nm" else nothing
                )
            if not (isinstance(span, list) and span):
                raise InputError("expected a list of values.")
            axes[address] = span
    _require_few(math.prod(map(len, axes.values())))
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def in_words(setting: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return "+".join(map(text, value))
        return f"{value:g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{address}={text(value)}" for address, value in setting.items())
