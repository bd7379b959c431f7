"""Whole jobs on measured scans, from the file to what the commands make of the marks."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import loadmat

import pacore


def command(*words):
    done = subprocess.run([sys.executable, "-m", "pacore", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_from_an_unlabelled_cube_to_a_model(user, real_data):
    folder = real_data / "hyperspectral" / "samson"
    np.save("cube.npy", loadmat(folder / "Samson.mat")["V"].T.reshape(95, 95, 156, order="F"))
    truth = loadmat(folder / "Samson_GT.mat")["A"].argmax(axis=0).reshape(95, 95, order="F") + 1
    user.opens("cube.npy")
    assert "ambiguous" in user.message
    user.types(user.window.keys, 'axes = ["z", "x", "wavelength"]')
    teach, right = user.goes_to(user.window.teach), []
    strokes = [
        ("rock", (60, 85), (90, 85)),
        ("tree", (10, 50), (40, 55)),
        ("water", (10, 5), (60, 8)),
        ("tree", (50, 42), (85, 45)),
        ("rock", (70, 70), (90, 65)),
    ]
    for name, *ends in strokes:
        user.types(teach.brushes.name, name)
        user.drags(*np.linspace(*ends, 4))
        right.append(
            (user.sees("tissue map") == truth).mean() if "tissue map" in user.layers else 0
        )
    assert 0 == right[0] < right[1] < right[2] < right[-1] > 0.8
    user.saves(teach.save, "model.npz")
    command("apply", "model.npz", "cube.npy")
    applied = pacore.open_results().read("cube")
    assert applied.classes == ("rock", "tree", "water")
    assert np.mean(applied.to_xarray()[0] == user.sees("tissue map")) > 0.99


def test_from_the_mouse_through_a_drawn_region_to_its_table(user, real_data):
    shutil.copy(real_data / "photoacoustic" / "patato_msot" / "test_data.hdf5", "mouse.hdf5")
    user.opens("mouse.hdf5")
    mark = user.goes_to(user.window.mark)
    user.types(mark.name, "spleen")
    user.clicks(mark.tools["Ellipse"])
    user.drags((-2, 1), (0, 3), (2, 7))
    user.clicks(mark.save)
    command("run", "image", "cases.csv")

    results = pacore.open_results()
    rows = results.table("regions").query("region == 'spleen'")
    image = results.read("mouse", "envelope")
    area_mm2 = rows["pixels"].iloc[0] * np.prod(image.grid.pixel_mm)
    assert area_mm2 == pytest.approx(np.pi * 2 * 3, rel=0.1)
    user.layers["regions"].selected_data = {0}
    look = user.goes_to(user.window.look)
    assert look.spectrum.line.get_ydata() == pytest.approx(rows["mean"], rel=0.02)

    user.opens("results")
    assert user.layers["regions"].features["name"].tolist() == ["spleen"]
