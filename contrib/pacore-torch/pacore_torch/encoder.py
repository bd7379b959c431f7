"""The features of a pretrained network."""

import hashlib
from pathlib import Path
from typing import Literal

import attrs
import numpy as np

import pacore
from pacore import Array, Features, Image, InputError, Mask, between
from pacore_torch.pixels import real_values, resized

_FILES = "config.json, preprocessor_config.json and model.safetensors"


def _fingerprint(stage: "Encoder") -> str:
    """Changes with the files in the folder, so that the cache and a saved model notice."""
    hasher = hashlib.sha256()
    for path in sorted(stage.folder.glob("*")) if stage.folder else ():
        if path.suffix in (".json", ".safetensors"):
            with path.open("rb") as file:
                hasher.update(hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()


@attrs.frozen(kw_only=True)
class Encoder(pacore.FeatureExtractor):
    """Describes each frame, or a square around its mask, by a pretrained image network.

    The network stays as it was published: only the steps after it learn from your cases. It takes
    grey images and colour pictures. A mask of fewer than two pixels gives no features.
    """

    #: The network's name at huggingface.co. It is downloaded once.
    model: str = "facebook/dinov2-small"
    #: A branch, tag or commit of it. Name a commit, and a study can be repeated for good.
    revision: str = "main"
    #: A folder that holds the network's files, to use instead.
    folder: Path | None = None
    #: The network's own summary of an image, or the mean of its last layer.
    pooling: Literal["own", "mean"] = "own"
    #: The side of the square that the network is shown, in pixels.
    size: int = attrs.field(default=224, validator=between(16, 2048))
    #: The surroundings that are shown on each side of the mask, as a share of its longer side.
    margin: float = attrs.field(default=0.25, validator=between(0, 10))
    #: The range in which an envelope, or an image in dB, is shown.
    range_db: float = attrs.field(default=40.0, validator=between(1, 200))

    fingerprint: str = pacore.fitted(default=attrs.Factory(_fingerprint, takes_self=True))

    def __attrs_post_init__(self) -> None:
        is_known = self.fingerprint == _fingerprint(self)
        if self.folder and not any(self.folder.glob("*.safetensors")):
            # A model from another machine must open, so that it can be given this one's folder.
            if is_known:
                raise InputError(f"the folder {self.folder} holds no weights. {self._advice}")
        elif not is_known:
            raise InputError(f"the network in {self.folder} has changed. Train the model again.")

    @property
    def _advice(self) -> str:
        return (
            f"Download {_FILES} from https://huggingface.co/{self.model}, and set this step's "
            "`folder` to where they are."
        )

    def __call__(self, image: Image, mask: Mask | None = None) -> Features:
        from pacore_torch import pretrained

        version = self.fingerprint if self.folder else self.revision
        try:
            network = pretrained.load(self.folder or self.model, version)
        except OSError as error:
            raise InputError(f"{error} {self._advice}") from error
        rows = []
        for frame in range(len(image.values)):
            picture = self._shown(image, frame)
            inside = None if mask is None else mask.over(image)[frame]
            is_blank = not picture.any() or (inside is not None and inside.sum() < 2)
            if inside is not None and not is_blank:
                picture = self._around(picture, inside, image.grid)
            found = network.encode(resized(picture, (self.size, self.size)), self.pooling)
            rows.append(found * np.nan if is_blank else found)
        return Features(values=rows, names=[f"encoder_{k + 1}" for k in range(len(rows[0]))])

    def _shown(self, image: Image, frame: int) -> Array:
        """`[band, z, x]` from 0 to 1, as a screen would show it."""
        values = real_values(image, frame)
        if len(values) != 1 and (len(values) != 3 or image.wavelengths_nm is not None):
            raise InputError(
                f"it takes a grey or a colour picture, and this image has {len(values)} "
                "wavelengths. Choose one with select_nm in [data]."
            )
        if image.kind == "rf" and not np.iscomplexobj(image.values):
            raise InputError("it needs amplitudes, and got signed RF. Add an `envelope` step.")
        known = values[~np.isnan(values)]
        if known.size == 0 or np.ptp(known) == 0:
            return np.zeros_like(values)
        if image.kind in ("rf", "envelope"):
            shown = 1 + 20 * np.log10((values / known.max()).clip(1e-30)) / self.range_db
        elif image.kind == "db":
            shown = 1 + (values - known.max()) / self.range_db
        elif image.values.dtype == np.uint8:
            shown = values / 255
        else:
            shown = (values - known.min()) / np.ptp(known)
        clipped: Array = np.nan_to_num(shown).clip(0, 1)
        return clipped

    def _around(self, picture: Array, inside: Array, grid: pacore.Grid | None) -> Array:
        """A square on the mask, in mm if the pixels' size is known, and black beyond the edge."""
        pixel = np.nan_to_num(grid.pixel_mm if grid else (1, 1), nan=1)
        places = np.argwhere(inside)
        starts, stops = places.min(axis=0), places.max(axis=0) + 1
        half = (0.5 + self.margin) * ((stops - starts) * pixel).max() / pixel
        z0, x0 = np.floor((starts + stops) / 2 - half).astype(int)
        z1, x1 = np.ceil((starts + stops) / 2 + half).astype(int)
        depth, width = inside.shape
        beyond = np.maximum([(0, 0), (-z0, z1 - depth), (-x0, x1 - width)], 0)
        return np.pad(picture[:, max(z0, 0) : z1, max(x0, 0) : x1], beyond)
