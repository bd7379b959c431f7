import zipfile
from pathlib import Path

import attrs
import numpy as np
import pytest
import torch

import pacore
from pacore import Example, Image, InputError, Mask
from pacore.testing import checks

SMALL = {"width": 4, "size": 32, "learning_rate": 0.01}


def scene(seed, shape=(40, 56)):
    """A dark disc in noise, beside an equally dark bar that no threshold could tell from it."""
    random = np.random.default_rng(seed)
    z, x = np.indices(shape)
    disc = np.hypot(z - random.uniform(18, 30), x - random.uniform(12, 44)) < random.uniform(6, 9)
    clean = np.where(disc | (abs(z - random.integers(2, 7)) < 2), 60.0, 120.0)
    return clean + random.normal(0, 20, shape), clean, disc


def image(values):
    return Image(values=values[None, None])


def outlines(seeds):
    return [
        Example(inputs={"image": image(noisy)}, truth=Mask(values=disc[None]))
        for noisy, _, disc in map(scene, seeds)
    ]


@pytest.fixture(scope="module")
def unet():
    return pacore.create("unet", batches=150, **SMALL).fit(outlines(range(30)))


@pytest.mark.parametrize("name", ["unet", "unet-restore"])
def test_contract(name):
    for check in checks(name, batches=10, batch_size=2, width=2, size=16):
        check()


def test_unet_outlines_new_discs_whatever_their_gain_and_size_in_pixels(unet):
    for noisy, _, disc in map(scene, range(100, 105)):
        found = unet(image(1e-3 * noisy.repeat(2, axis=0))).values[0, ::2]
        assert 2 * (found & disc).sum() / (found.sum() + disc.sum()) > 0.75


def test_a_blank_image_has_no_outline(unet):
    assert not unet(image(np.full((30, 30), np.nan))).values.any()


def test_the_seed_alone_decides_the_weights_and_torch_is_left_as_it_was():
    def weights(seed):
        stage = pacore.create("unet", batches=10, seed=seed, max_images=3, **SMALL)
        return stage.fit(outlines(range(6))).weights["last.weight"]

    first = weights(0)
    state = torch.manual_seed(7).get_state()
    np.testing.assert_array_equal(weights(0), first)
    assert not np.array_equal(weights(1), first)
    assert torch.equal(torch.get_rng_state(), state)
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_trains_repeatably_and_its_model_runs_on_the_processor():
    stage, examples = pacore.create("unet", batches=150, **SMALL), outlines(range(30))
    with pacore.using_device("cuda"):
        first, second = stage.fit(examples), stage.fit(examples)
        there = first(**examples[0].inputs).values
    np.testing.assert_array_equal(first.weights["last.weight"], second.weights["last.weight"])
    assert np.mean(first(**examples[0].inputs).values == there) > 0.99


def test_mistakes_are_refused(unet):
    with pytest.raises(InputError, match="no training case has a `truth`"):
        unet.fit([Example(inputs={"image": image(np.eye(9))})])
    with pytest.raises(InputError, match="marks a pixel"):
        unet.fit(
            [Example(inputs={"image": image(np.eye(9))}, truth=Mask(values=np.zeros((1, 9, 9))))]
        )
    with pytest.raises(InputError, match="with 1 bands, and this one has 2"):
        unet(Image(values=np.ones((1, 2, 9, 9))))
    with pytest.raises(InputError, match="weights do not fit"):
        attrs.evolve(unet, width=5)(image(np.eye(9)))


def test_a_run_restores_new_images_and_saves_plain_arrays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(12):
        noisy, clean, _ = scene(seed)
        np.save(f"{seed}.npy", noisy)
        np.save(f"{seed}-clean.npy", clean / 100)
    rows = [f"{seed}.npy,{seed}-clean.npy" for seed in range(12)]
    Path("cases.csv").write_text("\n".join(["file,reference", *rows]))
    steps = [{"use": "unet-restore", "batches": 200, **SMALL}]
    axes = {"axes": ["z", "x"]}
    pipeline = {"step": steps, "data": axes, "report": {"cases": 0}}
    pacore.run(pipeline, "cases.csv", out="out")
    assert all(name.endswith(".npy") for name in zipfile.ZipFile("out/model.npz").namelist())

    noisy, clean, _ = scene(99, (45, 61))
    noisy[0, 0] = np.nan
    found = 100 * pacore.load("out/model.npz")(image(noisy))["unet-restore"].values[0, 0]
    assert np.isnan(found).sum() == 1
    assert np.sqrt(np.nanmean((found - clean) ** 2)) < 0.5 * np.nanstd(noisy - clean)


def test_what_is_restored_from_complex_references_is_an_envelope():
    rf = Image(values=np.exp(1j * np.arange(400)).reshape(1, 1, 20, 20), kind="rf")
    blank = Example(inputs={"image": attrs.evolve(rf, values=0 * rf.values)}, truth=rf)
    stage = pacore.create("unet-restore", batches=10, **SMALL)
    restored = stage.fit([Example(inputs={"image": rf}, truth=rf), blank])(rf)
    assert restored.kind == "envelope"
    np.testing.assert_allclose(restored.values, 1, atol=0.05)


def test_a_benchmark_trains_a_network_without_each_folds_patients(tmp_path, monkeypatch):
    seen, fit = [], type(pacore.create("unet")).fit

    def watched(self, examples):
        seen.append({example.group for example in examples})
        return fit(self, examples)

    monkeypatch.setattr("pacore_torch.unet.Unet.fit", watched)
    cases = [
        pacore.Case(
            id=f"{k}", data=image(noisy), truth=image(disc), columns={"patient": f"{k % 4}"}
        )
        for k, (noisy, _, disc) in enumerate(map(scene, range(8)))
    ]
    method = {"pipeline": "outline", "set": {"unet": {"batches": 10, **SMALL}}}
    study = {"method": [method], "evaluate": {"metrics": ["dice"], "folds": 2}}
    assert not pacore.bench(study, cases, out=tmp_path).failures
    assert [len(each) for each in seen] == [2, 2]
    assert not seen[0] & seen[1]


def test_a_classifier_learns_diagnoses_from_the_outlines_that_a_unet_draws():
    def case(seed):
        noisy, _, disc = scene(seed)
        picture, label = image(noisy + 500 * (seed % 2)), "ab"[seed % 2]
        return pacore.Case(id=f"{seed}", data=picture, truth=image(disc), label=label)

    steps = [{"use": "unet", "batches": 60, **SMALL}, {"use": "radiomics"}, {"use": "glm"}]
    model = pacore.fit({"step": steps}, [case(seed) for seed in range(16)])
    found = [model(case(seed).data)["glm"] for seed in (100, 101)]
    assert [each.classes[each.values[0] - 1] for each in found] == ["a", "b"]
