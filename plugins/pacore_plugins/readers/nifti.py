"""NIfTI volumes. NiBabel parses the header."""

import logging
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import InputError
from pacore_plugins.readers import compressed, storage, units
from pacore_plugins.readers.volume import FROM_RAS, SPACE, Volume, VolumeReader


@attrs.frozen(kw_only=True)
class Nifti(VolumeReader):
    """A NIfTI image, volume or label map, plain or gzipped.

    Its axes are x, z, the slices, time and the wavelengths, unless `axes` names them otherwise.
    The voxels' size and place come from the file, and its slope and intercept are applied.
    """

    suffixes = (".nii", ".nii.gz")

    def volume(self, path: Path) -> Volume:
        with storage.parsed_by("nibabel"):
            header = _header(path)
            shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
            (slope, intercept), offset = header.get_slope_inter(), int(header.get_data_offset())
            length, duration = header.get_xyzt_units()
            is_placed = header["sform_code"] or header["qform_code"]
            affine, zooms = header.get_best_affine(), header.get_zooms()
        axes = (*SPACE, "frame", "wavelength", "frame", "frame")[: len(shape)]
        if dtype.names:  # Red, green and blue lie side by side.
            shape, axes, dtype = (len(dtype), *shape), ("wavelength", *axes), dtype[0]
        if dtype.kind not in "iufc":
            raise InputError(f"holds values of type {dtype}. Export them as plain numbers.")
        values = storage.reversed_axes(
            compressed.gzipped(path, shape[::-1], dtype, skip=offset)
            if path.suffix.lower() == ".gz"
            else storage.raw(path, shape[::-1], dtype, offset)
        )
        if slope is not None and (slope, intercept) != (1, 0):
            values = storage.calibrated(values, np.array(slope), np.array(intercept), None)
        placed_mm = affine[:3].T * FROM_RAS * (units.millimetres(1, length) or 1)
        return Volume(
            values=values,
            axes=axes,
            steps_mm=placed_mm[: min(3, len(zooms))],
            origin_mm=placed_mm[3] if is_placed else np.zeros(3),
            has_unit=length != "unknown",
            step_s=units.seconds(float(zooms[3]), duration) if len(zooms) > 3 else None,
        )


def _header(path: Path) -> Any:
    import nibabel
    from nibabel.openers import ImageOpener

    with ImageOpener(path) as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if kind.may_contain_header(start):
            header: Any = kind(start[: kind.sizeof_hdr], check=False)
            # What it can mend does not concern the user, and the rest is raised.
            header.check_fix(logging.Logger("quiet", logging.CRITICAL + 1))
            if header["vox_offset"] >= kind.single_vox_offset:
                return header
    raise InputError("has no whole NIfTI header, whatever its name says. Export it again.")
