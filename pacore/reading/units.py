"""Units, as the headings of tables and the headers of files spell them."""

import math
import re
import unicodedata
from functools import lru_cache

from pacore.base.errors import InputError

_PREFIX_WORDS = {"centi": "c", "milli": "m", "micro": "u", "nano": "n"}
_SYMBOLS = {"meter": "m", "metre": "m", "micron": "um", "inch": "in", "angstrom": "å"}
_SYMBOLS |= {"second": "s", "sec": "s", "minute": "min", "hour": "h", "hr": "h", "degree": "deg"}
_IN_WORDS = re.compile(rf"({'|'.join(_PREFIX_WORDS)}|[mun]|)({'|'.join(_SYMBOLS)})s?")
_LENGTHS = {"m": 1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "in": 0.0254, "å": 1e-10}
#: The size of each unit, by what it measures.
_SIZES: tuple[dict[str, float], ...] = (
    _LENGTHS,
    {f"1/{unit}": 1 / size for unit, size in _LENGTHS.items()},
    {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    {"m/s": 1, "km/s": 1e3, "mm/us": 1e3, "cm/s": 1e-2},
    {"rad": 1, "mrad": 1e-3, "deg": math.pi / 180, "°": math.pi / 180},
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


def unit_factor(unit: object, wanted: str) -> float | None:
    """What turns a number in `unit` into one in `wanted`: 1e-3 for "microns" and "mm".

    It is none unless both are known units of the same kind.
    """
    own, other = _spelled(str(unit)), _spelled(wanted)
    sizes = _sizes_with(other)
    return float(f"{sizes[own] / sizes[other]:.15g}") if own in sizes else None


def factor(unit: str | None, wanted: str) -> float:
    """The same, or an error. A number with no unit is in `wanted`."""
    if unit is None or _spelled(unit) == _spelled(wanted):
        return 1
    if (found := unit_factor(unit, wanted)) is None:
        expected = "a plain number or %" if wanted == "1" else wanted.replace("_", "/")
        raise InputError(f"its unit {unit!r} cannot be converted. Give the values as {expected}.")
    return found


def _sizes_with(unit: str) -> dict[str, float]:
    return next((sizes for sizes in _SIZES if unit in sizes), {})


@lru_cache(maxsize=1024)
def _spelled(unit: str) -> str:
    """One spelling: `cm⁻¹`, `per cm` and `1/cm` are alike, and so are `m/s` and `m_s`."""
    unit = unicodedata.normalize("NFKC", unit).lower().replace("μ", "u").strip()
    unit = re.sub(r"^([kmc]?m|1)[_ ](u?s|[cmun]?m)$", r"\1/\2", unit)
    unit = re.sub(r"[\s_^{}]", "", unit).replace("−", "-")
    if inverse := re.fullmatch(r"(?:1?/|per)([^/]+)|([^-]+)-1", unit):
        return f"1/{_symbol(inverse[1] or inverse[2])}"
    return _symbol(unit)


def _symbol(unit: str) -> str:
    word = _IN_WORDS.fullmatch(unit)
    return _PREFIX_WORDS.get(word[1], word[1]) + _SYMBOLS[word[2]] if word else unit
