"""Each reader on a small and a large file, beside the bare library call that loads the same values.

`pacore.read` passes a large memory map on unread, so here every value is brought into memory.
"""

import gzip
import tempfile
import warnings
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import PIL.Image
import pydicom
import scipy.io
import tifffile

import pacore
from pacore.reading.feature_table import read_table_cases
from pacore.reading.settings import TableColumns
from pacore_plugins.readers.ipasc_writer import write_ipasc
from tests.plugins.readers.test_matlab import cell
from tests.plugins.readers.test_verasonics import structs
from tests.speed.harness import Timing, best_of, traced_mb

#: One frame of 128 elements, and a hundred; or as many bytes of bands.
SHAPES = {"0.5 MB": (1, 128, 2048), "52 MB": (100, 128, 2048)}
STACK = {"axes": ["frame", "z", "x"]}


def hdf5_values(name):
    def load(path):
        with h5py.File(path) as file:
            return file[name][()]

    return "h5py", load


def ipasc(folder, values):
    positions_mm = pacore.linear_array(values.shape[1], 0.3)
    data = pacore.ChannelData(
        values=values[:, None], element_positions_mm=positions_mm, sampling_rate_hz=40e6
    )
    write_ipasc(folder / "a.hdf5", data)
    return "a.hdf5", {}, hdf5_values("binary_time_series_data")


def patato(folder, values):
    with h5py.File(folder / "a.hdf5", "w") as file:
        file["raw_data"] = values[:, None]
        file["GEOMETRY"] = pacore.linear_array(values.shape[1], 0.3) / 1e3
        file.attrs["fs"] = 40e6
    return "a.hdf5", {}, hdf5_values("raw_data")


def alpinion(folder, values):
    frames = {
        f"AdcData_frame{number:03}": frame.reshape(4, 32, -1).transpose(1, 2, 0)
        for number, frame in enumerate(values)
    }
    scipy.io.savemat(folder / "a.mat", {"SampleNum": values.shape[2], **frames})
    system = {"Transducer": {"elementPitchCm": 0.03}, "Parameters": {"sampleFreqMHz": 40}}
    scipy.io.savemat(folder / "Sequence.mat", {"System": system})
    return "a.mat", {}, ("SciPy", scipy.io.loadmat)


def matlab(folder, values, compress=False):
    scipy.io.savemat(folder / "a.mat", {"RF": values}, do_compression=compress)
    return "a.mat", STACK, ("SciPy", scipy.io.loadmat)


def hdf5(folder, values):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("RF", data=values, compression="gzip", compression_opts=1)
    return "a.h5", STACK, hdf5_values("RF")


def npy(folder, values):
    np.save(folder / "a.npy", values)
    return "a.npy", STACK, ("NumPy", np.load)


def npz(folder, values):
    np.savez_compressed(folder / "a.npz", RF=values)
    return "a.npz", STACK, ("NumPy", lambda path: np.load(path)["RF"])


def envi(folder, values, compress=False):
    bands, lines, samples = values.shape
    (folder / "a.hdr").write_text(
        f"ENVI\nbands = {bands}\nlines = {lines}\nsamples = {samples}\ndata type = 12\n"
        f"interleave = bsq\nfile compression = {compress:d}\n"
    )
    (folder / "a.raw").write_bytes(gzip.compress(values.tobytes(), 1) if compress else values)
    if compress:
        return "a.raw", {}, ("gzip", lambda path: gzip.decompress(path.read_bytes()))
    return "a.raw", {}, ("NumPy", lambda path: np.fromfile(path, np.uint16))


def tiff(folder, values, **options):
    tifffile.imwrite(folder / "a.tif", values, **options)
    return "a.tif", {}, ("tifffile", tifffile.imread)


def band_folder(folder, values):
    for number, band in enumerate(values):
        tifffile.imwrite(folder / f"{400 + 5 * number}nm.tif", band)
    return "", {}, ("tifffile", lambda path: np.stack([*map(tifffile.imread, path.iterdir())]))


def picture(folder, values, mode="L"):
    grey = PIL.Image.fromarray(values.astype(np.uint8).reshape(-1, 2048))
    grey.convert(mode).save(folder / "a.png", compress_level=1)
    return "a.png", {}, ("Pillow", lambda path: np.array(PIL.Image.open(path)))


def dicom(folder, values):
    image = pydicom.Dataset()
    image.SOPClassUID, image.Modality = pydicom.uid.UltrasoundImageStorage, "US"
    image.set_pixel_data(values, "MONOCHROME2", 16)
    image.save_as(folder / "a.dcm", enforce_file_format=True)
    return "a.dcm", {}, ("pydicom", lambda path: pydicom.dcmread(path).pixel_array)


def nifti(folder, values):
    nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), folder / "a.nii")
    return "a.nii", {}, ("NiBabel", lambda path: np.array(nibabel.load(path, mmap=False).dataobj))


def nrrd_file(folder, values):
    nrrd.write(str(folder / "a.nrrd"), values.T, {"encoding": "raw"})
    return "a.nrrd", {}, ("pynrrd", lambda path: nrrd.read(str(path)))


def metaimage(folder, values):
    sizes = " ".join(map(str, values.shape[::-1]))
    header = f"DimSize = {sizes}\nElementType = MET_USHORT\nElementDataFile = a.raw\n"
    (folder / "a.mhd").write_text(header)
    values.tofile(folder / "a.raw")
    return "a.mhd", {}, ("NumPy", lambda path: np.fromfile(path.with_suffix(".raw"), np.uint16))


def tivita(folder, values):
    content = np.array(values.shape, ">i4").tobytes() + values.astype(">f4").tobytes()
    (folder / "SpecCube.dat").write_bytes(content)
    return "SpecCube.dat", {}, ("NumPy", lambda path: np.fromfile(path, ">f4").astype(np.float32))


def verasonics(folder, values):
    frames, elements, samples = values.shape
    receive = {"startSample": 1, "endSample": samples, "startDepth": 0, "decimSampleRate": 20}
    places_mm = pacore.linear_array(elements, 0.3)
    variables = {
        "RcvData": cell(values.T.astype(np.int16)),
        "Trans": {"frequency": 5, "units": "mm", "ElementPos": places_mm},
        "TX": {"Delay": np.zeros(elements)},
        "Receive": structs([receive | {"framenum": n + 1} for n in range(frames)]),
    }
    scipy.io.savemat(folder / "a.mat", variables)
    return "a.mat", {}, ("SciPy", scipy.io.loadmat)


WRITERS = {
    "ipasc": ipasc,
    "patato": patato,
    "alpinion": alpinion,
    "matlab v6": matlab,
    "matlab v7": lambda *where: matlab(*where, compress=True),
    "HDF5, gzip": hdf5,
    ".npy": npy,
    ".npz, compressed": npz,
    "envi": envi,
    "envi, gzip": lambda *where: envi(*where, compress=True),
    "tiff": tiff,
    "tiff, LZW": lambda *where: tiff(*where, compression="lzw"),
    "tiff, tiles": lambda *where: tiff(*where, tile=(64, 64)),
    "band-folder": band_folder,
    "PNG, grey": picture,
    "PNG, grey as RGB": lambda *where: picture(*where, mode="RGB"),
    "dicom": dicom,
    "nifti": nifti,
    "nrrd": nrrd_file,
    "metaimage": metaimage,
    "tivita, as float32": tivita,
    "verasonics": verasonics,
}


def timing(work, write, values):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        name, keys, (peer, load) = write(Path(folder), values)
        path = Path(folder, name)
        assert pacore.read(path, **keys).values.sum(dtype=np.int64) == values.sum(dtype=np.int64)
        repeats = 7 if len(values) == 1 else 2

        def read():
            return np.require(pacore.read(path, **keys).values, None, "W")

        theirs = best_of(lambda: load(path), repeats)
        return Timing(work, best_of(read, repeats), peer, theirs, peak_mb=traced_mb(read))


def band_range():
    """In strips, as a run reads a cube."""
    strips = [slice(top, top + 64) for top in range(0, 512, 64)]
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "a.npy"), np.zeros((512, 512, 100), np.uint16))
        keys = {"wavelengths_nm": np.arange(500, 1000, 5), "range_nm": (550, 745)}
        cube = pacore.read_lazily(path, **keys)
        ours = best_of(lambda: [cube.take(z=z).sizes for z in strips])
        theirs = best_of(lambda: [np.load(path, "r")[z, :, 10:50].copy().size for z in strips])
    return Timing("read 40 of 100 interleaved bands, 52 MB", ours, "NumPy's map", theirs)


def table():
    rows = np.random.default_rng(0).random((5000, 100))
    with tempfile.TemporaryDirectory() as folder:
        header = ",".join(["value", *map(str, range(505, 1000, 5))])
        np.savetxt(path := Path(folder, "a.csv"), rows, "%.5f", ",", header=header, comments="")
        ours = best_of(lambda: read_table_cases(path, TableColumns(), ()), 2)
        theirs = best_of(lambda: np.loadtxt(path, delimiter=",", skiprows=1), 2)
    return Timing("read 5,000 spectra in a table, as cases", ours, "NumPy", theirs)


def oscilloscope():
    times_s = np.arange(200_000) * 1e-8
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "a.csv")
        np.savetxt(
            path, np.c_[times_s, np.sin(times_s)], "%.7e", ",", header="TIME,CH1", comments=""
        )
        ours = best_of(lambda: pacore.read(path), 2)
        theirs = best_of(lambda: np.loadtxt(path, delimiter=",", skiprows=1), 2)
    return Timing("read oscilloscope, 200,000 samples", ours, "NumPy", theirs)


def measure():
    yield band_range()
    yield oscilloscope()
    yield table()
    for size, shape in SHAPES.items():
        values = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint16)
        for name, write in WRITERS.items():
            yield timing(f"read {name}, {size}", write, values)
