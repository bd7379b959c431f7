"""Whole commands, reports included: start-up, large inputs and studies, and the demo."""

import contextlib
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import attrs
import h5py
import numpy as np
from PIL import Image as Picture

import pacore
from pacore_plugins.readers.ipasc_writer import write_ipasc
from tests.core import scenes
from tests.plugins.feature_extractors.radiomics_oracle import lesion
from tests.speed.harness import Timing, best_of, command

PICTURES = 1500
MOUSE = Path(__file__).resolve().parents[3] / "shared/data/photoacoustic/patato_msot/test_data.hdf5"


def measure():
    yield command("pacore --help", "--help", target="0.3 s", repeats=5)
    for part in (images, mouse, disk, growth, cube, lesions, overhead):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            yield from part(Path(folder))
    yield command("pacore bench ovary-study", "bench", "ovary-study", target="60 s")
    yield with_two_workers("pacore bench ovary-study", "bench", "ovary-study")
    yield command("pacore bench mixture-study", "bench", "mixture-study")
    yield command("pacore demo", "demo", repeats=2)


def with_two_workers(work, *arguments):
    """The peak memory would be the parent's alone."""
    timing = command(f"{work}, 2 workers", *arguments, "--workers", 2, target="faster")
    return replace(timing, peak_mb=None)


def first_time(work, *arguments):
    """With no compiled kernels and no list of fonts, as after installing."""
    empty = str(Path("caches").resolve())
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty, MPLCONFIGDIR=empty):
        return command(f"{work}, the first time", *arguments, target="10 s")


def images(folder):
    traces = np.random.default_rng(0).integers(-2048, 2048, (1, 1, 128, 2048), np.int16)
    frame = pacore.ChannelData(
        values=traces, element_positions_mm=pacore.linear_array(128, 0.3), sampling_rate_hz=40e6
    )
    for frames, repeats, target in ((1, 3, "3 s"), (100, 1, ""), (1000, 1, "flat memory")):
        values = np.broadcast_to(traces, (frames, 1, 128, 2048))
        write_ipasc(folder / "scan.hdf5", attrs.evolve(frame, values=values))
        work = f"pacore run image, {frames:,} × 128 × 2048"
        yield command(work, "run", "image", folder / "scan.hdf5", target=target, repeats=repeats)
        if frames == 1:
            yield first_time(work, "run", "image", folder / "scan.hdf5")


def mouse(_folder):
    if MOUSE.exists():
        work, arguments = "pacore run tomography, the mouse", ("run", "tomography", MOUSE)
        yield command(work, *arguments, target="300 MB", repeats=3)
        yield first_time(work, *arguments)


def growth(folder):
    """The atlas, fitted on and applied to ever more scans."""
    from pacore.authoring.export import write_dataset

    manifest = write_dataset("phantom", {"trials": 200, "frames": 1}, folder / "study")
    header, *rows = manifest.read_text().splitlines()
    for count, repeats, target in ((20, 2, ""), (200, 1, "11× time, 1.5× memory")):
        manifest.write_text("\n".join([header, *rows[:count]]))
        work = f"pacore run atlas, {count} scans"
        yield command(work, "run", "atlas", manifest, target=target, repeats=repeats)
    yield with_two_workers(work, "run", "atlas", manifest)


def disk(folder):
    """What a long scan leaves behind, beyond the images that the recipe is asked to save."""
    nm = [700, 760, 800, 850]
    phantom = pacore.create("phantom", trials=1, frames=4, energies_mj=[[0, 1]], wavelengths_nm=nm)
    values = np.tile(phantom()[0].data().values[:4, :, :, :], (25, 1, 1, 1))
    keys = {"element_positions_mm": pacore.linear_array(128, 0.3), "sampling_rate_hz": 40e6}
    scan, out = folder / "scan.hdf5", folder / "long"
    write_ipasc(scan, pacore.ChannelData(values=values, wavelengths_nm=nm, **keys))
    timing = command("", "run", "oximetry", scan, "--out", out, target="less than the scan")
    with h5py.File(out / "cases" / "scan.h5") as file:
        images_mb = file["envelope/values"].nbytes / 1e6
    others_mb = sum(path.stat().st_size for path in out.rglob("*")) / 1e6 - images_mb
    work = f"pacore run oximetry, {scan.stat().st_size / 1e6:.0f} MB: it writes "
    yield replace(timing, work=f"{work}{images_mb:.0f} MB of images and {others_mb:.0f} MB more")


def cube(folder):
    """A 4 GB ENVI cube of six tissues in stripes, with a white spectrum."""
    nm, (lines, samples) = np.linspace(450, 900, 100), (5000, 4000)
    library = np.array([0.45 + 0.35 * np.sin(nm / (40 + 9 * k) + k) for k in range(6)])
    counts = np.random.default_rng(0).normal(3000 * library[np.arange(samples) // 170 % 6].T, 20)
    line = counts.astype("<u2").tobytes()
    with (folder / "cube.raw").open("wb") as file:
        file.writelines([line] * lines)
    (folder / "cube.hdr").write_text(
        f"ENVI\nsamples = {samples}\nlines = {lines}\nbands = 100\ndata type = 12\n"
        f"interleave = bil\nwavelength = {{{','.join(map(str, nm))}}}"
    )
    np.save(folder / "white.npy", np.full(len(nm), 3000.0))
    pacore.write_table(
        folder / "library.csv", ["wavelength_nm", *"abcdef"], np.c_[nm, library.T].tolist()
    )
    changes = [f"data.white={folder / 'white.npy'}", f"osca.library={folder / 'library.csv'}"]
    options = [word for change in [*changes, "osca.use=sam"] for word in ("--set", change)]
    yield command(
        "pacore run margins, a 4 GB cube", "run", "margins", folder / "cube.hdr", *options
    )


def lesions(folder):
    scenes = [lesion(radius=40 + 6 * seed, seed=seed) for seed in range(25)]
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
    yield command(work, *arguments, target="under 120 s and 1 GB")


def overhead(_folder):
    """Three steps that do next to nothing; the fixed cost of the report is taken off."""
    seconds = []
    for patients in (25, 275):
        scenes.study(patients)

        def run():
            with tempfile.TemporaryDirectory() as out:
                pacore.run("toy.toml", out=out, plugins=[scenes.TOYS], set={"report.cases": 0})

        seconds.append(best_of(run, 2))
    yield Timing("The runner, per case and step", (seconds[1] - seconds[0]) / 1500, target="5 ms")
