import tomllib
from pathlib import Path

import pytest

from pacore import Case, ChannelData, Image, InputError, Mask
from pacore.pipeline import documents, sweeps
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.settings import Train
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.wiring import wire

pytestmark = [pytest.mark.usefixtures("toys"), pytest.mark.filterwarnings("ignore:No step uses")]


def parse(text):
    return Pipeline.parse("test", tomllib.loads(text))


def steps(*tables):
    return "step = [" + ", ".join(f"{{ {table} }}" for table in tables) + "]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (steps('use = "abov"'), "unknown plugin 'abov'. Did you mean 'above'"),
        (
            steps('use = "above", levl = 1'),
            "step 'above': unknown key 'levl'. Did you mean 'level'",
        ),
        (steps('use = "above", level = "1"'), "level is '1', expected a number"),
        (steps('use = "above", level = true'), "expected a number"),
        (steps('use = "above", level = nan'), "expected a number"),
        (steps('use = "nearest", memorise = "false"'), "expected true or false"),
        (steps('use = "nearest", points = [1]'), "unknown key 'points'"),
        (steps('use = "slsc", max_lag = 2.7'), "expected a whole number"),
        (steps('use = "slsc", max_lag = 0'), "max_lag"),
        (steps('use = "accuracy"'), "'accuracy' is a metric"),
        (steps('use = "os:system"'), "unknown plugin"),
        (steps('name = "x"'), "'use' is missing"),
        (steps('use = "above"', 'use = "above"'), "same name"),
        (steps('use = "above", inputs.imag = "data"'), "Did you mean 'image'"),
        (steps('use = "above", inputs.image = "dat"'), "Did you mean 'data'"),
        (steps('use = "above", when = "whit"'), "Did you mean 'white'"),
        (steps('use = "above"') + "[evalute]", "Did you mean 'evaluate'"),
        (steps('use = "above"') + "[evaluate]\nmetrics = 'mae'", "expected a list"),
        (steps('use = "above"') + "[data]\nsound_speed = 1", "Did you mean 'sound_speed_m_s'"),
        (steps('use = "above"') + "[data]\nsound_speed_m_s = 1.54", r"\[data\].*Did you mean 1540"),
        (
            steps('use = "above"') + "[grid]\nshape = [1000000, 1000000]",
            "32,000.0 GB.*this machine",
        ),
        (steps('use = "above"') + "[grid]\nz_mm = [9, 1]", "smaller end first"),
        ("[step]\nuse = 'above'", "double brackets"),
    ],
)
def test_a_mistake_is_named_before_any_scan_is_read(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def wiring(*tables, **files):
    return wire(parse(steps(*tables)).steps, files or {"data": Image}).inputs


def test_a_preprocessor_replaces_its_input_under_either_name():
    wired = wiring('use = "scale"', 'use = "above", inputs.image = "data"', 'use = "values"')
    assert wired["above"] == {"image": "scale"}
    assert wired["values"] == {"image": "scale", "mask": "above"}


def test_companions_go_by_name_and_are_otherwise_left_aside():
    wired = wiring('use = "values"', data=Image, white=Image, dark=Image, mask=Mask)
    assert wired["values"] == {"image": "<data>", "mask": "<mask>", "white": "<white>"}


def test_a_step_with_when_needs_its_companion():
    tables = ('use = "scale", when = "white"', 'use = "above"')
    assert list(wiring(*tables)) == ["above"]
    assert list(wiring(*tables, data=Image, white=Image)) == ["scale", "above"]


def test_an_ambiguous_or_absent_input_lists_what_there_is():
    with pytest.raises(InputError, match=r"any of 'das', 'slsc'\. Choose with inputs\.image"):
        wiring('use = "das"', 'use = "slsc"', 'use = "above"', data=ChannelData)
    with pytest.raises(InputError, match=r"must be Features.*data \(Image\)"):
        wiring('use = "nearest"')


def test_paths_are_relative_to_the_file_that_holds_them():
    Path("study").mkdir()
    Path("study/p.toml").write_bytes("[data]\r\nmanifest = 'tables\\é.csv'\r\n".encode("utf-8-sig"))
    document = documents.load(Path("study/p.toml"))
    assert Inputs.parse(document["data"]).manifest == Path("study/tables/é.csv")
    changed = documents.with_changes(document, {"data.manifest": "here.csv"})
    assert Inputs.parse(changed["data"]).manifest == Path("here.csv")


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("3", 3),
        ("[710, 870]", [710, 870]),
        ("methylene blue", "methylene blue"),
        ("[z,x]", ["z", "x"]),
    ],
)
def test_a_change_on_the_command_line_is_toml_or_text(typed, value):
    assert documents.parse_change(f"a.b={typed}") == ("a.b", value)


def test_training_cases_are_chosen_by_number_or_else_by_text():
    cells = ("0.50", "1 000", "Low", "")
    cases = [Case(id="a", data=Path(), columns={"dose": cell}) for cell in cells]
    for wanted, cell in ((0.5, "0.50"), ("1 000", "1 000"), ("low", "Low")):
        assert [c.columns["dose"] for c in cases if Train(where={"dose": wanted}).admits(c)] == [
            cell
        ]


def test_a_sweep_over_whole_numbers_suits_a_count():
    found = sweeps.settings({"slsc.max_lag": {"linear": [5, 15], "count": 3}}, list)
    document = tomllib.loads(steps('use = "slsc"'))
    parsed = [Pipeline.parse("test", documents.with_changes(document, each)) for each in found]
    assert [each.steps[0].stage.max_lag for each in parsed] == [5, 10, 15]
