import re

import pytest

from pacore import InputError
from pacore.plugin import registry
from pacore.testing import CheckError, checks
from tests.core.authoring import flawed
from tests.core.authoring.flawed import (
    Beamformer,
    Classifier,
    Dataset,
    Extractor,
    Metric,
    Pictures,
    Pooler,
    Reader,
    Segmenter,
)

BUILT_IN = [entry.name for entry in registry.entries() if entry.distribution == "pacore"]
SOUND = [
    cls() for cls in (Segmenter, Extractor, Classifier, Pooler, Beamformer, Metric, Reader, Dataset)
]
SOUND += [flawed.Particular(), Pictures(), Pictures(by_pixel=True), flawed.Shifter()]
#: A plugin, the check that it fails, and part of the advice.
FLAWED = [
    (flawed.Unannotated(), "declared", "annotate 'image'"),
    (flawed.Mutable(), "declared", "attrs.frozen"),
    (flawed.Undocumented(), "declared", "docstring"),
    (flawed.HalfAnnotated(), "declared", "cannot set size"),
    (flawed.Misannotated(), "parameters-saved", "Annotate each parameter"),
    (flawed.Doubling(), "parameters-saved", "converter"),
    (Segmenter(flaw="crashes"), "types-and-shapes", "KeyError: 'oops' (flawed.py, line"),
    (Segmenter(flaw="crashes"), "types-and-shapes", "It was given <Image: envelope; 2 frames"),
    (Segmenter(flaw="refuses"), "types-and-shapes", "moonlight. Give it the parameters"),
    (Segmenter(flaw="returns an array"), "types-and-shapes", "Return Mask"),
    (Segmenter(flaw="transposed"), "types-and-shapes", "[frame, z, x]"),
    (Segmenter(flaw="in place"), "inputs-unchanged", "Work on a copy"),
    (Segmenter(flaw="writes the same"), "inputs-unchanged", "read-only"),
    (Segmenter(flaw="varies"), "same-twice", "second call"),
    (Segmenter(flaw="one maximum"), "frames-independent", "within each frame"),
    (Segmenter(flaw="claims per_pixel"), "pixels-independent", "Remove per_pixel"),
    (Segmenter(flaw="no figure"), "figures", "pacore.plots.figure"),
    (Extractor(flaw="needs a mask"), "types-and-shapes", "mask being None"),
    (Extractor(flaw="loses its rows"), "types-and-shapes", "rows=Rows.of(image, mask)"),
    (Extractor(flaw="needs pixels"), "empty-mask", "allow for an empty mask"),
    (Classifier(flaw="returns nothing"), "types-and-shapes", "attrs.evolve"),
    (Classifier(flaw="unseeded"), "same-twice", "second fit"),
    (Classifier(flaw="keeps an object"), "fitted-state-saved", "field level: A ndarray"),
    (Classifier(flaw="learns a parameter"), "fitted-state-saved", "pacore.fitted()"),
    (Classifier(flaw="names NaN"), "blank-rows", "answered for a row of NaN"),
    (Classifier(flaw="spreads NaN"), "blank-rows", "spoils other rows"),
    (Classifier(flaw="counts from 0"), "classes-from-one", "index plus 1"),
    (Classifier(flaw="changes itself"), "types-and-shapes", "Have fit return a copy"),
    (Classifier(flaw="scales by its rows"), "frames-independent", "Learn means and scales in fit"),
    (flawed.LikeScikit(), "declared", "fit(self, examples)"),
    (flawed.Forward(), "declared", "no method __call__"),
    (flawed.Peeking(), "declared", "scored against"),
    (Pictures(flaw="gathers"), "types-and-shapes", "Loop over the examples"),
    (Pictures(flaw="scores by its block"), "frames-independent", "within each frame"),
    (flawed.Shifter(3), "pixels-independent", "raise reach_pixels"),
    (Pooler(flaw="declares no pools"), "types-and-shapes", "pools(frames)"),
    (Pooler(flaw="merges evenly"), "pools-merge", "later part's share"),
    (Pooler(flaw="first block"), "blocks-independent", "Add up over all"),
    (Pooler(flaw="a background for each"), "shared-companions", "Let it broadcast"),
    (Beamformer(flaw="two-way"), "point-source", "two-way"),
    (Beamformer(flaw="mirrored"), "point-source", "mirrored"),
    (Beamformer(flaw="assumes the speed"), "point-source", "sound_speed_m_s"),
    (Beamformer(flaw="ignores the start"), "point-source", "start_time_s"),
    (Beamformer(flaw="ignores transmits"), "other-geometries", "is_pulse_echo"),
    (Beamformer(flaw="assumes a line"), "other-geometries", "ring"),
    (Beamformer(flaw="joint maximum"), "wavelengths-independent", "per_wavelength = False"),
    (flawed.Unranked(), "declared", "higher_is_better"),
    (Metric(flaw="returns an array"), "types-and-shapes", "one float"),
    (Metric(flaw="in place"), "inputs-unchanged", "Work on a copy"),
    (Metric(flaw="varies"), "same-twice", "another score"),
    (Metric(flaw="reversed"), "better-wins", "higher_is_better = False"),
    (Metric(flaw="forgives none"), "unanswered-loses", "as wrong"),
    (Metric(flaw="perfect on nothing"), "empty-mask", "Return NaN"),
    (flawed.Dotless(), "declared", "tuple in lower case"),
    (Reader(flaw="greedy"), "other-files", "return False"),
    (Reader(flaw="trusting"), "junk", "signature"),
    (Reader(flaw="trusting"), "cut-off-file", "size"),
    (Reader(flaw="states too little"), "types-and-shapes", "sampling_rate_hz"),
    (Reader(flaw="writes"), "inputs-unchanged", "read-only"),
    (Reader(flaw="varies"), "same-twice", "second reading"),
    (Dataset(flaw="empty"), "types-and-shapes", "list of pacore.Case"),
    (Dataset(flaw="one id"), "types-and-shapes", "share an id"),
    (Dataset(flaw="numeric column"), "types-and-shapes", "not text"),
    (Dataset(flaw="unseeded"), "same-twice", "default_rng"),
    (Dataset(flaw="closure"), "reaches-workers", "functools.partial"),
    (Dataset(flaw="rounds"), "written-scans", "reads back changed"),
]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_plugin_passes(name, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for check in checks(name, **({"photons": 1000} if name == "scattering" else {})):
        check()


@pytest.mark.parametrize("plugin", SOUND, ids=repr)
def test_without_its_flaw_a_plugin_passes(plugin):
    for check in checks(plugin):
        check()


@pytest.mark.parametrize(("plugin", "name", "advice"), FLAWED, ids=[repr(row[0]) for row in FLAWED])
def test_a_flaw_fails_its_check_with_advice(plugin, name, advice):
    (check,) = (each for each in checks(plugin) if each.name == name)
    with pytest.raises(CheckError, match=re.escape(advice)):
        check()


def test_every_check_has_a_plugin_that_fails_it():
    offered = {check.name for name in BUILT_IN for check in checks(name)}
    assert offered <= {name for _, name, _ in FLAWED}


def test_the_command_takes_parameters_and_exits_by_the_result(cli):
    def check(*words):
        return cli("check", "segmenter", "--plugin", flawed.__file__, *words)

    assert check().code == 0
    failed = check("--set", "flaw=in place")
    assert failed.code == 1
    assert re.search(r"FAILED +inputs-unchanged\n +It changed its input", failed.out)
    assert re.search(r"ok +frames-independent", failed.out)
    stopped = check("--set", "segmenter.flaw=crashes")
    assert (stopped.code, stopped.out.count("FAILED")) == (1, 1)
    assert check("--set", "flow=1").code == 2


def test_the_command_says_when_a_reader_read_nothing(cli):
    assert "No file was read" in cli("check", "numpy").out


def test_a_class_is_not_taken_for_a_plugin():
    with pytest.raises(InputError, match="an instance"):
        checks(Segmenter)
