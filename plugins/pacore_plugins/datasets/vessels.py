"""Simulated blood vessels under skin."""

from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import attrs
import numpy as np
from attrs.validators import max_len, min_len

from pacore import Case, ChannelData, Dataset, Image, InputError, between, suggest
from pacore_plugins.datasets import living_tissue as tissue

_RADII_MM = (0.5, 1.2)


@attrs.frozen(kw_only=True)
class TissueScans(Dataset):
    """Images of the initial pressure in living tissue, as an ideal scanner would give them."""

    #: The laser's wavelengths.
    wavelengths_nm: tuple[float, ...] = attrs.field(
        default=tissue.WAVELENGTHS_NM,
        validator=[min_len(1), max_len(100), between(660, 1000, "nm")],
    )
    #: The noise's standard deviation. Under light skin, a vessel at 3 mm gives about 0.5, one at
    #: 15 mm about 0.02, and muscle a twentieth of that.
    noise: float = attrs.field(default=0.001, validator=between(0, 1e6))
    #: The relative spread of the pulses' energy, which is not recorded.
    pulse_jitter: float = attrs.field(default=0.01, validator=between(0, 1))
    #: Photons for each subject.
    photons: int = attrs.field(default=40_000, validator=between(1000, 1e9))
    #: Another seed gives other subjects and noise.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    def __attrs_post_init__(self) -> None:
        self._require_distinct("wavelengths_nm")

    def write(self, data: ChannelData | Image, stem: Path) -> Path:
        return tissue.write(data, stem)

    def _require_distinct(self, *names: str) -> None:
        for name in names:
            if len(set(values := getattr(self, name))) < len(values):
                raise InputError(f"{name} holds a value twice. Keep one.")


@attrs.frozen(kw_only=True)
class Vessels(TissueScans):
    """Photoacoustic images of blood vessels under skin, fat and muscle (simulated).

    The light comes from a photon Monte Carlo. Each subject has its own tissues, and a vessel of 1
    to 2.4 mm at each depth. A case is one vessel: the subject's whole image, with the vessel as
    its `mask` and the true saturation as its `value`. The columns are `subject`, `skin` and
    `depth_mm`.
    """

    #: For each skin tone.
    subjects: int = attrs.field(default=4, validator=between(1, 1000))
    #: From light, medium and dark: 2.5%, 12% and 30% of melanosomes in the epidermis.
    skin: tuple[str, ...] = attrs.field(default=tuple(tissue.SKIN_TONES), validator=min_len(1))
    #: The depths of the vessels' centres.
    depths_mm: tuple[float, ...] = attrs.field(
        default=(3.0, 6.0, 9.0, 12.0, 15.0), validator=[min_len(1), max_len(7), between(1.5, 17)]
    )
    #: The range that each vessel's saturation is drawn from.
    so2: tuple[float, float] = attrs.field(default=(0.4, 1.0), validator=between(0, 1))

    def __attrs_post_init__(self) -> None:
        self._require_distinct("wavelengths_nm", "skin", "depths_mm")
        for tone in set(self.skin) - set(tissue.SKIN_TONES):
            raise InputError(f"skin holds {tone!r}. {suggest(tone, tissue.SKIN_TONES)}")

    def __call__(self) -> list[Case]:
        cases = []
        for tone, number in product(self.skin, range(1, self.subjects + 1)):
            subject = f"{tone}-{number}"
            body = self._body(tone, (self.seed, *subject.encode()))
            cases += [
                Case(
                    id=f"{subject}-at-{vessel.depth_mm:g}-mm",
                    data=partial(_scan, self, body),
                    value=vessel.tissue.so2,
                    companions={"mask": partial(_outline, vessel)},
                    columns={"subject": subject, "skin": tone, "depth_mm": f"{vessel.depth_mm:g}"},
                )
                for vessel in body.inclusions
            ]
        return cases

    def _body(self, tone: str, seed: tuple[int, ...]) -> tissue.Body:
        random = np.random.default_rng((*seed, 2))
        count, (low, high) = len(self.depths_mm), sorted(self.so2)
        places_mm = random.permutation(2 + 20 * (np.arange(count) + 0.5) / count)
        vessels = tuple(
            tissue.Inclusion(
                tissue=attrs.evolve(tissue.BLOOD, so2=round(random.uniform(low, high), 3)),
                x_mm=float(x_mm),
                depth_mm=depth_mm,
                radii_mm=(float(radius_mm),) * 2,
            )
            for x_mm, depth_mm, radius_mm in zip(
                places_mm, self.depths_mm, random.uniform(*_RADII_MM, count), strict=True
            )
        )
        return tissue.Body(
            melanosomes=tissue.SKIN_TONES[tone] * random.uniform(0.7, 1.3),
            dermis_mm=random.uniform(1, 2),
            fat_mm=random.uniform(1, 5),
            inclusions=vessels,
            seed=seed,
        )


@lru_cache(maxsize=64)
def _scan(study: Vessels, body: tissue.Body) -> Image:
    clean = tissue.pressures([body], study.wavelengths_nm, study.photons)
    return tissue.recorded(clean, study.wavelengths_nm, study.noise, study.pulse_jitter, body.seed)


def _outline(vessel: tissue.Inclusion) -> Image:
    inside = vessel.covers(tissue.DEPTHS_MM).astype(np.uint8)
    return Image(values=inside[None, None], grid=tissue.GRID)
