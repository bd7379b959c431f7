from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image as Picture

import pacore
from pacore import Grid, Image, InputError, Mask
from tests.plugins.feature_extractors import radiomics_oracle as oracle

PICTURE, MASK = oracle.lesion((70, 90), 20)
RADIOMICS = pacore.create("radiomics")


def image(values=PICTURE, pixel_mm=None, kind="grey"):
    grid = pixel_mm and Grid.regular(values.shape[-2:], pixel_mm)
    return Image(values=values.reshape(1, -1, *values.shape[-2:]), kind=kind, grid=grid)


def measured(scan=None, mask=MASK, **others):
    found = RADIOMICS(scan or image(), Mask(values=mask[None]), **others)
    return dict(zip(found.names, found.values[0], strict=True))


@pytest.mark.parametrize(("seed", "pixel_mm"), [(0, None), (1, (0.1, 0.1)), (2, (0.13, 0.3))])
def test_it_matches_scikit_image(seed, pixel_mm):
    picture, mask = oracle.lesion((70, 90), 20, seed)
    mask[30:36, 40:44], mask[5:8, :4], mask[8, 4] = False, True, True  # A hole, and a satellite.
    found = measured(image(picture, pixel_mm), mask)
    assert len(found) == 62
    expected = oracle.features(picture, mask, pixel_mm or (1, 1))
    np.testing.assert_allclose(list(found.values()), expected, rtol=1e-4, atol=1e-6)


def test_a_dark_upright_ellipse_with_a_shadow_reads_as_one():
    z, x = np.indices((200, 160)) - 80
    mask = np.hypot(z / 40, x / 20) < 1
    picture = np.where(mask, 10, np.where((z > 0) & (abs(x) < 20), 70, 100))
    found = measured(image(picture, (0.1, 0.1)), mask)
    assert np.exp(found["shape_log_area_mm2"]) == pytest.approx(np.pi * 4 * 2, rel=0.01)
    assert np.exp(found["shape_log_diameter_mm"]) == pytest.approx(8, rel=0.02)
    assert found["shape_elongation"] == pytest.approx(0.5, abs=0.01)
    assert found["shape_uprightness"] == pytest.approx(3 / 5, abs=0.01)
    assert found["shape_ellipse_misfit"] < 0.02 < found["shape_radial_variation"]
    assert (found["intensity_shadow"], found["texture_entropy_1"]) == (30, 0)
    assert found["gradient_outward_2"] > 0.8


@pytest.mark.filterwarnings("ignore:A mask is empty", "error::RuntimeWarning")
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_any_mask_of_two_pixels_has_finite_features_and_a_smaller_has_none(mask):
    with np.errstate(all="raise", under="ignore"):
        found = measured(image(PICTURE[: len(mask), : mask.shape[1]]), mask)
    assert np.isfinite(list(found.values())).tolist() == [mask.sum() > 1] * 62


def test_a_mask_of_another_size_is_refused_with_both():
    with pytest.raises(InputError, match=r"\(1, 70, 80\).*\(1, 70, 90\)"):
        measured(mask=MASK[:, :80])


def test_an_envelopes_gain_and_a_pictures_colour_coding_change_nothing():
    envelope = 10 ** (PICTURE / 100)
    plain = measured(image(envelope, kind="envelope"))
    assert measured(image(1e-7 * envelope, kind="envelope")) == pytest.approx(plain, abs=1e-4)
    colour = image(np.stack([PICTURE] * 3), kind="raw")
    plain = {name: value for name, value in measured().items() if "texture" not in name}
    assert {name: measured(colour)[name] for name in plain} == pytest.approx(plain, abs=1e-4)


def test_a_pair_is_measured_on_each_images_own_pixels():
    fine = image(PICTURE.repeat(3, axis=1), (0.3, 0.1))
    fine = attrs.evolve(fine, grid=Grid(x_mm=fine.grid.x_mm - 0.1, z_mm=fine.grid.z_mm))
    found = measured(image(255 - PICTURE, 0.3), ultrasound=fine)
    assert len(found) == 112
    assert found["us_intensity_mean"] == pytest.approx(255 - found["intensity_mean"])
    with pytest.raises(InputError, match=r"\(70, 270\) pixels .* \(70, 90\)"):
        measured(ultrasound=attrs.evolve(fine, grid=None))


def test_a_few_blank_pixels_are_bridged_and_many_give_none():
    picture = PICTURE.astype(float)
    picture[35, 45] = np.nan
    with pytest.warns(UserWarning, match="nearest neighbour"):
        assert measured(image(picture)) == pytest.approx(measured(), rel=0.02, abs=0.02)
    with pytest.warns(UserWarning, match="Most of a mask"):
        assert np.isnan(measured(image(np.where(MASK, np.nan, picture)))["intensity_mean"])


@pytest.mark.usefixtures("workdir")
def test_the_recipe_learns_from_pictures_of_any_size_and_skips_an_empty_mask():
    lines = ["file,mask,label,split"]
    for seed in range(24):
        picture, mask = oracle.lesion((60 + seed, 80), 15 + seed % 5, seed)
        picture[mask] += np.uint8(30 * (seed % 2))
        Picture.fromarray(picture).convert("RGB").save(f"{seed}.png")
        Picture.fromarray(mask & (seed < 23)).save(f"{seed}-mask.png")
        side = "train" if seed < 16 else "test"
        lines.append(f"{seed}.png,{seed}-mask.png,{'ab'[seed % 2]},{side}")
    Path("cases.csv").write_text("\n".join(lines))
    result = pacore.run("lesion", "cases.csv", out="out", set={"report.cases": 1})
    scores = {s.metric: s.value for s in result.methods[0].scores if s.split == "test"}
    assert scores["balanced-accuracy"] == pytest.approx(7 / 8)
    assert not [note for note in result.notes if "failed" in note]
    assert "core, rim and surround" in Path("out/report.html").read_text()

    picture, mask = oracle.lesion((60, 80), 15, 0)
    written = result.table("features").set_index("id").iloc[0]
    assert written.label == "a"
    assert written.intensity_mean == pytest.approx(picture[mask].mean())

    def answer(zoom):
        larger = [each.repeat(zoom, 0).repeat(zoom, 1) for each in (picture, mask)]
        return result.model(image(larger[0]), mask=Mask(values=larger[1][None]))["classifier"]

    assert answer(1).values.all()
    with pytest.warns(UserWarning, match="another instrument"):
        assert not answer(2).values.any()


@pytest.mark.parametrize("case", ["case001", "case002", "case003"])
def test_published_pictures_match_scikit_image(real_data, case):
    folder = real_data / "files" / "breast"
    mask = np.array(Picture.open(folder / f"{case}_tumor.png").convert("L")) > 0
    picture = np.array(Picture.open(folder / f"{case}.png").convert("L"))
    found = list(measured(image(picture), mask).values())
    np.testing.assert_allclose(found, oracle.features(picture, mask), rtol=1e-4, atol=1e-6)
