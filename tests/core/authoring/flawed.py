"""For each check, a plugin that fails it."""

import itertools
from pathlib import Path
from typing import ClassVar

import attrs
import numpy as np

import pacore
from pacore import ChannelData, Features, Grid, Image, Labels, Mask, Rows

_CALLS = itertools.count()


@attrs.frozen(kw_only=True)
class Segmenter(pacore.Segmenter):
    """Each class here is sound but for its `flaw`."""

    flaw: str = ""

    @property
    def per_pixel(self):
        return self.flaw == "claims per_pixel"

    def __call__(self, image: Image) -> Mask:
        values = image.values[:, 0]
        if self.flaw == "crashes":
            raise KeyError("oops")
        if self.flaw == "refuses":
            raise pacore.InputError("it needs moonlight.")
        if self.flaw == "returns an array":
            return values > 0
        if self.flaw == "in place":
            values *= 2
        if self.flaw == "writes the same":
            values *= 1
        axes = None if self.flaw == "one maximum" else (1, 2)
        share = 0.1 + 0.4 * (next(_CALLS) % 2) if self.flaw == "varies" else 0.5
        found = values > share * values.max(axis=axes, keepdims=True)
        if self.flaw == "claims per_pixel":
            found = values > values.mean(axis=(1, 2), keepdims=True) * 5
        return Mask(values=found.transpose(0, 2, 1) if self.flaw == "transposed" else found)

    def figures(self, output):
        return ["a picture"] if self.flaw == "no figure" else []


@attrs.frozen
class Unannotated(pacore.Segmenter):
    """It does not say what it takes."""

    def __call__(self, image): ...


@attrs.define
class Mutable(pacore.Segmenter):
    """Its fields can be changed."""

    __call__ = Segmenter.__call__


@attrs.frozen
class Undocumented(Segmenter):
    pass


@attrs.frozen
class Misannotated(Segmenter):
    """No TOML file could set its parameter to what it holds."""

    size: int = 0.5


@attrs.frozen
class HalfAnnotated(Segmenter):
    """For want of one annotation, attrs overlooks the others."""

    size: int = 1
    level = pacore.fitted()


@attrs.frozen
class Doubling(Segmenter):
    """Its parameter grows each time that it is loaded."""

    size: float = attrs.field(default=1.0, converter=lambda size: 2 * size)


@attrs.frozen
class Particular(Segmenter):
    """Sound, but only its own samples suit it."""

    def __call__(self, image: Image) -> Mask:
        if image.values.shape[2:] != (3, 5):
            raise pacore.InputError("it needs 3 by 5 pixels.")
        return Mask(values=image.values[:, 0] > 7)

    def samples(self):
        yield pacore.Example(inputs={"image": Image(values=np.arange(30).reshape(2, 1, 3, 5))})


@attrs.frozen(kw_only=True)
class Extractor(pacore.FeatureExtractor):
    """Spectra."""

    flaw: str = ""

    def __call__(self, image: Image, mask: Mask | None = None) -> Features:
        if mask is None and self.flaw != "needs a mask":
            mask = Mask(values=np.ones_like(image.values[:, 0]))
        values = image.pixels(mask)
        if self.flaw == "needs pixels":
            values.max()
        rows = Rows(frames=len(values)) if self.flaw == "loses its rows" else Rows.of(image, mask)
        return Features(values=values, names=map(str, image.wavelengths_nm), rows=rows)


@attrs.frozen(kw_only=True)
class Classifier(pacore.Classifier):
    """A threshold on the first feature."""

    flaw: str = ""
    seed: int = 0
    level: object = pacore.fitted()

    def fit(self, examples):
        level = float(pacore.gather(examples, Labels).values[:, 0].mean())
        if self.flaw == "returns nothing":
            return None
        if self.flaw == "unseeded":
            level *= 1 + next(_CALLS) % 2
        if self.flaw == "changes itself":
            self.level = level
        if self.flaw == "keeps an object":
            return attrs.evolve(self, level=np.array(level, object))
        return attrs.evolve(self, level=level, seed=int(self.flaw == "learns a parameter"))

    def __call__(self, features: Features) -> Labels:
        first = features.values[:, 0]
        values = 1 + (first > float(self.level))
        if self.flaw == "scales by its rows":  # Gain drops out, so only single rows show it.
            frames = [first[features.rows.in_frame(k)] for k in range(features.rows.frames)]
            middle = np.median if features.rows.shape else lambda _: np.median(first)
            values = 1 + np.concatenate([each > middle(each) for each in frames])
        if self.flaw == "spreads NaN" and np.isnan(first).any():
            values[:] = 0
        if self.flaw == "counts from 0":
            values -= 1
        if self.flaw != "names NaN":
            values[np.isnan(first)] = 0
        return Labels(values=values, classes=["target", "other"], rows=features.rows)


@attrs.frozen
class LikeScikit(Classifier):
    """Its fit takes arrays."""

    def fit(self, x, y): ...


@attrs.frozen
class Forward(pacore.Classifier):
    """It has the method of a network."""

    def forward(self, features: Features) -> Labels: ...


@attrs.frozen
class Peeking(pacore.Preprocessor):
    """It takes the image that it is scored against."""

    def __call__(self, image: Image, reference: Image) -> Image:
        return reference


@attrs.frozen(kw_only=True)
class Pictures(pacore.Classifier):
    """Names whole frames, or else pixels, and crashes on the other kind of truth."""

    flaw: str = ""
    by_pixel: bool = False
    level: float | None = pacore.fitted()

    def fit(self, examples):
        if self.flaw == "gathers":
            pacore.gather(examples, Labels)
        first = next(iter(examples))
        levels = self._levels(first.inputs["image"])
        return attrs.evolve(self, level=float((levels * first.truth.values).mean()))

    def _levels(self, image):
        return image.values[:, 0].ravel() if self.by_pixel else image.values.mean(axis=(1, 2, 3))

    def __call__(self, image: Image) -> Labels:
        levels = self._levels(image)
        scores = np.column_stack([levels, np.full_like(levels, self.level)])
        if self.flaw == "scores by its block":
            scores /= levels.max()
        rows = Rows.of(image) if self.by_pixel else Rows(frames=len(levels))
        return Labels(values=scores.argmax(axis=1) + 1, scores=scores, classes="ab", rows=rows)


@attrs.frozen
class Shifter(pacore.Preprocessor):
    """Each row adds the values of the one that lies some lines below it."""

    lines: int = 2
    reach_pixels = 2

    def __call__(self, features: Features) -> Features:
        rows, values = features.rows, features.values
        if rows.shape is not None:
            picture = np.roll(rows.scatter(np.nan_to_num(values), 0), -self.lines, axis=1)
            values = values + picture.reshape(-1, values.shape[1])[rows.pixels]
        return attrs.evolve(features, values=values)


@attrs.frozen(kw_only=True)
class Pooler(pacore.Preprocessor):
    """Means of three frames, over the scan's maximum, less a background."""

    flaw: str = ""
    peak: float | None = pacore.fitted()

    def pools(self, frames):
        return None if self.flaw == "declares no pools" else np.arange(frames.count) // 3

    def merge(self, earlier, later, share):
        share = 0.5 if self.flaw == "merges evenly" else share
        return attrs.evolve(earlier, values=(1 - share) * earlier.values + share * later.values)

    def survey(self, blocks):
        peaks = [float(block["image"].values.max()) for block in blocks]
        return attrs.evolve(self, peak=peaks[0] if self.flaw == "first block" else max(peaks))

    def __call__(self, image: Image, background: Image) -> Image:
        count = len(image.values)
        ground = background.values.min(axis=(1, 2, 3))
        if self.flaw == "a background for each":
            ground = ground.reshape(count)
        values = (image.values - ground[:, None, None, None]) / self.peak
        return Image(values=[values[i : i + 3].mean(axis=0) for i in range(0, count, 3)])


@attrs.frozen(kw_only=True)
class Beamformer(pacore.Beamformer):
    """Delay and sum, on data that may have been misread."""

    flaw: str = ""

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        changes = {
            "two-way": {"sound_speed_m_s": data.sound_speed_m_s / 2},
            "mirrored": {"values": data.values[:, :, ::-1]},
            "assumes the speed": {"sound_speed_m_s": 1540},
            "ignores the start": {"start_time_s": 0},
            "ignores transmits": {"transmit_angles_deg": None},
            "assumes a line": {
                "element_positions_mm": pacore.linear_array(data.values.shape[2], 0.3)
            },
        }
        image = pacore.create("das")(attrs.evolve(data, **changes.get(self.flaw, {})), grid)
        if self.flaw == "joint maximum":
            peaks = image.values.max(axis=(1, 2, 3), keepdims=True)
            return attrs.evolve(image, values=image.values / peaks)
        return image


@attrs.frozen(kw_only=True)
class Metric(pacore.Metric):
    """Accuracy."""

    higher_is_better: ClassVar = True
    flaw: str = ""

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        right = predicted.values == truth.values
        if right.size == 0:
            return 1.0 if self.flaw == "perfect on nothing" else np.nan
        if self.flaw == "in place":
            predicted.values[0] = 0
        if self.flaw == "forgives none":
            right |= predicted.values == 0
        if self.flaw == "returns an array":
            return right
        jitter = 1e-6 * next(_CALLS) if self.flaw == "varies" else 0
        return 1 - right.mean() if self.flaw == "reversed" else right.mean() + jitter


@attrs.frozen
class Unranked(pacore.Metric):
    """It does not say which way is better."""

    __call__ = Metric.__call__


@attrs.frozen(kw_only=True)
class Reader(pacore.Reader):
    """A signature, then rows of four bytes."""

    suffixes = (".rows",)
    flaw: str = ""

    def accepts(self, path):
        return self.flaw == "greedy" or super().accepts(path)

    def __call__(self, path: Path, given):
        content = path.read_bytes()
        if self.flaw != "trusting" and not (content.startswith(b"ROWS") and len(content) == 24):
            raise pacore.InputError("is damaged.")
        values = np.frombuffer(content[4:], np.uint8).reshape(-1, 4)
        if self.flaw == "writes":
            path.write_bytes(content[:-1] + b"!")
        if self.flaw == "varies":
            values = values.astype(int) + next(_CALLS)
        axes = ("element", "time") if self.flaw == "states too little" else ("z", "x")
        return pacore.Scan(values=values, metadata=pacore.Metadata(axes=axes))

    def samples(self, folder):
        (folder / "a.rows").write_bytes(b"ROWS" + bytes(range(20)))
        return [folder / "a.rows"]


@attrs.frozen
class Dotless(Reader):
    """Its suffix would never match."""

    suffixes = "rows"


@attrs.frozen(kw_only=True)
class Dataset(pacore.Dataset):
    """Noise."""

    flaw: str = ""

    def __call__(self):
        random = np.random.default_rng(None if self.flaw == "unseeded" else 0)
        image = Image(values=random.random((1, 1, 3, 4)))
        data = (lambda: image) if self.flaw == "closure" else image
        columns = {"patient": 1 if self.flaw == "numeric column" else "1"}
        ids = {"one id": "aa", "empty": ""}.get(self.flaw, "ab")
        return [pacore.Case(id=name, data=data, columns=columns) for name in ids]

    def write(self, data, stem):
        import tifffile

        values = data.values[0, 0].round() if self.flaw == "rounds" else data.values[0, 0]
        tifffile.imwrite(stem.with_suffix(".tif"), values)
        return stem.with_suffix(".tif")
