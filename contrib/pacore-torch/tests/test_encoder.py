"""The networks are tiny and made here, so nothing is downloaded."""

import json
import shutil

import attrs
import numpy as np
import pytest
import torch
import transformers
from PIL import Image as Picture

import pacore
from pacore import Image, InputError, Mask
from pacore.testing import checks
from pacore_torch import pretrained

PICTURE = np.random.default_rng(0).integers(0, 256, (64, 80), np.uint8)
MEANS, DEVIATIONS = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.4])
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}


def saved(network, folder):
    network.save_pretrained(folder)
    settings = {"image_mean": MEANS.tolist(), "image_std": DEVIATIONS.tolist()}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return transformers.Dinov2Model(transformers.Dinov2Config(patch_size=8, **TINY)).eval()


@pytest.fixture(scope="module")
def folder(network, tmp_path_factory):
    return saved(network, tmp_path_factory.mktemp("network"))


def encoded(folder, picture=PICTURE, mask=None, **parameters):
    stage = pacore.create("encoder", folder=folder, size=32, **parameters)
    mask = None if mask is None else Mask(values=mask[None])
    return stage(Image(values=picture[None, None], kind="grey"), mask).values[0]


def test_contract(folder):
    for check in checks("encoder", folder=folder, size=32):
        check()


def test_it_gives_the_networks_own_output_for_the_square_around_the_mask(network, folder):
    mask = np.zeros(PICTURE.shape, bool)
    mask[28:36, 40:56] = True
    square = (PICTURE[16:48, 32:64, None] / 255 - MEANS) / DEVIATIONS
    expected = network(torch.tensor(square, dtype=torch.float32).permute(2, 0, 1)[None])
    found = encoded(folder, mask=mask, margin=0.5)
    np.testing.assert_allclose(found, expected.pooler_output[0].detach(), atol=1e-5)


def test_a_mask_at_the_edge_has_features_and_one_of_a_pixel_has_none(folder):
    mask = np.zeros(PICTURE.shape, bool)
    mask[0, 0] = True
    assert np.isnan(encoded(folder, mask=mask)).all()
    mask[:, 0] = True
    assert np.isfinite(encoded(folder, mask=mask)).all()


def test_missing_weights_say_where_to_get_them(tmp_path):
    with pytest.raises(InputError, match=r"no weights.*huggingface.co/facebook/dinov2-small"):
        pacore.create("encoder", folder=tmp_path)
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(InputError, match=r"could not be loaded.*Download config\.json"):
        encoded(tmp_path)


def configured(folder, copy, **settings):
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    before = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(before | settings))
    return copy


def test_a_configuration_cannot_name_a_pickle_or_a_kernel(network, folder, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("torch.load", lambda *given, **_: asked.append(given))
    monkeypatch.setattr(
        "transformers.modeling_utils.lazy_import_flash_attention",
        lambda *given, **_: asked.append(given),
    )
    torch.save(network.state_dict(), tmp_path / "adapter_model.bin")
    configured(
        folder, tmp_path, transformers_weights="adapter_model.bin", attn_implementation="a/kernel"
    )
    np.testing.assert_array_equal(encoded(tmp_path), encoded(folder))
    with pytest.raises(InputError, match="not a plain model"):
        encoded(configured(folder, tmp_path, quantization_config={"quant_method": "fp8"}))
    assert not asked


def test_a_network_that_needs_another_size_or_pooling_says_so(tmp_path):
    config = transformers.ViTConfig(intermediate_size=8, **TINY | {"image_size": 48})
    with pytest.raises(InputError, match="Set its `size`"):
        encoded(saved(transformers.ViTModel(config), tmp_path / "vit"))
    config = transformers.ViTMSNConfig(intermediate_size=8, **TINY)
    with pytest.raises(InputError, match="no summary of its own"):
        encoded(saved(transformers.ViTMSNModel(config), tmp_path / "msn"))


def test_a_layer_that_the_file_lacks_is_not_left_random(tmp_path):
    config = transformers.ViTConfig(intermediate_size=8, **TINY)
    saved(transformers.ViTModel(config, add_pooling_layer=False), tmp_path)
    with pytest.raises(InputError, match='pooling = "mean"'):
        encoded(tmp_path)
    assert encoded(tmp_path, pooling="mean").shape == (8,)


def test_a_model_notices_that_its_network_has_changed(network, tmp_path):
    stage = pacore.create("encoder", folder=saved(network, tmp_path))
    saved(transformers.Dinov2Model(network.config), tmp_path)
    with pytest.raises(InputError, match="has changed"):
        attrs.evolve(stage)


def test_the_recipe_gives_both_sets_of_features_to_one_classifier(folder, tmp_path):
    random, lines = np.random.default_rng(0), ["file,mask,label"]
    Picture.fromarray(np.pad(np.ones((20, 20), bool), 10)).save(tmp_path / "mask.png")
    for index in range(12):
        picture = random.integers(0, 100 + 100 * (index % 2), (40, 40), np.uint8)
        Picture.fromarray(picture).save(tmp_path / f"{index}.png")
        lines.append(f"{index}.png,mask.png,{'ab'[index % 2]}")
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    there = shutil.copytree(folder, tmp_path / "there")
    changes = {"encoder": {"folder": str(there), "size": 32}, "report.cases": 0}
    pacore.run("lesion-encoder", tmp_path / "cases.csv", out=tmp_path / "out", set=changes)
    model = pacore.load(tmp_path / "out" / "model.npz")
    assert len(model.pipeline.step("classifier").learned_on) == 62 + 8
    new = Image(values=random.integers(0, 200, (1, 1, 40, 40), np.uint8), kind="grey")
    mask = Mask(values=[np.pad(np.ones((20, 20)), 10)])
    assert model(new, mask=mask)["classifier"].values.tolist() == [2]

    # On another machine the network lies elsewhere.
    shutil.rmtree(there)
    pretrained.load.cache_clear()
    arguments = tmp_path / "out" / "model.npz", tmp_path / "cases.csv"
    assert not pacore.apply(
        *arguments, out=tmp_path / "new", set={"encoder.folder": str(folder)}
    ).failures
    with pytest.raises(InputError, match="set this step's `folder`"):
        pacore.apply(*arguments, out=tmp_path / "new")
