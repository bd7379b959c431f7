"""Arrays whose bytes are one compressed stream, which runs to the end of its file."""

import gzip
import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from pacore import Array, InputError
from pacore_plugins.readers import storage

_NO_END = "is cut off: its compressed stream has no end. Copy it again."


def gzipped(
    path: Path, shape: storage.Shape, dtype: np.dtype[Any], *, start: int = 0, skip: int = 0
) -> storage.Stored:
    """The stream lies at `start` in the file, and the values at `skip` in the stream."""
    needed = skip + math.prod(shape) * dtype.itemsize

    def decode() -> Array:
        with storage.parsed_by("gzip"), path.open("rb") as file:
            file.seek(start)
            try:
                with gzip.open(file) as stream:
                    content = stream.read(needed)
                    stream.read(1)  # Reaching the end makes gzip compare its checksum.
            except EOFError:
                raise InputError(_NO_END) from None
        return _array(content, shape, dtype, skip)

    storage.require_values(shape)
    storage.require_room((needed,), np.uint8)
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        ends_well = int.from_bytes(file.read(), "little") == needed % 2**32
    # A whole stream ends with its length. If this one does not, find out now what is wrong.
    return storage.decoded(shape, dtype, decode) if ends_well else decode()


def deflated(path: Path, shape: storage.Shape, dtype: np.dtype[Any], start: int) -> storage.Stored:
    """A zlib stream at `start`."""

    def decode() -> Array:
        with path.open("rb") as file:
            file.seek(start)
            stream = zlib.decompressobj(32 + zlib.MAX_WBITS)
            content = stream.decompress(file.read(), math.prod(shape) * dtype.itemsize + 1)
        values = _array(content, shape, dtype, 0)
        if not stream.eof:
            raise InputError("its compressed values do not end with its array. Export it again.")
        return values

    storage.require_values(shape)
    return storage.decoded(shape, dtype, decode)


def _array(content: bytes, shape: storage.Shape, dtype: np.dtype[Any], skip: int) -> Array:
    needed = skip + math.prod(shape) * dtype.itemsize
    storage.require_length(len(content), needed, f"its {storage.describe(shape)} array")
    return np.frombuffer(content, dtype, math.prod(shape), skip).reshape(shape)
