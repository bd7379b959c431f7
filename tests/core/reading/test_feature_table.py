"""A table in which each row is a case."""

import csv
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.reading.feature_table import read_table_cases
from pacore.reading.settings import TableColumns

pytestmark = pytest.mark.usefixtures("workdir", "no_report")


def cases(text, **columns):
    Path("t.csv").write_text(text, encoding="utf-8")
    return read_table_cases(Path("t.csv"), TableColumns(**columns), {"patient"})


def test_columns_that_say_what_a_row_is_are_never_features():
    first, second = cases("id,patient,site,700 nm,value,850 nm\n7,1,arm,0.5,3,0.25\n8,2,leg,1,4,NA")
    assert (first.id, first.value, first.columns) == ("7", 3, {"patient": "1", "site": "arm"})
    assert first.data.wavelengths_nm.tolist() == [700, 850]
    np.testing.assert_array_equal(
        [first.data.values, second.data.values], [[[0.5, 0.25]], [[1, np.nan]]]
    )


def test_other_columns_can_be_named():
    text = "Diagnosis;age;size;depth\n1;60;2,5;4\n0;50;1,5;3"
    first, _ = cases(text, label_column="Diagnosis", feature_columns=("depth", "size"))
    assert (first.label, first.data.names) == ("1", ("depth", "size"))
    assert (first.data.values.tolist(), first.data.wavelengths_nm) == ([[4, 2.5]], None)


def test_a_column_that_counts_the_rows_cannot_leak_their_order():
    with pytest.warns(UserWarning, match="only counts rows"):
        first, *_ = cases("n,label,size\n0,a,5\n1,a,7\n2,b,6")
    assert first.data.names == ("size",)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("label,size\na,1\nb,2\na,3\nb,l.5", {}, r"t.csv.*5.*l\.5"),
        ("label,size\na,1", {"feature_columns": ("sise",)}, "Did you mean 'size'"),
        ("label,patient,size\na,1,2", {"feature_columns": ("patient",)}, "says what a row is"),
        ("label,site\na,arm", {}, "no column of numbers"),
    ],
)
def test_a_slip_is_named(text, columns, message):
    with pytest.raises(pacore.InputError, match=message):
        cases(text, **columns)


def test_a_model_takes_its_own_columns_from_a_new_table():
    noise = np.random.default_rng(0).normal(0, 0.1, (40, 2))
    rows = [f"{'ab'[n % 2]},{n % 2 + x},{y}" for n, (x, y) in enumerate(noise)]
    Path("old.csv").write_text("\n".join(["label,size,depth", *rows]))
    pacore.run("classify", "old.csv")
    Path("new.csv").write_text("id,depth,age,size\nfirst,0,61,0.95\nsecond,0.05,40,0.02")
    answers = pacore.apply("results/model.npz", "new.csv", out="new").methods[0].predicted
    assert answers == {"first": "b", "second": "a"}


def test_measured_spectra_are_benchmarked_by_volunteer(real_data):
    (path,) = (real_data / "photoacoustic/skin_tone").glob("*.npz")
    measured = np.load(path)
    rows = zip(measured["roi"], measured["subject"], measured["spectrum_mean"], strict=True)
    with Path("spectra.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["label", "volunteer", *measured["wavelength_nm"]])
        table.writerows([a, b, *c] for a, b, c in rows if a in ("skin", "artery", "fat", "muscle"))
    method = {"pipeline": "classify", "set": {"glm.ridge": 1}}
    scoring = {"metrics": ["balanced-accuracy"]}
    result = pacore.bench({"method": [method], "evaluate": scoring}, "spectra.csv")
    assert len(set(result.groups.values())) == 41
    # The nearest class mean gets 0.80, with each volunteer left out in turn.
    assert result.methods[0].score("balanced-accuracy").value > 0.8
