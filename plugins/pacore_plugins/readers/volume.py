"""What NIfTI, NRRD and MetaImage share: a block of voxels with a place in space."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, Grid, InputError, Metadata, Reader, Scan
from pacore_plugins.readers import storage

#: As ITK shows a volume: the first axis runs across a slice, and the second down it.
SPACE = ("x", "z", "y")
#: NIfTI's x and y point the other way than those of DICOM and ITK.
FROM_RAS = np.array([-1.0, -1, 1])


@attrs.frozen(kw_only=True, eq=False)
class Volume:
    #: With the axes in the order of the file's header.
    values: storage.Stored
    #: A name for each: from `SPACE` in that order, "frame" for time, or "wavelength".
    axes: tuple[str, ...]
    #: `[axis of space, xyz]`: from one voxel to the next, in DICOM's directions.
    steps_mm: Array
    origin_mm: Array
    #: Whether the header names its unit. Without one, steps of 1 are only a writer's default.
    has_unit: bool = False
    step_s: float | None = None
    class_names: dict[int, str] = attrs.field(factory=dict)
    files: tuple[Path, ...] = ()

    def __attrs_post_init__(self) -> None:
        if len(self.space) < 2 or self.axes.count("wavelength") > 1:
            raise InputError(
                f"holds an array of {storage.describe(self.values.shape)}, which is no image, "
                "volume or series of them. Export one of those."
            )
        finite = np.isfinite(self.steps_mm).all() and np.isfinite(self.origin_mm).all()
        if not finite or len(self.steps_mm) != len(self.space) or not self.sizes_mm.all():
            raise InputError("its spacing, directions or origin make no sense. Export it again.")
        directions = self.steps_mm / self.sizes_mm[:, None]
        if not np.allclose(directions @ directions.T, np.eye(len(directions)), atol=0.01):
            raise InputError("its axes are not at right angles. Resample it to a straight grid.")

    @property
    def space(self) -> list[int]:
        """The places of the axes of space."""
        return [place for place, axis in enumerate(self.axes) if axis in SPACE]

    @property
    def sizes_mm(self) -> Array:
        return np.asarray(np.linalg.norm(self.steps_mm, axis=1))

    @property
    def is_measured(self) -> bool:
        return self.has_unit or not np.allclose(self.sizes_mm, 1)

    def named(self, axes: tuple[str, ...] | None) -> tuple[str, ...]:
        """The user's names, where they give one for each axis, or for each that is long."""
        shape = self.values.shape
        if axes is not None and len(axes) == len(shape):
            return axes
        if axes is None or len(axes) != sum(size > 1 for size in shape):
            return self.axes
        names = iter(axes)
        return tuple(next(names) if size > 1 else "frame" for size in shape)

    def scan(self, axes: Any) -> Scan:
        """With these names for its axes. Slices and times make one row of frames."""
        values, shape = self.values, self.values.shape
        if not {"z", "x"} <= set(axes):
            return Scan(values=values, files=self.files)
        centres_mm = {
            axes[place]: self.origin_mm @ step_mm / size_mm + size_mm * np.arange(shape[place])
            for place, step_mm, size_mm in zip(
                self.space, self.steps_mm, self.sizes_mm, strict=True
            )
            if self.is_measured
        }
        grid = y_mm = times_s = None
        if {"z", "x"} <= centres_mm.keys():
            grid = Grid(x_mm=centres_mm["x"], z_mm=centres_mm["z"])
        along = [p for name in ("frame", "y") for p, axis in enumerate(axes) if axis == name]
        for place, numbers in zip(along, np.indices([shape[p] for p in along]), strict=True):
            if shape[place] > 1 and axes[place] == "y" and "y" in centres_mm:
                y_mm = centres_mm["y"][numbers.ravel()]
            elif shape[place] > 1 and self.axes[place] == "frame" and self.step_s:
                times_s = self.step_s * numbers.ravel()
        names: Any = tuple("frame" if axis == "y" else axis for axis in axes)
        if len(along) > 1:
            order = [*along, *(place for place in range(len(shape)) if place not in along)]
            values, names = storage.frames_in_a_row(
                storage.transposed(values, order), [names[place] for place in order]
            )
        metadata = Metadata(axes=names, grid=grid, y_mm=y_mm, times_s=times_s)
        return Scan(
            values=values, metadata=metadata, class_names=self.class_names, files=self.files
        )

    def on_voxels_of(self, scan: "Volume") -> "Volume":
        """A label map, laid on its scan by their places: it may have been turned or cropped."""
        from scipy.ndimage import affine_transform

        marks = np.asarray(self.values[()])
        marks = marks.reshape([marks.shape[place] for place in self.space])
        shape = tuple(scan.values.shape[place] for place in scan.space)
        to_index = np.linalg.pinv(self.steps_mm)
        matrix, offset = scan.steps_mm @ to_index, (scan.origin_mm - self.origin_mm) @ to_index
        ends = np.sort([offset, offset + np.subtract(shape, 1) @ matrix], axis=0)
        same_box = np.allclose(ends, [0 * offset, np.subtract(marks.shape, 1)], atol=0.5)
        is_unmoved = np.allclose(matrix, np.eye(len(shape)), atol=1e-3)
        # Many programs save a label map voxel for voxel, and leave its place at a default.
        if marks.shape != shape or (same_box and not is_unmoved):
            laid = affine_transform(marks, matrix.T, offset, shape, order=0, mode="grid-constant")
            if len(np.unique(laid[laid != 0])) < len(np.unique(marks[marks != 0])):
                raise InputError(
                    f"has {storage.describe(marks.shape)} voxels and the scan "
                    f"{storage.describe(shape)}, and by their headers a class lies outside the "
                    "scan. Save the labels on the scan's own voxels."
                )
            marks = laid
        return attrs.evolve(
            scan, values=marks, axes=SPACE[: len(shape)], class_names=self.class_names
        )


class VolumeReader(Reader):
    """A format of ITK's kind, for scans and for label maps."""

    def accepts(self, path: Path) -> bool:
        return path.name.lower().endswith(self.suffixes)

    @abstractmethod
    def volume(self, path: Path) -> Volume: ...

    def __call__(self, path: Path, given: Metadata) -> Scan:
        volume = self.volume(path)
        return volume.scan(volume.named(given.axes))

    def labels(self, path: Path, given: Metadata, scan: Path | None) -> Scan:
        marks = self.volume(path)
        layers = [
            n for n, axis in zip(marks.values.shape, marks.axes, strict=True) if axis not in SPACE
        ]
        if max(layers, default=1) > 1:
            raise InputError(
                f"has {max(layers)} layers, and a label map has one number for each voxel. Merge "
                "the layers, or export the segmentation as a label map."
            )
        under = None if scan is None else _volume_at(scan)
        if under is None or len(under.space) != len(marks.space):
            return marks.scan(marks.axes)
        names = under.named(given.axes)
        return marks.on_voxels_of(under).scan([names[place] for place in under.space])


def _volume_at(path: Path) -> Volume | None:
    from pacore_plugins.readers import metaimage, nifti, nrrd

    readers = metaimage.MetaImage(), nifti.Nifti(), nrrd.Nrrd()
    return next((reader.volume(path) for reader in readers if reader.accepts(path)), None)


def in_space(vectors: Array) -> Array:
    """With three coordinates along the last axis, where a header has two or four."""
    padded = np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, 3)])
    return np.asarray(padded[..., :3], float)


def beside(header: Path, name: str) -> Path:
    """The file of values that a header names. It cannot lead out of the header's folder."""
    name = name.removeprefix("./")
    if (
        not name
        or name != Path(name).name
        or "\\" in name
        or "%" in name
        or name.startswith("LIST")
    ):
        raise InputError(
            f"keeps its values in {name!r}, and only one file in the header's own folder is read. "
            "Export the volume as a single file."
        )
    if not header.with_name(name).is_file():
        raise InputError(f"its data file {name} is missing. Copy it into the same folder.")
    return header.with_name(name)
