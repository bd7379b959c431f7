"""Files as other programs write them, and ways to look at what pacore makes of them."""

import hashlib
import json
import warnings
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest

import pacore

_MATLAB_CLASSES = {"float64": "double", "float32": "single", "bool": "logical"}


def read(path, **keys):
    """`pacore.read`, for tests that do not care about notes."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return pacore.read(path, **keys)


def read_silently(path, **keys):
    """`pacore.read`, which must have nothing to remark on."""
    with warnings.catch_warnings(action="error", category=UserWarning):
        return pacore.read(path, **keys)


def scan(reader, path, **keys):
    """What the reader alone finds."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return pacore.create(reader)(path, pacore.Metadata(**keys))


def whole(found):
    return np.asarray(found.values[(slice(None),) * len(found.values.shape)])


def cube(image):
    """The first frame as `[z, x, wavelength]`."""
    return image.values[0].transpose(1, 2, 0)


def counting(*shape, dtype=np.uint16):
    """An array in which neighbours differ along every axis."""
    return (np.arange(np.prod(shape)) % 251).reshape(shape).astype(dtype)


def cut(path, keep=0.7):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * keep)])
    return path


def refused(path, pattern, **keys):
    """Reading must fail with one message that starts with the file's name."""
    with pytest.raises(pacore.InputError, match=pattern) as caught:
        read(path, **keys)
    assert str(caught.value).startswith(str(path))


def open_files(folder):
    return [
        file.path for file in psutil.Process().open_files() if folder in Path(file.path).parents
    ]


def expected(real_data):
    return json.loads((real_data / "hyperspectral" / "expected.json").read_text())


def assert_stored_values(image, facts):
    values = cube(image)
    assert (list(values.shape), values.dtype.name) == (facts["shape"], facts["dtype"])
    digest = hashlib.sha256(np.ascontiguousarray(values.real, "<f8").data).hexdigest()
    assert digest == facts["sha256_float64_le_row_col_band"]


def save_v73(path, variables, **options):
    """As MATLAB's `save -v7.3`: HDF5 behind a text header, with the axes reversed."""

    def refer(group, name, members):
        held, references = group.file.require_group("#refs#"), []
        for member in members.ravel("F"):
            add(held, {(key := str(len(held))): member})
            references.append(held[key].ref)
        return group.create_dataset(name, data=[references], dtype=h5py.ref_dtype)

    def add(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                add(group.create_group(name), value)
                group[name].attrs["MATLAB_class"] = np.bytes_("struct")
                continue
            if isinstance(value, np.ndarray) and value.dtype.names:
                group.create_group(name).attrs["MATLAB_class"] = np.bytes_("struct")
                for key in value.dtype.names:
                    refer(group[name], key, value[key])
                continue
            if isinstance(value, np.ndarray) and value.dtype == object:
                refer(group, name, value).attrs["MATLAB_class"] = np.bytes_("cell")
                continue
            if isinstance(value, str):
                stored, kind = np.array([[ord(letter)] for letter in value], np.uint16), "char"
            else:
                value = np.atleast_2d(value)
                part = value.real.dtype
                stored, kind = value.T, _MATLAB_CLASSES.get(part.name, part.name)
                if value.dtype.kind == "c":
                    stored = np.ascontiguousarray(stored).view([("real", part), ("imag", part)])
                elif value.dtype == bool:
                    stored = stored.astype(np.uint8)
            dataset = group.create_dataset(name, data=stored, **options)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(path, "w", userblock_size=512) as file:
        add(file, variables)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def delay_and_sum(data, x_mm, z_mm, wavelength=0):
    """The analytic image `[z, x]` of the first frame, in plain NumPy."""
    from scipy.signal import hilbert

    traces = data.values[0, wavelength].astype(float)
    traces = hilbert(traces - traces.mean(axis=1, keepdims=True))
    image = 0
    for trace, (x, y, z) in zip(traces, data.element_positions_mm, strict=True):
        distance_mm = np.sqrt((x_mm - x) ** 2 + y**2 + (z_mm[:, None] - z) ** 2)
        sample = distance_mm / 1e3 / data.sound_speed_m_s * data.sampling_rate_hz
        image = image + np.interp(sample, np.arange(len(trace)), trace, right=0)
    return image


def peak_mm(data, x_mm, z_mm):
    image = np.abs(delay_and_sum(data, x_mm, z_mm))
    row, column = np.unravel_index(image.argmax(), image.shape)
    return x_mm[column], z_mm[row]
