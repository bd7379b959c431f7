"""Simulated lumpectomy specimens under a hyperspectral dark-field microscope."""

import functools
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from pacore import (
    Array,
    Case,
    ChannelData,
    Dataset,
    Grid,
    Image,
    Metadata,
    Scan,
    between,
    require_memory,
)
from pacore_plugins.datasets import darkfield_tissue as tissue
from pacore_plugins.datasets.darkfield_tissue import WAVELENGTHS_NM

_FIELD_MM = 1.2
_FULL_SCALE = 65_535
_OFFSET = 500
_ELECTRONS_PER_COUNT = 0.5
_READ_NOISE = 20
_REFERENCE_FRAMES = 16
#: The cubes that set cut-offs: what each holds, and the tissues that it is a reference for.
_REFERENCES = {"fat": (tissue.NORMAL["fat"], "*"), "fibroadenoma": (tissue.FIBROADENOMA, "fat")}
# Independent random streams.
_ANATOMY, _PATIENT, _CAMERA, _MARKS, _SENSOR = range(5)


@attrs.frozen(kw_only=True)
class Darkfield(Dataset):
    """Simulated breast specimens: raw cubes with white and dark references and marked regions.

    Each specimen has connective tissue, fat, lobules of epithelium and a blood vessel, and three
    in four have a tumour. Colours come from haemoglobin, β-carotene and scattering by diffusion
    theory, and differ between patients. The camera adds a lamp's spectrum, vignetting, uneven
    gain, an offset and noise. Fields of view are 1.2 mm wide, with 35 bands from 480 to 650 nm.

    After the tissue descriptions in Hwang et al., Journal of Biomedical Optics 29(9), 2024.
    """

    #: How many patients' specimens.
    specimens: int = attrs.field(default=4, validator=between(1, 1000))
    #: Neighbouring fields of view in each, two to a row.
    fields: int = attrs.field(default=2, validator=between(1, 16))
    #: Pixels along each side of a field. The paper's camera has 512.
    pixels: int = attrs.field(default=128, validator=between(16, 4096))
    #: Give the tumours four subtypes in turn (IDC, IMC, ILC, phyllodes), each a class.
    subtypes: bool = False
    #: Add the paper's two reference cubes, of fat and of fibroadenoma.
    references: bool = True
    #: The same seed draws the same specimens.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    def __call__(self) -> Sequence[Case]:
        require_memory(40 * len(WAVELENGTHS_NM) * self.pixels**2, "A simulated field of view")
        companions = {
            "white": functools.partial(_standard, self, 1.0),
            "dark": functools.partial(_standard, self, 0.0),
        }
        cases = [
            Case(
                id=f"specimen-{specimen + 1}-field-{field + 1}",
                data=functools.partial(_cube, self, specimen, field),
                truth=functools.partial(_marks, self, specimen, field),
                companions=companions,
                columns={
                    "specimen": f"specimen {specimen + 1}",
                    "x_mm": f"{field % 2 * _FIELD_MM:g}",
                    "z_mm": f"{field // 2 * _FIELD_MM:g}",
                },
            )
            for specimen in range(self.specimens)
            for field in range(self.fields)
        ]
        references = [
            Case(
                id=f"reference-{name}",
                data=functools.partial(_reference, self, name),
                companions=companions,
                columns={"specimen": f"{name} reference", "reference_for": serves},
            )
            for name, (_, serves) in _REFERENCES.items()
        ]
        return cases + references if self.references else cases

    def write(self, data: ChannelData | Image, stem: Path) -> Path:
        """As ENVI. A cube and its references share their exposures, so those are left out."""
        assert isinstance(data, Image) and data.grid and data.wavelengths_nm is not None
        _, bands, lines, samples = data.values.shape
        dz_mm, dx_mm = data.grid.pixel_mm
        entries = {
            "description": "{Simulated dark-field cube}",
            "samples": samples,
            "lines": lines,
            "bands": bands,
            "data type": 12,
            "interleave": "bsq",
            "byte order": 0,
            "pixel size": f"{{{dx_mm:.12g}, {dz_mm:.12g}, units=Millimeters}}",
            "wavelength units": "Nanometers",
            "wavelength": "{" + ", ".join(f"{nm:g}" for nm in data.wavelengths_nm) + "}",
        }
        data.values.astype("<u2", casting="safe").tofile(f"{stem}.raw")
        path = Path(f"{stem}.hdr")
        path.write_text("ENVI\n" + "".join(f"{key} = {value}\n" for key, value in entries.items()))
        return path


def _random(dataset: Darkfield, *stream: int) -> np.random.Generator:
    return np.random.default_rng([dataset.seed, *stream])


def _grid(dataset: Darkfield) -> Grid:
    return Grid.regular((dataset.pixels, dataset.pixels), _FIELD_MM / dataset.pixels)


def _place_mm(dataset: Darkfield, field: int) -> tuple[Array, Array]:
    grid = _grid(dataset)
    return grid.z_mm + field // 2 * _FIELD_MM, grid.x_mm + field % 2 * _FIELD_MM


def _subtype(dataset: Darkfield, specimen: int) -> str:
    """Every fourth specimen has no tumour, and takes no turn."""
    turn = specimen - specimen // 4 if dataset.subtypes else 0
    return list(tissue.SUBTYPES)[turn % len(tissue.SUBTYPES)]


def _shares(dataset: Darkfield, specimen: int, field: int) -> Array:
    size_mm = _FIELD_MM * np.array([(dataset.fields + 1) // 2, min(dataset.fields, 2)])
    random = _random(dataset, _ANATOMY, specimen)
    return tissue.anatomy(random, *_place_mm(dataset, field), size_mm, tumour=specimen % 4 != 3)


def _reflectance(
    shares: Array,
    optics: list[tissue.Optics],
    place_mm: tuple[Array, Array],
    random: np.random.Generator,
) -> Array:
    coefficients = np.array([tissue.of_patient(each, random) for each in optics])
    texture = [
        0.12 * tissue.noise(random, *place_mm, 0.02),
        0.2 * tissue.noise(random, *place_mm, 0.06),
    ]
    return tissue.reflectance(shares, coefficients, np.exp(texture))


@functools.lru_cache(maxsize=2)
def _cube(dataset: Darkfield, specimen: int, field: int) -> Image:
    optics = [*tissue.NORMAL.values(), tissue.SUBTYPES[_subtype(dataset, specimen)]]
    shares, random = _shares(dataset, specimen, field), _random(dataset, _PATIENT, specimen)
    seen = _reflectance(shares, optics, _place_mm(dataset, field), random)
    return _photograph(dataset, seen, _random(dataset, _CAMERA, specimen, field))


@functools.lru_cache(maxsize=2)
def _reference(dataset: Darkfield, name: str) -> Image:
    random = _random(dataset, _PATIENT, *name.encode())
    shares = np.ones((1, dataset.pixels, dataset.pixels), np.float32)
    seen = _reflectance(shares, [_REFERENCES[name][0]], _place_mm(dataset, 0), random)
    return _photograph(dataset, seen, random)


@functools.lru_cache(maxsize=2)
def _standard(dataset: Darkfield, reflectance: float) -> Image:
    random = _random(dataset, _SENSOR, 1 + int(reflectance))
    return _photograph(dataset, np.float32(reflectance), random, _REFERENCE_FRAMES)


def _photograph(
    dataset: Darkfield,
    reflectance: Array | np.float32,
    random: np.random.Generator,
    frames: int = 1,
) -> Image:
    """The camera's counts, as the mean of some frames."""
    grid = _grid(dataset)
    # A halogen lamp's photons at 3200 K. Exposures, in whole milliseconds, roughly even it out.
    lamp = WAVELENGTHS_NM**-4 / np.expm1(1.4388e7 / (WAVELENGTHS_NM * 3200))
    exposure_ms = np.floor(10 * lamp.max() / lamp)
    level = 0.85 * _FULL_SCALE * lamp * exposure_ms / (lamp * exposure_ms).max()
    off_axis = np.hypot(grid.z_mm[:, None] - _FIELD_MM / 2, grid.x_mm - _FIELD_MM / 2) / _FIELD_MM
    gain = (1 - 0.6 * off_axis**2) * _random(dataset, _SENSOR, 0).normal(1, 0.01, grid.shape)
    signal = level.astype(np.float32)[:, None, None] * gain.astype(np.float32) * reflectance
    noise = np.sqrt((signal / _ELECTRONS_PER_COUNT + _READ_NOISE**2) / frames)
    counts = _OFFSET + signal + noise * random.standard_normal(signal.shape, np.float32)
    values = counts.round().clip(0, _FULL_SCALE).astype(np.uint16)[None]
    values.flags.writeable = False  # The cache hands out the same array again.
    return Image(
        values=values,
        grid=grid,
        wavelengths_nm=WAVELENGTHS_NM,
        exposure_ms=exposure_ms,
        saturation=_FULL_SCALE,
    )


def _marks(dataset: Darkfield, specimen: int, field: int) -> Scan:
    """A few discs in each tissue, trimmed to where it is nearly pure, as a microscopist would."""
    shares, grid = _shares(dataset, specimen, field), _grid(dataset)
    random = _random(dataset, _MARKS, specimen, field)
    tumour = _subtype(dataset, specimen) if dataset.subtypes else "tumour"
    picture = np.zeros(grid.shape, np.uint8)
    for number, pure in enumerate(shares > 0.9, 1):
        for z, x in random.permutation(np.argwhere(pure))[:3]:
            near = np.hypot(grid.z_mm[:, None] - grid.z_mm[z], grid.x_mm - grid.x_mm[x]) < 0.07
            picture[near & pure] = number
    names = dict(enumerate([*tissue.NORMAL, tumour], 1))
    return Scan(values=picture, metadata=Metadata(axes=("z", "x")), class_names=names)
