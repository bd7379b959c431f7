"""Keys in TOML and arguments in Python are held to their annotations by the same rules."""

import enum
import warnings
from pathlib import Path
from typing import Literal

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacore
from pacore import Array, InputError
from pacore.base.annotations import fits
from pacore.base.parameters import convert


class Mode(enum.StrEnum):
    FAST = "fast"


@attrs.frozen
class Layer:
    width: int


@pytest.mark.parametrize(
    ("value", "annotation", "converted"),
    [
        (3, float, 3.0),
        (np.int16(3), int | None, 3),
        (np.True_, bool, True),
        (2.0, Literal[1, 2], 2),
        ("fast", Mode, Mode.FAST),
        ("a\\b", Path, Path("a/b")),
        (range(2), tuple[float, ...], (0.0, 1.0)),
        (["a", 1], tuple[str, float], ("a", 1.0)),
        ([1, "learned"], list[float | Literal["learned"]], [1.0, "learned"]),
        ([{"width": 2}], tuple[Layer, ...], (Layer(2),)),
        ({"a": [1]}, dict[str, str | tuple[int, ...]], {"a": (1,)}),
    ],
)
def test_a_value_becomes_its_annotated_type(value, annotation, converted):
    assert repr(convert("key", value, annotation)) == repr(converted)


@pytest.mark.parametrize(
    ("value", "annotation", "message"),
    [
        ("false", bool, "key is 'false', expected true or false"),
        (True, int, "expected a whole number"),
        (np.nan, float | None, "expected a number"),
        ("abc", tuple[str, ...], "expected a list, each text in quotes"),
        ({1, 2}, tuple[int, ...], "expected a list"),
        (np.array(1), tuple[int, ...], "expected a list"),
        ([1, 2, 3], tuple[int, int], "expected a list of 2, each a whole number"),
        (["1"], Array, "expected a list of numbers"),
        ([1j], Array, "expected a list of numbers"),
        ("slow", Mode, 'expected one of "fast"'),
        (3, Literal[1, 2], "expected one of 1, 2"),
        ([{"width": 0.5}], tuple[Layer, ...], "key: width is 0.5, expected a whole number"),
    ],
)
def test_nothing_is_coerced(value, annotation, message):
    with pytest.raises(InputError, match=message):
        convert("key", value, annotation)


ANNOTATIONS = [int, float | None, str, bool, Path, Array, tuple[float, float], dict[str, int]]
ANNOTATIONS += [Layer, list[Layer | str], Mode, Literal["a"] | tuple[int, ...]]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["a", "fast", "~x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("width"), inner),
    max_leaves=3,
)


@given(VALUES)
def test_any_value_is_refused_clearly_or_becomes_one_that_python_takes_too(value):
    for annotation in ANNOTATIONS:
        try:
            converted = convert("key", value, annotation)
        except InputError:
            continue
        assert fits(converted, annotation)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: pacore.between(0), "high is missing. Give a number"),
        (lambda: pacore.between("0", "1"), "low is '0', expected a number"),
        (lambda: pacore.note(3), "text is 3, expected text"),
        (lambda: pacore.note("are dark.", pixel=3), "Did you mean 'pixels'"),
        (lambda: pacore.located(), "where is missing"),
        (lambda: pacore.using_device(0), "name is 0, expected text"),
        (lambda: pacore.collecting_notes([]), "too many positional"),
    ],
)
def test_a_helper_explains_a_wrong_argument(slip, message):
    with pytest.raises(InputError, match=message):
        slip()


def test_a_notebook_shows_an_error_or_a_note_without_pacores_insides():
    with pytest.raises(InputError) as caught:
        pacore.create("das", f_numbr=1)
    line, message = caught.value._render_traceback_()
    assert "f_numbr=1" in line
    assert message == f"InputError: {caught.value}"
    with warnings.catch_warnings(record=True, action="default") as shown:
        pacore.note("The sound speed is assumed.")
        pacore.note("The sound speed is assumed.")
    assert [each.filename for each in shown] == ["pacore"]
