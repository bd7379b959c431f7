from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacore
from pacore import InputError
from pacore.reading.manifest import read_cases, read_manifest

CLEAN = "file,label,value,patient\nscans/a.npy,blood,0.6,Zoë\nscans/b.npy,blood,0.25,P2\n"
EXPECTED = [("a", "blood", 0.6, "Zoë"), ("b", "blood", 0.25, "P2")]


@pytest.fixture(autouse=True)
def _scans(workdir):
    for name in ("scans/a.npy", "scans/b.npy", "other/a.npy"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()


def read(content, name="cases.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_manifest(Path(name))


def summary(cases):
    return [(case.id, case.label, case.value, case.columns["patient"]) for case in cases]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("0.", "0,"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("file,label", "File, label "),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "My study, June,,\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("blood", "Blood", 1).replace("blood", "blood "),
        CLEAN.replace("0.6", "60%"),
        CLEAN.replace("0.6", '"0,6"'),
        "# exported today\n" + CLEAN,
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(saved):
    assert summary(read(saved)) == EXPECTED


def test_a_workbook_is_a_manifest():
    book = openpyxl.Workbook()
    for row in (["Study"], [], ["File", "Label", "Value", "Patient"]):
        book.active.append(row)
    for name, *cells in EXPECTED:
        book.active.append([f"scans/{name}.npy", *cells])
    book.save("cases.xlsx")
    assert summary(read_manifest(Path("cases.xlsx"))) == EXPECTED
    book.active["D5"] = "=D4"
    book.save("cases.xlsx")
    with pytest.raises(InputError, match="formula in D5 has never been computed"):
        read_manifest(Path("cases.xlsx"))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("b.npy", "c.npy"), r"row 3: the file 'scans/c.npy' does not exist"),
        (CLEAN.replace("0.25", '"1,250"'), r"row 3: value is '1,250', which is ambiguous"),
        (CLEAN.replace("0.25", "high"), r"row 3: value is 'high'"),
        (CLEAN.replace("0.25", "0,25"), r"row 3: has 5 cells under 4 headings"),
        (CLEAN.replace("file", "scan"), r"no column 'file'.*scan"),
        (CLEAN.replace("patient", "Label"), r"two columns called 'label'"),
        ("file,split\nscans/a.npy,validation\n", r"row 2: split is 'validation'"),
        ("file,sound_speed_m_s\nscans/a.npy,1.48\n", r"row 2: .*Did you mean 1480"),
        ("file,label\n", r"no cases"),
        ("", r"is empty"),
    ],
)
def test_a_doubtful_manifest_is_refused_by_its_row(saved, message):
    with pytest.raises(InputError, match=rf"^cases\.csv.*{message}"):
        read(saved)


@pytest.mark.parametrize("cell", ["[0.1, 0.2]", "0.1 0.2", "0.1;0.2", "0.1,0.2", "0,1; 0,2"])
def test_a_cell_may_hold_a_data_key(cell):
    (case,) = read(f'file,Pixel (mm)\nscans/a.npy,"{cell}"\n')
    assert case.metadata.pixel_mm == (0.1, 0.2)


def test_ids_are_distinct_and_stay_inside_the_results():
    assert [c.id for c in read_cases([Path("*/a.npy")])] == ["other-a", "scans-a"]
    cases = read(
        "file,id\n" + "".join(f"scans/a.npy,{i}\n" for i in ("../x", "X", "x", "x-2", "nul"))
    )
    assert [case.id for case in cases] == ["_x", "X", "x-2", "x-2-2", "_nul"]


text = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)


@given(
    st.lists(st.tuples(text, text, st.floats(allow_nan=False, allow_infinity=False)), min_size=1)
)
def test_a_written_table_reads_back_and_holds_no_formula(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    pacore.write_table(path, ["n", "a", "b", "c"], [(1, *row) for row in rows])
    back = pacore.read_table(path, required=["n", "a"]).rows
    assert pacore.read_text(path) == path.read_text("utf-8")
    assert [row.number("c") for row in back] == [row[2] for row in rows]
    assert not any(
        f",{sign}" in line[:3] for line in path.read_text("utf-8").splitlines() for sign in "=@"
    )


@given(st.binary(max_size=200) | st.text('file,;"\t\n 1.ab', max_size=60).map(str.encode))
def test_any_bytes_give_a_table_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content)
    try:
        table = pacore.read_table(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert all(row.cells.keys() == table.headings.keys() for row in table.rows)


def test_a_wildcard_takes_a_scan_of_two_files_once():
    for stem in "ab":
        Path(f"{stem}.dat").write_bytes(bytes(4))
        Path(f"{stem}.hdr").write_text(
            "ENVI\nsamples = 2\nlines = 2\nbands = 1\ndata type = 1\ninterleave = bsq"
        )
    assert [case.id for case in read_cases([Path("?.*")])] == ["a", "b"]


def test_the_helpers_for_tables_take_a_path_as_text(tmp_path):
    pacore.write_table(path := str(tmp_path / "a.csv"), ["x"], [[1.5]])
    assert pacore.read_text(path) == "x\n1.5\n"
    assert pacore.read_table(path).rows[0].number("x") == 1.5
