"""Maps the formats that are a short header and then the rows."""

import math
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np

from nearmost._core import FormatError
from nearmost._readers.dataset import Choice, Dataset, Values
from nearmost._readers.members import Member, choose_member

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# Bounds the memory that checking each row's length takes.
_ROWS_AT_A_TIME = 1 << 20


def mapped(file: Path, dtype: Any, shape: tuple[int, ...], offset: int) -> Values:
    dtype, count = np.dtype(dtype), math.prod(shape)
    needed, size = offset + count * dtype.itemsize, file.stat().st_size
    if min(shape, default=0) < 0 or needed > size:
        raise _wrong_size(shape, needed, size)
    return np.memmap(file, dtype, "r", offset, shape) if count else np.empty(shape, dtype)


def npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran order, and the type."""
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def mapped_npy(file: Path, offset: int, size: int) -> Values:
    """The .npy file that is those bytes of `file`."""
    with file.open("rb") as stream:
        stream.seek(offset)
        shape, is_fortran, dtype = npy_header(stream)
        start = stream.tell()
    if dtype.hasobject:
        raise FormatError("it holds pickled objects; save an array of numbers or of str")
    # Bytes to spare are further arrays, saved to one open file, which must not go unnoticed.
    if (needed := start - offset + math.prod(shape) * dtype.itemsize) != size:
        raise _wrong_size(shape, needed, size)
    if is_fortran:
        return mapped(file, dtype, shape[::-1], start).T
    return mapped(file, dtype, shape, start)


def read_npy(file: Path, choice: Choice) -> Dataset:
    return _single(mapped_npy(file, 0, file.stat().st_size), choice)


def read_idx(file: Path, choice: Choice) -> Dataset:
    """IDX holds items, such as images, along its first axis. Each becomes one row."""
    code, axes = _header(file, ">2x2B", "IDX header")
    shape = _header(file, f">4x{axes}I", "IDX header")
    values = _rest(file, _IDX_TYPES[code], shape, 4 + 4 * axes)
    return _single(values.reshape(shape[0], math.prod(shape[1:])) if axes > 1 else values, choice)


def read_vecs(dtype: str, file: Path, choice: Choice) -> Dataset:
    """Each row is its length and then its values."""
    (width,) = _header(file, "<i", "first row")
    if width < 1:
        raise FormatError(f"row 0 has a length of {width}")
    row_bytes = 4 + width * np.dtype(dtype).itemsize
    count, spare = divmod(file.stat().st_size, row_bytes)
    rows = mapped(file, "u1", (count, row_bytes), 0)
    for start in range(0, count, _ROWS_AT_A_TIME):
        widths = rows[start : start + _ROWS_AT_A_TIME, :4].view("<i4")[:, 0]
        if (odd := np.flatnonzero(widths != width)).size:
            raise FormatError(
                f"row {start + odd[0]} has a length of {widths[odd[0]]}, and row 0 of {width}; the "
                f"rows differ, or the values are not {np.dtype(dtype).name} as the name says"
            )
    if spare:
        raise FormatError(
            f"row {count} has {spare} of the {row_bytes} bytes that {width} values need; "
            "the file is cut short, or its rows differ in length"
        )
    return _single(rows[:, 4:].view(dtype), choice)


def read_bin(dtype: str, file: Path, choice: Choice) -> Dataset:
    """Rows, width and the values. In ground truth, as many distances may follow the ids."""
    shape = _header(file, "<2I", "header")
    half = 4 * math.prod(shape)
    may_be_truth = dtype == "<i4" or choice.role == "truth"
    if not (may_be_truth and half and file.stat().st_size == 8 + 2 * half):
        return _single(_rest(file, dtype, shape, 8), choice)
    members = {
        "ids": Member(shape, lambda: mapped(file, "<i4", shape, 8)),
        "distances": Member(shape, lambda: mapped(file, "<f4", shape, 8 + half)),
    }
    return choose_member(members, Choice("truth", choice.array))


def _single(values: Values, choice: Choice) -> Dataset:
    choice.refuse_array()
    return Dataset(values)


def _header(file: Path, layout: str, name: str) -> tuple[int, ...]:
    with file.open("rb") as stream:
        content = stream.read(size := struct.calcsize(layout))
    if len(content) < size:
        raise FormatError(f"it ends within its {name}")
    return struct.unpack(layout, content)


def _rest(file: Path, dtype: str, shape: tuple[int, ...], offset: int) -> Values:
    """Values that must end where the file does."""
    values, size = mapped(file, dtype, shape, offset), file.stat().st_size
    if offset + values.nbytes != size:
        raise _wrong_size(shape, offset + values.nbytes, size)
    return values


def _wrong_size(shape: tuple[int, ...], needed: int, size: int) -> FormatError:
    cause = "it is cut short" if size < needed else "it holds more, or values of another type"
    return FormatError(f"its shape {shape} needs {needed} bytes, and it has {size}; {cause}")
