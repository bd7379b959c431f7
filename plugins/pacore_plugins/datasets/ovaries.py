"""Simulated ovaries, seen by light and by sound."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import attrs
import numpy as np

from pacore import Case, ChannelData, Dataset, Image, InputError, between, require_memory
from pacore_plugins.datasets.ovary_channels import Recording
from pacore_plugins.datasets.ovary_slices import Ovary, Slice

_MAX_CASES = 100_000
_PREMENOPAUSAL_SHARE = 0.3
_BILATERAL_SHARE = 0.5
_BYTES_PER_PIXEL = 100
_PROBE_TURNS = ("5 MHz", "5 MHz", "6 MHz")


@attrs.frozen(kw_only=True)
class Ovaries(Dataset):
    """Photoacoustic and ultrasound images of benign and malignant ovaries (simulated).

    A cancer has clustered vessels and an irregular texture, though some slices barely touch it.
    A premenopausal ovary has follicles and scattered vessels; a postmenopausal one absorbs
    weakly and evenly. Two in three patients are scanned at 5 MHz with 60% bandwidth, and the rest
    at 6 MHz with 80%. The columns are `patient`, `ovary`, `menopause` and `probe`.

    After the descriptions of Alqasemi et al., Journal of Biomedical Optics 17(12), 2012.
    """

    #: Each has two ovaries.
    patients: int = attrs.field(default=84, validator=between(1, _MAX_CASES))
    #: Slices through each ovary.
    images: int = attrs.field(default=3, validator=between(1, _MAX_CASES))
    #: The share of patients with cancer, in one ovary or in both.
    malignant_share: float = attrs.field(default=0.15, validator=between(0, 1))
    #: Pixels along each side of the 61 mm field.
    pixels: int = attrs.field(default=256, validator=between(64, 100_000))
    #: The photoacoustic noise, where a postmenopausal ovary's stroma gives about 1.
    noise: float = attrs.field(default=0.05, validator=between(0, 1e6))
    #: Give the channel data of a 128-element array, with one plane wave for ultrasound.
    channels: bool = False
    #: Add a column `split`: as in the paper, the first probe trains and the second tests.
    split: bool = False
    #: Give each pair of images the ovary's outline as its `mask`.
    masks: bool = False
    #: Another seed gives other patients.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    def __attrs_post_init__(self) -> None:
        if self.masks and self.channels:
            raise InputError("masks lie on the images' pixels, so they cannot go with channels.")
        if (cases := 2 * self.patients * self.images) > _MAX_CASES:
            raise InputError(
                f"That is {cases:,} cases; the limit is {_MAX_CASES:,}. Ask for fewer."
            )
        require_memory(
            _BYTES_PER_PIXEL * self.pixels**2, f"An image of {self.pixels:,} pixels a side"
        )

    def __call__(self) -> list[Case]:
        order = np.random.default_rng(self.seed).permutation(self.patients)
        ill = round(self.malignant_share * self.patients)
        return [
            case
            for patient, rank in enumerate(order)
            for case in self._patient(
                patient + 1, rank < ill, _PROBE_TURNS[rank % len(_PROBE_TURNS)]
            )
        ]

    def write(self, data: ChannelData | Image, stem: Path) -> Path:
        import tifffile

        if isinstance(data, ChannelData):
            from pacore_plugins.readers.ipasc_writer import write_ipasc

            write_ipasc(path := stem.with_name(f"{stem.name}.hdf5"), data)
            return path
        height_um, width_um = (1000 * size_mm for size_mm in data.require_grid().pixel_mm)
        described = {"axes": "YX", "PhysicalSizeY": height_um, "PhysicalSizeX": width_um}
        path = stem.with_name(f"{stem.name}.tif")
        # Without a UUID of its own, the file would differ every time.
        tifffile.imwrite(path, data.values[0, 0], ome=True, metadata={**described, "UUID": "0"})
        return path

    def _patient(self, number: int, ill: bool, probe: str) -> Iterator[Case]:
        random = np.random.default_rng((self.seed, number))
        premenopausal = not ill and random.random() < _PREMENOPAUSAL_SHARE
        cancers = random.permutation([ill, ill and random.random() < _BILATERAL_SHARE])
        patient = f"p{number:03}"
        for index, side in enumerate(("left", "right")):
            ovary = Ovary(
                malignant=bool(cancers[index]),
                premenopausal=premenopausal,
                seed=(self.seed, number, index + 1),
            )
            columns = {
                "patient": patient,
                "ovary": f"{patient}-{side}",
                "menopause": "pre" if premenopausal else "post",
                "probe": probe,
            }
            if self.split:
                columns["split"] = "train" if probe == _PROBE_TURNS[0] else "test"
            for place in range(1, self.images + 1):
                plane = Slice(ovary=ovary, place=place, probe=probe, pixels=self.pixels)
                scanner = Recording(plane=plane) if self.channels else plane
                outline = {"mask": plane.outline} if self.masks else {}
                yield Case(
                    id=f"{patient}-{side}-{place}",
                    data=partial(scanner.photoacoustic, self.noise),
                    label="malignant" if ovary.malignant else "benign",
                    companions={"ultrasound": scanner.ultrasound} | outline,
                    columns=columns,
                )
