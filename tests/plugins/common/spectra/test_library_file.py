import numpy as np
import pytest

import pacore
from pacore_plugins.common.spectra.library_file import read_library, write_library
from tests.plugins.common.spectra.helper import at_angles, example, spectra

CLEAN = "tissue,cutoff_rad,500 nm,510.5 nm\nblood,0.2,1,0.25\nfat,0.1,0.5,1\n"


def saved(folder, text, name="library.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize("nm", [None, np.linspace(400.123456, 900, 9)])
def test_a_saved_library_gives_the_very_same_map(tmp_path, nm):
    random = np.random.default_rng(0)
    features = spectra(random.uniform(1, 2, (900, 9)), nm)
    case = example(features, random.integers(1, 4, 900), ("=1+1", "fett, gelb", "腫瘍"))
    osca = pacore.create("osca").fit([case])
    write_library(tmp_path / "library.csv", osca.known)
    again = pacore.create("osca", library=tmp_path / "library.csv")
    (tmp_path / "library.csv").unlink()
    assert not again.learns
    assert again.fit([]) is again
    assert again(features).classes == case.truth.classes
    assert np.array_equal(again(features).values, osca(features).values)
    for old, new in zip(osca.known.endmembers, again.known.endmembers, strict=True):
        assert (old.pixels, old.cutoff_rad) == (new.pixels, new.cutoff_rad)
        assert np.array_equal(old.deviation, new.deviation)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffOur library\r\n\r\nTissue;Cut-off (rad);510,5;500\r\n"
        "blood;0,2;0,25;1\r\n;;;\r\nfat;0,1;1;0,5\r\n",
        'tissue,pixels,cutoff_rad,500nm,510.5nm,remark\nblood,"1,234",0.2,100%,25%,ok\nfat,,0.1,0.5,1,\n',
    ],
)
def test_it_may_be_typed_or_saved_by_a_spreadsheet(tmp_path, text):
    library = read_library(saved(tmp_path, text))
    assert library.tissues == ("blood", "fat")
    assert library.wavelengths_nm.tolist() == [500, 510.5]
    assert library.spectra.tolist() == [[1, 0.25], [0.5, 1]]
    assert [each.cutoff_rad for each in library.endmembers] == [0.2, 0.1]


def test_a_column_for_each_tissue_serves_sam_and_needs_cutoffs_for_osca(tmp_path):
    path = saved(tmp_path, "Wavelength (nm),Blood,fat\n510,0,1\n500,1,0\n")
    pixels = spectra(at_angles(0.05, 1.2), [500, 510])
    assert pacore.create("sam", library=path)(pixels).values.tolist() == [1, 2]
    with pytest.raises(pacore.InputError, match="'Blood' has no cut-off"):
        pacore.create("osca", library=path)
    osca = pacore.create("osca", library=path, cutoffs_rad={"blood": 0.1, "fat": 0.1})
    assert osca(pixels).values.tolist() == [1, 0]


def test_libraries_merge_onto_the_first_ones_bands(tmp_path):
    other = saved(
        tmp_path, "tissue,cutoff_rad,495,505,516\nBlood,0.1,0,0,2\nIDC,0.3,1,1,1\n", "b.csv"
    )
    with pytest.warns(UserWarning, match="added library was resampled"):
        osca = pacore.create("osca", library=[saved(tmp_path, CLEAN), other])
    labels = osca(spectra([[1, 0.25], [0, 1], [1, 1]], [500, 510.5]))
    assert labels.classes == ("blood", "fat", "IDC")
    assert labels.values.tolist() == [1, 1, 3]


@pytest.mark.parametrize(
    "text",
    [
        "tissue,cutoff (deg),0.5 µm,0.5105 um\naverage,18,1,0.25\nfat,9,0.5,1\n",
        "Wavelength (µm),average (%),fat [%]\n0.5,100,50\n0.5105,25,100%\n",
    ],
)
def test_units_in_headings_are_converted(tmp_path, text):
    library = read_library(saved(tmp_path, text))
    assert library.wavelengths_nm.tolist() == [500, 510.5]
    assert library.spectra.tolist() == [[1, 0.25], [0.5, 1]]
    average, _ = library.endmembers
    assert average.tissue == "average"
    assert average.cutoff_rad == (pytest.approx(np.pi / 10) if "deg" in text else None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.2,", "12,"), "row 2: the cut-off of blood is 12.*0.209"),
        (CLEAN.replace("0.5,1", "0,0"), "row 3: the spectrum of fat is zero"),
        (CLEAN.replace("0.5,1", "0.5,"), "row 3: 510.5_nm is ''"),
        (CLEAN.replace("fat", ""), "row 3: names no tissue"),
        (CLEAN.replace("cutoff_rad", "cutof"), "Did you mean 'cutoff_rad'"),
        (CLEAN.replace("cutoff_rad", "cutoff (mm)"), "'mm' cannot be converted"),
        (CLEAN.replace("510.5 nm", "510 THz"), "has the column '510 THz'"),
        (CLEAN.replace("fat", "average"), "row 3: 'average' may sum up the other rows"),
        (CLEAN.replace("510.5 nm", "500"), "band 500 twice"),
        (CLEAN.replace("500 nm", "0.5"), "wavelengths in nm"),
        ("tissue,red,green\nfat,1,2\n", "a column for each band"),
        ("name,500,510\nfat,1,2\n", "no column 'tissue'"),
        ("tissue,500,510\n", "no spectra"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(pacore.InputError, match=f"library.csv.*{message}"):
        read_library(saved(tmp_path, text))


def test_an_envi_library(tmp_path):
    np.array([[300, 9, 100], [500, 9, 800]], "<i2").tofile(tmp_path / "a.sli")
    (tmp_path / "a.hdr").write_text(
        "ENVI\nfile type = ENVI Spectral Library\nsamples = 3\nlines = 2\nbands = 1\n"
        "data type = 2\nwavelength = {700, 600, 500}\nbbl = {1, 0, 1}\n"
        "reflectance scale factor = 1000\nspectra names = {fat, blood}\n"
    )
    for path in tmp_path.iterdir():
        with pytest.warns(UserWarning, match="marks as bad"):
            library = read_library(path)
        assert (library.tissues, library.wavelengths_nm.tolist()) == (("fat", "blood"), [500, 700])
        assert library.spectra.tolist() == [[0.1, 0.3], [0.8, 0.5]]


def test_a_real_envi_library(real_data):
    library = read_library(real_data / "files" / "envi-library" / "library_berlin.sli")
    assert (library.spectra.shape, library.tissues[-1]) == ((75, 177), "water 2")
    assert library.spectra.sum() == pytest.approx(23583924.41)
