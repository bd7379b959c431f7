"""Writes the public data sets of docs/measured.md as manifests and tables.

python tests/measured/prepare.py DATA OUT
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import pacore


def breast(archive, folder):
    """BrEaST (Pawłowska et al., 2024; CC BY 4.0), less the four cases that have no lesion."""
    with np.load(archive) as data:
        keys = ("images", "masks", "labels", "patient_id", "pixel_size_mm")
        cases = [case for case in zip(*(data[key] for key in keys), strict=True) if case[1].any()]
    rows = []
    for image, mask, label, patient, pixel_mm in cases:
        Image.fromarray(image).save(folder / f"{patient}.png")
        Image.fromarray(mask).save(folder / f"{patient}-lesion.png")
        rows.append([f"{patient}.png", f"{patient}-lesion.png", patient, label, pixel_mm.tolist()])
    columns = ["file", "mask", "patient", "label", "pixel_mm"]
    pacore.write_table(folder / "lesions-mm.csv", columns, [[*r[:4], str(r[4])] for r in rows])
    pacore.write_table(folder / "lesions.csv", columns[:4], [row[:4] for row in rows])
    pacore.write_table(folder / "outlines.csv", ["file", "truth", "patient"], [r[:3] for r in rows])


def skin_tone(archive, folder):
    """The regions' mean spectra (Else et al.; MIT), of the four tissues that are common."""
    with np.load(archive) as data:
        bands = [f"{nm:g} nm" for nm in data["wavelength_nm"]]
        regions = zip(data["subject"], data["roi"], data["spectrum_mean"], strict=True)
    tissues = ("skin", "artery", "fat", "muscle")
    rows = [[who, roi, *spectrum.tolist()] for who, roi, spectrum in regions if roi in tissues]
    pacore.write_table(folder / "spectra.csv", ["volunteer", "label", *bands], rows)


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    out.mkdir(exist_ok=True)
    breast(data / "ultrasound" / "breast_usg" / "breast_usg_128.npz", out)
    skin_tone(data / "photoacoustic" / "skin_tone" / "skin_tone.npz", out)
