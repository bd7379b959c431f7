"""Units, as the headings of tables spell them."""

import math
import re
import unicodedata
from functools import lru_cache

from pacore.base.errors import InputError

_LENGTHS = {"m": 1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "micron": 1e-6, "nm": 1e-9, "in": 0.0254}
#: The size of each unit, by what it measures.
_SIZES: tuple[dict[str, float], ...] = (
    _LENGTHS | {"microns": 1e-6, "inch": 0.0254, "å": 1e-10},
    {
        form.format(u): 1 / size
        for u, size in _LENGTHS.items()
        for form in ("1/{}", "{}-1", "per{}")
    },
    {"s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    {"m/s": 1, "km/s": 1e3, "mm/us": 1e3, "cm/s": 1e-2},
    {"rad": 1, "mrad": 1e-3, "deg": math.pi / 180, "degrees": math.pi / 180, "°": math.pi / 180},
    {"1": 1, "%": 1e-2},
)
_BRACKETED = re.compile(r"(?P<name>.*?)[\s_]*[(\[（](?P<unit>.+)[)\]）]")


@lru_cache(maxsize=1024)
def split_unit(heading: str) -> tuple[str, str | None]:
    """The name and the unit in `x (cm)`, `x_cm` or `ink [1/mm]`. `blood (rat)` has no unit."""
    heading = heading.strip()
    if bracketed := _BRACKETED.fullmatch(heading):
        unit = _spelled(bracketed["unit"])
        # A quotient or a power is surely a unit, even if it is not a known one.
        if _sizes_with(unit) or re.search(r"^1?/|[a-zµμ]\^?[-−⁻][1¹]", bracketed["unit"].lower()):
            return bracketed["name"], bracketed["unit"].strip()
    for gap in re.finditer(r"[\s_,]+(in\s+)?|(?<=\d)(?=[^\d\W]|%)", heading):
        if is_unit(unit := heading[gap.end() :]):
            return heading[: gap.start()], unit
    return ("", heading) if is_unit(heading) else (heading, None)


def is_unit(text: str) -> bool:
    return bool(_sizes_with(_spelled(text))) and not text.isdigit()


def converts(unit: str | None, wanted: str) -> bool:
    return unit is not None and _spelled(unit) in _sizes_with(_spelled(wanted))


def factor(unit: str | None, wanted: str) -> float:
    """What turns a number in `unit` into one in `wanted`. With no unit, it is in `wanted`."""
    if unit is None or _spelled(unit) == _spelled(wanted):
        return 1
    sizes = _sizes_with(_spelled(wanted))
    if _spelled(unit) not in sizes:
        expected = "a plain number or %" if wanted == "1" else wanted.replace("_", "/")
        raise InputError(f"its unit {unit!r} cannot be converted. Give the values as {expected}.")
    return float(f"{sizes[_spelled(unit)] / sizes[_spelled(wanted)]:.15g}")


def _sizes_with(unit: str) -> dict[str, float]:
    return next((sizes for sizes in _SIZES if unit in sizes), {})


def _spelled(unit: str) -> str:
    """One spelling: `cm⁻¹`, `cm^-1` and `cm_1` are alike, and so are `m/s` and `m_s`."""
    unit = unicodedata.normalize("NFKC", unit).lower().replace("μ", "u").strip()
    unit = re.sub(r"^/", "1/", re.sub(r"^([kmc]?m|1)[_ ](u?s|[cmun]?m)$", r"\1/\2", unit))
    return re.sub(r"[\s_^{}]", "", unit).replace("−", "-")
