"""Tables with a row per pixel or per frame: features, labels and estimates."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from pacore.base import checks
from pacore.base.checks import Array
from pacore.base.errors import InputError, suggest
from pacore.data.axes import Data, along, fields_along
from pacore.data.frames import Frames
from pacore.data.grid import Grid
from pacore.data.image import Kind, Mask
from pacore.data.names import class_key
from pacore.data.rows import Rows
from pacore.data.shown import listed


def usable_rows(values: Array, *, zeros: bool) -> Array:
    """Whether each row is finite, and not zero throughout unless `zeros` count."""
    # One product, since NumPy is slow to reduce along a short last axis.
    with np.errstate(all="ignore"):
        sizes = np.einsum("ij,ij->i", values, values, dtype=np.result_type(values, np.float32))
    usable: Array = np.isfinite(sizes) & (sizes > 0)
    doubtful = values[~usable]  # Their squares may only have left the range of the type.
    usable[~usable] = np.isfinite(doubtful).all(axis=1) & (zeros | doubtful.any(axis=1))
    return usable


def _number(name: str, classes: tuple[str, ...]) -> int:
    keys = [class_key(each) for each in classes]
    return keys.index(class_key(name)) + 1 if class_key(name) in keys else 0


def _rows(given: Rows | Mask) -> Rows:
    if isinstance(given, Rows):
        return given
    frames, depth, width = given.values.shape
    pixels = np.flatnonzero(given.values)
    when = Frames.of(given).coordinates
    return Rows(frames=frames, shape=(depth, width), pixels=pixels, grid=given.grid, **when)


@attrs.frozen(kw_only=True, eq=False)
class _Table(Data):
    values: Array = attrs.field(converter=checks.array, metadata=along("row"))
    #: One to a frame unless given; a mask stands for its pixels.
    rows: Rows = attrs.field(
        converter=_rows,
        default=attrs.Factory(lambda self: Rows(frames=len(self.values)), takes_self=True),
    )

    def _facts(self) -> dict[str, str | None]:
        names = getattr(self, "names", None) or getattr(self, "classes", ())
        return {"Names": listed(names)} | super()._facts() | self.rows._facts()

    def _require_shape(self, shape: tuple[int, ...], *names: str) -> None:
        if self.values.dtype.kind not in "biufc":
            raise InputError(
                f"{type(self).__name__}.values must be numbers, not {self.values.dtype}."
            )
        for name in names:
            whose = f"{type(self).__name__}.{name}"
            checks.require_shape(whose, getattr(self, name), shape, "by its rows and names")

    @property
    def sizes(self) -> dict[str, int]:
        return {"frame": self.rows.frames}

    @property
    def grid(self) -> Grid | None:
        return self.rows.grid

    @property
    def times_s(self) -> Array | None:
        return self.rows.times_s

    @property
    def y_mm(self) -> Array | None:
        return self.rows.y_mm

    def at(self, frames: Frames) -> Self:
        rows = attrs.evolve(self.rows, times_s=frames.times_s, y_mm=frames.y_mm)
        return attrs.evolve(self, rows=rows)

    def select(self, chosen: Array) -> Self:
        """The rows that an index or a boolean array picks. They lose their places."""
        if (chosen := np.asarray(chosen)).dtype == bool:
            checks.require_shape("chosen", chosen, (len(self.values),), "one for each row")
            chosen = np.flatnonzero(chosen)
        # `take` is twice as quick, but would first copy all of an array that is not contiguous.
        columns = {
            name: values.take(chosen, axis=0) if values.flags.c_contiguous else values[chosen]
            for name in fields_along(type(self))
            if (values := getattr(self, name)) is not None
        }
        return attrs.evolve(self, rows=Rows(frames=len(columns["values"])), **columns)

    def _taken(self, parts: dict[str, slice | Array], but: str = "") -> dict[str, Any]:
        rows, chosen = self.rows.in_frames(parts.get("frame", slice(None)))
        return super()._taken({"row": chosen}, but) | {"rows": rows}

    @classmethod
    def _joined(cls, parts: Sequence[Self], axis: str) -> dict[str, Any]:
        return super()._joined(parts, "row") | {"rows": Rows.join([part.rows for part in parts])}


@attrs.frozen(kw_only=True, eq=False)
class _Named(_Table):
    names: tuple[str, ...] = attrs.field(converter=checks.texts)

    def require_names(self, learned: Sequence[str]) -> None:
        """Refuse columns other than those that a stage learned from."""
        if self.names != tuple(learned):
            raise InputError(
                f"it learned from {_summary(learned)}, and got {_summary(self.names)}. Give every "
                "case the same wavelengths, settings and companion files, or train again."
            )


def _summary(names: Sequence[str]) -> str:
    """Names such as `710 nm, 2 MHz` are told by their first parts."""
    parts = list(dict.fromkeys(name.split(",")[0] for name in names))
    shown = parts if len(parts) <= 8 else [*parts[:3], "...", parts[-1]]
    return f"{len(names)} features ({', '.join(shown)})"


@attrs.frozen(kw_only=True, eq=False)
class Features(_Named):
    """`values[row, feature]`. A row with a NaN is blank, and later steps leave it unanswered."""

    axes = ("row", "feature")

    #: The wavelength of each feature, where the features are an optical spectrum.
    wavelengths_nm: Array | None = attrs.field(default=None, converter=checks.optional_floats)
    #: What the values are, where they are an image's own.
    kind: Kind | None = None
    #: `[row, number]`: what the instrument left in the row's frame, such as a probe's band. No
    #: stage learns from it, but a model leaves a row unanswered if it is new. It is scaled so that
    #: a distance of 1 is harmless.
    signature: Array | None = attrs.field(
        default=None, converter=checks.optional_array, metadata=along("row")
    )

    def __attrs_post_init__(self) -> None:
        self._require_shape((len(self.rows), len(self.names)), "values")
        if self.signature is not None:
            self._require_shape((len(self.rows), np.shape(self.signature)[-1]), "signature")

    @property
    def are_spectra(self) -> bool:
        """Whether the rows are amplitudes in several bands, which scale with the light."""
        return self.kind in ("raw", "envelope", "pressure", "reflectance") and len(self.names) > 1

    def usable(self) -> Array:
        """`[row]`: whether it is finite and, if it is a pixel's own values, not zero throughout."""
        is_own = self.kind not in (None, "db") or self.wavelengths_nm is not None
        return usable_rows(self.values, zeros=not is_own)


@attrs.frozen(kw_only=True, eq=False)
class Labels(_Table):
    """`values[row]`: 0 for none, k for the k-th of `classes`."""

    axes = ("row",)

    classes: tuple[str, ...] = attrs.field(converter=checks.texts)
    #: `[row, class]`: higher is likelier.
    scores: Array | None = attrs.field(
        default=None, converter=checks.optional_array, metadata=along("row")
    )

    def __attrs_post_init__(self) -> None:
        values, count = self.values, len(self.classes)
        self._require_shape((len(self.rows),), "values")
        self._require_shape((len(self.rows), count), "scores")
        if values.size and (
            values.dtype.kind not in "iu" or values.min() < 0 or values.max() > count
        ):
            raise InputError(f"Labels.values must be integers from 0 (none) to {count}.")

    @classmethod
    def from_scores(
        cls, scores: Array, classes: Sequence[str], rows: Rows | Mask | None = None
    ) -> Self:
        """Names each row after the highest of its `scores[row, class]`; a row with a NaN gets none.

        Without `rows` there is one to a frame.
        """
        scores = checks.array(scores)
        checks.require_shape("scores", scores, (len(scores), len(classes)), "one for each class")
        known: Array = np.asarray(~np.isnan(scores).any(axis=1))
        return cls(
            values=np.where(known, scores.argmax(axis=1) + 1, 0),
            classes=classes,
            scores=np.where(known[:, None], scores, 0),
            rows=Rows(frames=len(scores)) if rows is None else rows,
        )

    @property
    def probabilities(self) -> Array | None:
        """`[row, class]`: the scores, if those of each answered row lie in [0, 1] and add up to 1.

        An unanswered row holds NaN.
        """
        if self.scores is None:
            return None
        known = np.where(np.isneginf(self.scores), 0, self.scores)  # A class never learned.
        known = np.where(self.values[:, None] > 0, known, np.nan)
        valid = (np.abs(known.sum(axis=1) - 1) < 1e-3) | (self.values == 0)
        return known if valid.all() and not (known < 0).any() else None

    def number(self, name: str) -> int:
        """The value that stands for this class."""
        number = _number(name, self.classes)
        if number == 0:
            raise InputError(f"There is no class {name!r}. {suggest(name, self.classes)}")
        return number

    def where(self, name: str) -> Mask:
        """The pixels of this class."""
        return self.marked(self.classes[self.number(name) - 1])

    def marked(self, name: str | None = None) -> Mask:
        """The pixels of any class, or of the one that is named, which may have none."""
        number = _number(name or "", self.classes) or -1
        chosen = self.values > 0 if name is None else self.values.astype(int) == number
        when = Frames.of(self).coordinates
        return Mask(values=self.rows.scatter(chosen, False), grid=self.rows.grid, **when)

    def confusion(self, truth: "Labels") -> Array:
        """Counts `[true class, predicted number]`, for the same classes. Column 0 is none."""
        size = len(truth.classes) + 1
        cells = truth.values.astype(np.intp) * size + self.values.astype(np.intp)
        return np.bincount(cells, minlength=size * size).reshape(size, size)[1:]

    def renumbered(self, classes: tuple[str, ...]) -> Self:
        """The same labels under another list of classes. One that is left out becomes none."""
        if classes == self.classes:
            return self
        numbers = [_number(name, classes) for name in self.classes]
        lookup = np.array([0, *numbers], np.min_scalar_type(len(classes)))
        scores = None
        if self.scores is not None:
            scores = np.full((len(self.values), len(classes) + 1), -np.inf, np.float32)
            scores[:, numbers] = self.scores
            scores = scores[:, 1:]
        return attrs.evolve(self, values=lookup[self.values], classes=classes, scores=scores)


@attrs.frozen(kw_only=True, eq=False)
class Estimates(_Named):
    """`values[row, quantity]`, NaN where there is no answer. The first quantity is scored."""

    axes = ("row", "quantity")

    #: The ends of an interval for each value.
    low: Array | None = attrs.field(
        default=None, converter=checks.optional_array, metadata=along("row")
    )
    high: Array | None = attrs.field(
        default=None, converter=checks.optional_array, metadata=along("row")
    )
    #: The first quantity runs from 0 to 1, so it is never scored against a truth beyond that.
    is_fraction: bool = False
    #: The unit of each quantity that has one, by its name.
    units: dict[str, str] = attrs.field(factory=dict)
    #: How the first quantity is drawn: the name of a colour map, such as `blue-red`,
    colour_map: str | None = None
    #: and the quantity that says how bright each pixel is.
    brightness: str | None = None

    def __attrs_post_init__(self) -> None:
        self._require_shape((len(self.rows), len(self.names)), "values", "low", "high")

    def usable(self) -> Array:
        """`[row]`: whether every quantity was answered."""
        return usable_rows(self.values, zeros=True)

    @property
    def featured(self) -> tuple[str, ...]:
        """The quantities that a report pictures: the first, and its brightness or the second."""
        second = [self.brightness] if self.brightness in self.names else self.names[1:2]
        return (self.names[0], *map(str, second))

    def heading(self, quantity: int = 0) -> str:
        """A quantity's name with its unit."""
        name = self.names[quantity]
        unit = self.units.get(name, "fraction" if self.is_fraction and not quantity else "")
        return f"{name} ({unit})" if unit else name
