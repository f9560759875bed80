"""Reads vectors from files. A file is known by its first bytes, whatever its name."""

import gzip
import io
import math
import re
import struct
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

_GZIP_MAGIC = b"\x1f\x8b"
_NPY_MAGIC = b"\x93NUMPY"
# NumPy lets its header parser's own errors through.
_DAMAGE = (
    ValueError,
    EOFError,
    OverflowError,
    SyntaxError,
    TokenError,
    zlib.error,
    gzip.BadGzipFile,
)
# nearmost's, hnswlib's and FAISS's.
_INDEX_START = re.compile(rb"NEARMOST|\0{8}|I[0-9A-Za-z]{3}.{0,3}\0", re.DOTALL)
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _INDEX_START.match(file.read(8)) is not None


def read_vectors(path: Path) -> np.ndarray[Any, Any]:
    """Reads a .npy or IDX file, either of which may be gzipped. A plain .npy file is mapped."""
    try:
        with path.open("rb") as file:
            start = file.read(len(_NPY_MAGIC))
            if start == _NPY_MAGIC and path.is_file():
                return np.asarray(np.load(path, mmap_mode="r"))
            content = start + file.read()
        if content.startswith(_GZIP_MAGIC):
            content = gzip.decompress(content)
        if content.startswith(_NPY_MAGIC):
            return np.asarray(np.load(io.BytesIO(content)))
        return _parse_idx(content)
    except _DAMAGE as error:
        raise ValueError(f"{path} cannot be read: {error}") from None


def _parse_idx(content: bytes) -> np.ndarray[Any, Any]:
    """IDX holds items, such as images, along its first axis. Each becomes one row."""
    if not content:
        raise ValueError("it is empty")
    if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in _IDX_TYPES or not content[3]:
        raise ValueError(
            "it is neither a .npy nor an IDX file, nor an index; save the vectors with numpy.save"
        )
    dtype, axes = np.dtype(_IDX_TYPES[content[2]]), content[3]
    start = 4 + 4 * axes
    if len(content) < start:
        raise ValueError("it ends within its IDX header")
    shape = struct.unpack_from(f">{axes}I", content, 4)
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise ValueError(f"its IDX shape {shape} needs {expected} bytes, and it has {len(content)}")
    values = np.frombuffer(content, dtype, offset=start)
    return values.reshape(shape[0], math.prod(shape[1:])) if axes > 1 else values
