"""The pixels that a method is scored on, and those that two methods share.

A target is a class, or a value, in one frame. Each pixel and each target has a key that follows
from its case and place alone. Thinning keeps the keys that a stride divides, so every method keeps
the same pixels. A target that the mask misses is one unanswered row with the key 0.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.names import class_key
from pacore.data.rows import Rows
from pacore.data.tables import Labels
from pacore.engine import truths
from pacore.engine.outputs import Outputs
from pacore.evaluation.samples import Answers, Sample, answered, unanswered
from pacore.reading.blocks import Block
from pacore.reading.open_case import OpenCase

#: The most pixels that a method is scored on.
MAX_PIXELS = 2_200_000


@attrs.frozen(kw_only=True, eq=False)
class PixelSample(Sample):
    #: `[row]`: the key of its pixel, and that of its target.
    keys: Array
    targets: Array


@attrs.define
class Pixels:
    """One case's pixels whose truth is known, gathered a block at a time."""

    _case_id: str
    #: The truth of each target that a frame of the case may hold: a row each.
    kinds: Answers
    parts: list[PixelSample] = attrs.field(factory=list)
    count: int = 0
    stride: int = 1
    #: Under a mask: the pixels that the truth marks, and those of them that the mask holds.
    marked: int = 0
    masked: int = 0
    #: The targets that the truth marks, each with its row in `kinds`; and those with pixels.
    _expected: dict[int, int] = attrs.field(factory=dict)
    _found: set[int] = attrs.field(factory=set)

    @classmethod
    def of(cls, opened: OpenCase, kind: type) -> "Pixels | None":
        """None if the case has no truth for that type of output."""
        kinds = truths.case_truth(opened.case, kind)
        if kind is Labels and (marks := opened.marks("truth")):
            kinds = Labels(values=np.arange(len(marks.classes)) + 1, classes=marks.classes)
        return None if kinds is None else cls(opened.case.id, kinds)

    def add(self, outputs: Outputs, table: Answers) -> None:
        plan, rows = outputs.plan, table.rows
        descent = plan.blocks.descent(plan.scored)
        by_frame, targets = self._keys(range(descent.frames.count)[descent.span(outputs.block)])
        truth = truths.truth_as(type(table), outputs, plan.scored)
        known = np.flatnonzero(answered(truth))
        places = known if rows.pixels is None else rows.pixels[known]
        frame, z, x = np.unravel_index(places, (rows.frames, *(rows.shape or ())))
        kind = truth.values[known] - 1 if isinstance(truth, Labels) else np.zeros_like(known)
        found = np.zeros(targets.shape, bool)
        found[frame, kind] = True
        self._found.update(targets[found].tolist())
        if rows.pixels is not None:
            sizes = self._sizes(outputs, rows)
            self._expect(targets, sizes > 0)
            self.marked += int(sizes.sum())
            self.masked += len(known)
        by_z, by_x = _line_keys(rows, outputs.block)
        keys = by_frame[frame] + by_z[z] + by_x[x]
        kept = np.flatnonzero(keys % self.stride == 0)
        part = PixelSample(
            predicted=table.select(known[kept]),
            truth=truth.select(known[kept]),
            groups=np.zeros(len(kept), np.int32),
            keys=keys[kept],
            targets=targets[frame[kept], kind[kept]],
        )
        self.parts.append(part)
        self.count += len(part)
        while self.count > MAX_PIXELS:
            self.thin(2 * self.stride)

    def expect_all(self, frames: int) -> None:
        """For a case that the method fails on: every target is missed."""
        _, targets = self._keys(range(frames))
        self._expect(targets, np.ones(targets.shape, bool))

    def thin(self, stride: int) -> None:
        if stride > self.stride:
            self.parts = [part.select(part.keys % stride == 0) for part in self.parts]
            self.count, self.stride = sum(map(len, self.parts)), stride

    def missed(self) -> PixelSample:
        """A row for each target that has no pixel."""
        targets = [key for key in self._expected if key not in self._found]
        zeros = np.zeros(len(targets), np.int32)
        return PixelSample(
            predicted=unanswered(self.kinds, len(targets)),
            truth=self.kinds.select(np.array([self._expected[key] for key in targets], int)),
            groups=zeros,
            keys=zeros.astype(np.uint64),
            targets=np.array(targets, np.uint64),
        )

    def _expect(self, targets: Array, which: Array) -> None:
        self._expected.update(
            zip(targets[which].tolist(), which.nonzero()[1].tolist(), strict=True)
        )

    def _keys(self, frames: range) -> tuple[Array, Array]:
        """Those of some frames, and `[frame, kind]`: those of their targets."""
        by_frame = _keys(self._case_id, frames)
        names = map(class_key, getattr(self.kinds, "classes", ["value"]))
        return by_frame, by_frame[:, None] + np.array([_keys(n, [0])[0] for n in names], np.uint64)

    def _sizes(self, outputs: Outputs, rows: Rows) -> Array:
        """`[frame, kind]`: how many pixels the truth marks, in the mask or not."""
        if not isinstance(self.kinds, Labels) or outputs.plan.case.truth is None:
            return np.full((rows.frames, 1), np.prod(rows.shape or ()))
        whole = truths.true_labels(outputs, attrs.evolve(rows, pixels=None))
        assert whole is not None
        frames, size = whole.values.reshape(rows.frames, -1), len(whole.classes) + 1
        return np.array([np.bincount(frame[frame > 0], minlength=size)[1:] for frame in frames])


def _line_keys(rows: Rows, block: Block) -> tuple[Array, Array]:
    """Those of each z and each x: by the micrometre, so that two grids agree where they meet."""
    if rows.grid is not None:
        z, x = np.round(1000 * rows.grid.z_mm), np.round(1000 * rows.grid.x_mm)
    else:
        z, x = map(np.arange, rows.shape or ())
        z = z + (block.z.start or 0)
    return _keys("z", z), _keys("x", x)


def _keys(name: str, numbers: Array | Sequence[int]) -> Array:
    """A random-looking 64-bit key for each number under a name, by the SplitMix64 mixer."""
    seed = int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:8])
    keys = np.asarray(numbers).astype(np.int64).view(np.uint64) + np.uint64(seed)
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys = (keys ^ (keys >> shift)) * np.uint64(factor)
    return np.asarray(keys)


def pooled_pixels(cases: Sequence[tuple[str, int, Pixels]]) -> PixelSample | None:
    """From each case's id, the number of its group and its pixels. None if there are no maps."""
    if not any(pixels.parts for *_, pixels in cases):
        return None
    stride = max(pixels.stride for *_, pixels in cases)
    parts, met = [], Counter[str]()
    for name, group, pixels in cases:
        pixels.thin(stride)
        # A case that is scored again, in another repeat, gets other keys. 0 stays 0.
        odd = np.uint64(2 * met[name] + 1)
        met[name] += 1
        for part in (*pixels.parts, pixels.missed()):
            keys = {"keys": part.keys * odd, "targets": part.targets * odd} if odd > 1 else {}
            groups = np.broadcast_to(np.int32(group), len(part))
            parts.append(attrs.evolve(part, groups=groups, **keys))
    return PixelSample.join(parts)


def at_most(sample: PixelSample, count: int) -> PixelSample:
    """Thinned until it has no more than so many pixels. Missed targets stay."""
    stride = 1
    while np.count_nonzero(sample.keys) > count:
        stride *= 2
        sample = sample.select(sample.keys % stride == 0)
    return sample


def on_own_mask(sample: PixelSample) -> PixelSample:
    """Its pixels, with each missed target as one of the usual size, all unanswered."""
    missed = sample.targets[sample.keys == 0]
    return _with_targets(sample, np.flatnonzero(sample.keys), missed) if len(missed) else sample


def on_shared_pixels(
    first: PixelSample, second: PixelSample
) -> tuple[PixelSample, PixelSample] | None:
    """Both on the pixels that both mask, and on every target that either misses.

    There the other is scored on its own pixels. None if their masks have nothing in common.
    """
    shared, one, other = np.intersect1d(first.keys, second.keys, return_indices=True)
    if not shared.any() and first.keys.any() and second.keys.any():
        return None
    missed = np.union1d(first.targets[first.keys == 0], second.targets[second.keys == 0])
    missed = missed[np.isin(missed, first.targets) & np.isin(missed, second.targets)]
    found = shared > 0
    return _with_targets(first, one[found], missed), _with_targets(second, other[found], missed)


def _with_targets(sample: PixelSample, rows: Array, further: Array) -> PixelSample:
    """Those rows, and for each further target as many of its own as a target has among those."""
    targets = sample.targets
    usual = max(1, round(len(rows) / max(1, len(np.unique(targets[rows])))))
    own = np.flatnonzero(np.isin(targets, further))
    own = own[np.argsort(targets[own], kind="stable")]
    _, starts, counts = np.unique(targets[own], return_index=True, return_counts=True)
    evenly = starts[:, None] + (counts[:, None] * (np.arange(usual) + 0.5) / usual).astype(int)
    return sample.select(np.r_[rows, own[evenly.reshape(-1)]])
