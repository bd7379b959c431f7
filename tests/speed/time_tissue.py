"""Radiomics against scikit-image, and a map from a stroke."""

import numpy as np

import pacore
from tests.plugins.feature_extractors import radiomics_oracle as oracle
from tests.speed.harness import Timing, best_of


def radiomics(radius):
    picture, mask = oracle.lesion(radius=radius)
    inputs = pacore.Image(values=picture[None, None], kind="grey"), pacore.Mask(values=mask[None])
    stage = pacore.create("radiomics")
    return Timing(
        f"radiomics, a lesion {2 * radius} pixels wide",
        best_of(lambda: stage(*inputs)),
        "scikit-image",
        best_of(lambda: oracle.features(picture, mask)),
        target="3×",
    )


def stroke():
    random, truth = np.random.default_rng(0), np.indices((512, 512))[0] // 103 + 1
    spectra = 2000 + random.normal(0, 100, (5, 35)).cumsum(axis=1)
    cube = random.normal(spectra[truth - 1], 50).astype(np.uint16)
    image = pacore.Image(values=np.moveaxis(cube, -1, 0)[None].copy())
    marks = pacore.Image(values=(truth * (np.arange(512) // 8 == 20))[None, None])
    case = pacore.Case(id="cube", data=image, truth=marks)
    seconds = best_of(lambda: pacore.fit("tissue-map", [case])(image), 3)
    return Timing("tissue-map, learn and map 512 × 512 × 35", seconds, target="under 1 s")


def measure():
    yield from map(radiomics, (50, 130))
    yield stroke()
