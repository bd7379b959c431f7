"""What a plugin can ask of the core without changing it."""

from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.engine import blocks
from pacore.plugin import registry

PLUGINS = '''
import attrs, numpy as np, pacore
from pacore import Features, Image, Mask, Preprocessor, fitted

@attrs.frozen(kw_only=True)
class Unlit(Preprocessor):
    def __call__(self, image: Image, fluence: Image) -> Image:
        return attrs.evolve(image, values=image.values / fluence.values)

@attrs.frozen(kw_only=True)
class Dosed(Preprocessor):
    def __call__(self, image: Image, dose: Features) -> Image:
        return attrs.evolve(image, values=image.values / dose.values[:, :, None, None])

@attrs.frozen(kw_only=True)
class ToPeak(Preprocessor):
    peak: float | None = fitted()
    def survey(self, blocks):
        return attrs.evolve(self, peak=max(float(each["image"].values.max()) for each in blocks))
    def __call__(self, image: Image) -> Image:
        pacore.note("are bright.", pixels=int((image.values > self.peak / 2).sum()))
        return attrs.evolve(image, values=image.values / self.peak)

@attrs.frozen(kw_only=True)
class Change(Preprocessor):
    """The second frame of each pair, less the first."""
    def pools(self, frames):
        return np.arange(frames.count) // 2
    def __call__(self, image: Image) -> Image:
        return Image(values=image.values[1::2] - image.values[::2])

@attrs.frozen(kw_only=True)
class Broken(Change):
    def __call__(self, image: Image) -> Image:
        return image

@attrs.frozen(kw_only=True)
class Gain(Preprocessor):
    factor: float | None = fitted()
    def fit(self, examples):
        pairs = [(each.truth.values.sum(), each.inputs["image"].values.sum()) for each in examples]
        return attrs.evolve(self, factor=float(np.divide(*np.sum(pairs, axis=0))))
    def __call__(self, image: Image) -> Image:
        return attrs.evolve(image, values=image.values * self.factor)

@attrs.frozen(kw_only=True)
class Cut(pacore.Segmenter):
    learns_from = Mask
    level: float | None = fitted()
    def fit(self, examples):
        least = min(each.inputs["image"].pixels(each.truth).min() for each in examples)
        return attrs.evolve(self, level=float(least))
    def __call__(self, image: Image) -> Mask:
        return Mask(values=image.values[:, 0] >= self.level)

@attrs.frozen(kw_only=True)
class Peek(Preprocessor):
    def __call__(self, image: Image, reference: Image) -> Image:
        return reference

@attrs.frozen(kw_only=True)
class Copy(pacore.Segmenter):
    def __call__(self, image: Image, truth: Mask) -> Mask:
        return truth
'''
VALUES = np.random.default_rng(0).uniform(1, 2, (6, 1, 4, 5))
AXES = {"axes": ["frame", "wavelength", "z", "x"]}


@pytest.fixture(autouse=True)
def _plugins(workdir, no_report, _forget_plugin_files, monkeypatch):
    Path("mine.py").write_text(PLUGINS)
    registry.add_plugin_file(Path("mine.py"))
    np.save("scan.npy", VALUES)
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 60)


def run(*steps, inputs="scan.npy", evaluate=None, **data):
    pipeline = {"data": AXES | data, "step": [{"use": use} for use in steps]}
    return pacore.run(pipeline | {"evaluate": evaluate or {}}, inputs)


def saved(step):
    return pacore.read("results/cases/scan.h5", variable=step)


@pytest.mark.parametrize("frames", [1, 6])
@pytest.mark.parametrize("by_manifest", [False, True])
def test_a_companion_of_any_name_follows_the_scans_frames(frames, by_manifest):
    fluence = np.random.default_rng(1).uniform(1, 2, (frames, 1, 4, 5))
    np.save("light.npy", fluence)
    Path("cases.csv").write_text("file,fluence\nscan.npy,light.npy")
    run("unlit", **{"inputs": "cases.csv"} if by_manifest else {"fluence": "light.npy"})
    np.testing.assert_allclose(saved("unlit").values, VALUES / fluence, rtol=1e-6)


def test_the_scan_never_stands_in_for_a_missing_companion():
    with pytest.raises(pacore.InputError, match="a column fluence to the manifest"):
        run("unlit")


def test_a_companion_may_be_a_table_with_a_row_for_each_frame():
    doses = np.array([2.5, 1, 3, 7, 4, 2])
    Path("dose.csv").write_text("dose\n" + "\n".join(map(str, doses)))
    run("dosed", dose="dose.csv")
    np.testing.assert_allclose(saved("dosed").values, VALUES / doses[:, None, None, None], 1e-6)


def test_a_survey_sees_every_block_and_counts_add_up_over_them():
    result = run("to-peak")
    np.testing.assert_allclose(saved("to-peak").values, VALUES / VALUES.max(), rtol=1e-6)
    assert f"scan: {(VALUES.max() / 2 < VALUES).sum()} pixels are bright." in result.notes


def test_no_block_cuts_a_pool_and_its_frame_has_the_mean_time():
    result = run("change", frame_rate_hz=10)
    np.testing.assert_allclose(saved("change").values, VALUES[1::2] - VALUES[::2], rtol=1e-5)
    (method,) = result.methods
    times_s = [each["change"].times_s for each in result.every_block(method, method.cases[0])]
    np.testing.assert_allclose(times_s, [[0.05], [0.25], [0.45]])


def test_a_stage_must_make_the_frames_that_it_declares():
    with pytest.raises(pacore.InputError, match=r"made 2 frames of 2, where its pools\(\) make 1"):
        run("broken")


def test_a_stage_learns_from_a_reference_image_and_is_scored_against_it():
    np.save("true.npy", 3 * VALUES)
    result = run("gain", reference="true.npy", evaluate={"metrics": ["correlation"]})
    assert result.model.pipeline.step("gain").stage.factor == pytest.approx(3)
    assert result.methods[0].score("correlation", "train").value == pytest.approx(1)


def test_a_segmenter_gets_its_truth_as_a_mask_with_a_plane_for_each_frame():
    np.save("marks.npy", (VALUES[:, 0] > 1.5).astype(np.uint8))
    Path("cases.csv").write_text("file,truth\nscan.npy,marks.npy")
    result = run("cut", inputs="cases.csv", evaluate={"metrics": ["dice"]})
    assert result.methods[0].score("dice", "train").value == 1


def test_a_label_image_of_the_usual_grid_fits_a_finer_one():
    data = pacore.ChannelData(
        values=np.random.default_rng(0).normal(size=(1, 1, 8, 64)),
        element_positions_mm=pacore.linear_array(8, 0.3),
        sampling_rate_hz=4e7,
    )
    usual = pacore.default_grid(data)
    marks = np.zeros(usual.shape, np.uint8)
    marks[20:40, 2:5] = 1
    pipeline = {
        "grid": {"columns_per_pitch": 3},
        "step": [{"use": "analytic"}, {"use": "das"}, {"use": "pixel-spectra"}],
    }
    rows = pacore.load(pipeline)(data, mask=pacore.Mask(values=marks[None]))["pixel-spectra"].rows
    z, x = np.divmod(rows.pixels, rows.shape[1])
    assert (len(rows), z.min(), z.max()) == (20 * 9, 20, 39)
    np.testing.assert_allclose(rows.grid.x_mm[[x.min(), x.max()]], usual.x_mm[[2, 4]] + [-0.1, 0.1])


def test_no_step_is_given_the_truth_that_it_is_scored_against():
    np.save("true.npy", 3 * VALUES)
    with pytest.raises(pacore.InputError, match=r"'peek' takes the reference.*correlation"):
        run("peek", "to-peak", reference="true.npy", evaluate={"metrics": ["correlation"]})
    assert not run("peek", reference="true.npy").failures  # Here it is no truth.
    np.save("marks.npy", (VALUES[:, 0] > 1.5).astype(np.uint8))
    Path("cases.csv").write_text("file,truth\nscan.npy,marks.npy")
    with pytest.raises(pacore.InputError, match="sees only in `fit`"):
        run("copy", inputs="cases.csv", evaluate={"metrics": ["dice"]})


def test_inspect_shows_what_a_model_has_learned(cli):
    np.save("true.npy", 3 * VALUES)
    assert list(run("gain", "to-peak", reference="true.npy").model.pipeline.training_s) == ["gain"]
    lines = [line.split() for line in cli("inspect", "results/model.npz").out.splitlines()]
    assert ["step", "gain", "mine:gain", "(fitted:", "factor", "=", "3)"] in lines
    assert ["training", "scans", "1"] in lines


def test_a_method_without_a_name_goes_by_its_last_step():
    np.save("true.npy", 3 * VALUES)
    methods = [{"step": [{"use": "to-peak"}]}] * 2
    data, evaluate = AXES | {"reference": "true.npy"}, {"metrics": ["correlation"]}
    result = pacore.bench({"data": data, "evaluate": evaluate, "method": methods}, "scan.npy")
    assert [each.method for each in result.methods] == ["to-peak", "to-peak 2"]


def test_a_count_that_many_cases_share_is_printed_once_and_recorded_for_each(cli):
    for name, bright in (("a", 1), ("b", 3)):
        np.save(name, 1 + 9.0 * (np.arange(20) < bright).reshape(1, 1, 4, 5))
    Path("mine.toml").write_text(f"data.axes = {AXES['axes']}\nstep = [{{ use = 'to-peak' }}]")
    notes = [n for n in cli("run", "mine.toml", "a.npy", "b.npy").out.splitlines() if "bright" in n]
    assert notes == ["Note: In 2 cases (a, b), some pixels (up to 3 in a case) are bright."]
    recorded = pacore.open_results().record["notes"]
    assert {"a: very few pixels (1) are bright.", "b: 3 pixels are bright."} <= {*recorded}


def test_a_step_whose_output_nothing_takes_is_named():
    steps = [{"use": "threshold"}, {"use": "to-peak"}]
    (said,) = (
        n for n in pacore.run({"data": AXES, "step": steps}, "scan.npy").notes if "step" in n
    )
    assert said.startswith("The step 'threshold' did not run")
    saved = pacore.run({"data": AXES, "step": steps}, "scan.npy", set={"threshold.save": True})
    assert not any("did not run" in each for each in saved.notes)
