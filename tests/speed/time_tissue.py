"""Radiomics against scikit-image, a large benchmark of lesions, and a map from a stroke."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image as Picture

import pacore
from tests.plugins.feature_extractors import radiomics_oracle as oracle
from tests.speed.harness import Timing, best_of, command

PICTURES = 1500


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


def lesions(folder):
    scenes = [oracle.lesion(radius=40 + 6 * seed, seed=seed) for seed in range(25)]
    lines = ["file,mask,label"]
    for index in range(PICTURES):
        picture, mask = (np.roll(each, index // 25, axis=1) for each in scenes[index % 25])
        picture += np.random.default_rng(index).integers(0, 8 + index % 2, picture.shape, np.uint8)
        Picture.fromarray(picture).save(folder / f"{index}.png", compress_level=1)
        Picture.fromarray(mask).save(folder / f"{index}-mask.png", compress_level=1)
        lines.append(f"{index}.png,{index}-mask.png,{'ab'[index % 2]}")
    (folder / "cases.csv").write_text("\n".join(lines))
    study = '[evaluate]\nmetrics = ["auc"]\nfolds = 5\n[[method]]\npipeline = "lesion"\n'
    (folder / "study.toml").write_text(study)
    work = f"lesion, five folds of {PICTURES:,} pictures of 600 × 800"
    arguments = "bench", folder / "study.toml", folder / "cases.csv"
    return command(work, *arguments, target="under 120 s and 1 GB")


def measure():
    yield from map(radiomics, (50, 130))
    yield stroke()
    with tempfile.TemporaryDirectory() as folder:
        yield lesions(Path(folder))
