"""A simulated study of tumours under a change of breathing gas."""

from functools import lru_cache, partial

import attrs
import numpy as np

from pacore import Case, Image, Rectangle, between
from pacore_plugins.datasets import living_tissue as tissue
from pacore_plugins.datasets.vessels import TissueScans

_GROUPS = ("control", "treated")
_FRAME_S, _FRAMES = 20.0, 10
#: The saturation climbs between these times, and then holds.
_RISING_S = (60, 100)
REGIONS = (
    Rectangle(label="tumour", x0_mm=5, x1_mm=9, z0_mm=4, z1_mm=7),
    Rectangle(label="muscle", x0_mm=17, x1_mm=21, z0_mm=4, z1_mm=7),
)


@attrs.frozen(kw_only=True)
class GasChallenge(TissueScans):
    """Mice with a tumour under the skin, which breathe air and then oxygen (simulated).

    Each animal has ten photoacoustic images, 20 s apart, whose light comes from a photon Monte
    Carlo. The tumour's saturation rises from 60 s to 100 s and then holds, and nothing else
    changes. The column `treatment` is control or treated, and `rise` is the animal's true change.
    The regions are a rectangle inside the `tumour`, and one in the `muscle` beside it.
    """

    #: In each of the two groups.
    animals: int = attrs.field(default=4, validator=between(1, 1000))
    #: The mean rise of the tumours' saturation: in the control group, and in the treated one.
    rises: tuple[float, float] = attrs.field(default=(0.2, 0.05), validator=between(-0.25, 0.3))
    #: The standard deviation of the rise between the animals of a group.
    spread: float = attrs.field(default=0.02, validator=between(0, 0.04))
    #: Photons for each animal.
    photons: int = attrs.field(default=20_000, validator=between(1000, 1e9))

    def __call__(self) -> list[Case]:
        cases = []
        for group, (name, rise) in enumerate(zip(_GROUPS, self.rises, strict=True)):
            own = np.random.default_rng((self.seed, group)).normal(0, self.spread, self.animals)
            # Centred, so that the difference between the groups is known exactly.
            for number, each in enumerate((rise + own - own.mean()).tolist(), 1):
                animal = f"{name}-{number}"
                cases.append(
                    Case(
                        id=animal,
                        data=partial(_scan, self, (self.seed, group, number), each),
                        companions={"regions": REGIONS},
                        columns={"animal": animal, "treatment": name, "rise": f"{each:.4f}"},
                    )
                )
        return cases


@lru_cache(maxsize=8)
def _scan(study: GasChallenge, seed: tuple[int, ...], rise: float) -> Image:
    random = np.random.default_rng((*seed, 2))
    tumour = attrs.evolve(tissue.TUMOUR.varied(random), so2=random.uniform(0.4, 0.6))
    radii_mm = random.uniform(3.5, 4.5), random.uniform(2.8, 3.3)
    times_s = _FRAME_S * np.arange(_FRAMES)
    changes, state = np.unique(np.interp(times_s, _RISING_S, (0, rise)), return_inverse=True)
    states = [
        tissue.Body(
            melanosomes=0.0,
            dermis_mm=0.5,
            fat_mm=0.5,
            inclusions=(tissue.Inclusion(tissue=now, x_mm=7, depth_mm=4.5, radii_mm=radii_mm),),
            seed=seed,
        )
        for now in (attrs.evolve(tumour, so2=tumour.so2 + change) for change in changes)
    ]
    clean = tissue.pressures(states, study.wavelengths_nm, study.photons)[state]
    image = tissue.recorded(clean, study.wavelengths_nm, study.noise, study.pulse_jitter, seed)
    return attrs.evolve(image, times_s=times_s)
