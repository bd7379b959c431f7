"""How long the window takes to answer: xvfb-run python contrib/pacore-napari/tests/timings.py"""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from pacore_napari.window import Window

CHANNELS = {"axes": ["frame", "element", "time"], "pitch_mm": 0.3, "sampling_rate_hz": 40e6}


def answer_ms(window, act, is_done=None):
    """From the action until napari has the new picture: by the clock, and in CPU time."""
    start = np.array([time.perf_counter(), time.process_time()])
    act()
    QApplication.processEvents()
    while not (is_done() if is_done else window.session.work.is_idle):
        time.sleep(0.002)
        QApplication.processEvents()
    return 1e3 * ([time.perf_counter(), time.process_time()] - start)


def report(window, what, acts):
    first_ms, *later_ms = (answer_ms(window, act) for act in acts)
    say(f"{what}, at first", first_ms)
    say(f"{what}, later", np.median(later_ms, axis=0))


def say(what, times_ms):
    print("{}: {:.0f} ms, {:.0f} ms of CPU".format(what, *times_ms), flush=True)


def main():
    viewer, random = napari.Viewer(), np.random.default_rng(0)
    window = Window.docked(viewer)
    window.tabs.setCurrentWidget(window.tune.widget)
    answer_ms(window, lambda: None)

    def opening(name, **keys):
        return partial(window.open, [Path(name)], keys)

    def stroke(number):
        window.session.marking.paint("ab"[number % 2])
        layer = viewer.layers["classes"]
        for column in range(0, 200, 5):
            layer.paint((50 + 300 * (number % 2) + 10 * number, column), layer.selected_label)

    np.save("channels.npy", random.normal(size=(12, 128, 2048)).astype(np.float32))
    report(window, "open 128 x 2048", [opening("channels.npy", **CHANNELS)] * 3)
    frames = [partial(viewer.dims.set_current_step, 0, frame) for frame in range(1, 12)]
    report(window, "frame slider", frames)
    slider = window.tune.controls["data.sound_speed_m_s"].slider
    report(window, "sound speed slider", [partial(slider.setValue, n) for n in range(11)])

    band = random.random((1000, 1000), np.float32)
    for axes in ("wavelength z x", "z wavelength x", "z x wavelength"):
        cube = np.lib.format.open_memmap(f"{axes}.npy", "w+", np.float32, (1000, 1000, 1000))
        cube[:] = band
        del cube
        is_shown = partial(
            lambda before: window.session.opened is not before, window.session.opened
        )
        act = opening(f"{axes}.npy", axes=axes.split())
        say(f"open 4 GB [{axes}]", answer_ms(window, act, is_shown))
        answer_ms(window, lambda: None)
        bands = [partial(viewer.dims.set_current_step, 1, band) for band in range(5)]
        report(window, "its wavelength slider", bands)
        window.session.leave()
        Path(f"{axes}.npy").unlink()

    spectra = random.random((35, 2, 1)).repeat(256, axis=1)
    np.save("cube.npy", random.normal(1 + spectra, 0.05, (35, 512, 512)).astype(np.float32))
    answer_ms(window, opening("cube.npy", axes=["wavelength", "z", "x"]))
    window.tabs.setCurrentWidget(window.teach.widget)
    answer_ms(window, partial(stroke, 0))
    report(window, "stroke on 512 x 512 x 35", [partial(stroke, n) for n in range(1, 8)])
    window.session.marking.note_saved()
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(Path(folder).parent)
