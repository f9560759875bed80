"""Opens the formats that hold several named arrays, and maps those that are stored plainly."""

import json
import struct
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nearmost._core import FormatError
from nearmost._extras import require
from nearmost._readers.dataset import Choice, Dataset, Values, quoted
from nearmost._readers.flat import mapped, mapped_npy, npy_header
from nearmost._readers.members import Member, choose_member

# A member's own header, as far as the lengths of the two fields between it and the content.
_ZIP_HEADER = struct.Struct("<26x2H")
_TENSOR_TYPES = {"BOOL": "?"} | {
    f"{kind.upper()}{bits}": f"<{kind}{bits // 8}"
    for kind, widths in (("f", (16, 32, 64)), ("i", (8, 16, 32, 64)), ("u", (8, 16, 32, 64)))
    for bits in widths
}


def read_npz(file: Path, choice: Choice) -> Dataset:
    with zipfile.ZipFile(file) as archive:

        def load(entry: zipfile.ZipInfo) -> Values:
            if entry.compress_type != zipfile.ZIP_STORED:
                with archive.open(entry) as stream:
                    return np.lib.format.read_array(stream)
            with file.open("rb") as raw:
                raw.seek(entry.header_offset)
                skipped = sum(_ZIP_HEADER.unpack(raw.read(_ZIP_HEADER.size)))
                return mapped_npy(file, raw.tell() + skipped, entry.file_size)

        members = {}
        for entry in archive.infolist():
            if entry.header_offset < 0:
                raise FormatError("its zip directory is damaged")
            if entry.filename.endswith(".npy"):
                with archive.open(entry) as stream:
                    shape = npy_header(stream)[0]
                members[entry.filename.removesuffix(".npy")] = Member(shape, partial(load, entry))
        if not members:
            raise FormatError("it is a zip file with no .npy arrays; save a spreadsheet as CSV")
        if {"indptr", "indices", "format"} <= members.keys():
            raise FormatError("it is a sparse matrix of SciPy's; save its toarray()")
        return choose_member(members, choice)


def read_safetensors(file: Path, choice: Choice) -> Dataset:
    safetensors = require("safetensors")
    try:
        # The library checks the header against the file, but gives NumPy only copies of tensors.
        with safetensors.safe_open(file, "numpy") as opened:
            names = opened.keys()
    except safetensors.SafetensorError as error:
        raise FormatError(str(error)) from None
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()

    def load(name: str) -> Values:
        tensor = header[name]
        code = tensor["dtype"]
        dtype = require("ml_dtypes").bfloat16 if code == "BF16" else _TENSOR_TYPES.get(code)
        if dtype is None:
            raise FormatError(f"{quoted(name)} holds {code}; save it as float16 or float32")
        return mapped(file, dtype, tuple(tensor["shape"]), start + tensor["data_offsets"][0])

    members = {name: Member(tuple(header[name]["shape"]), partial(load, name)) for name in names}
    return choose_member(members, choice)


def read_hdf5(file: Path, choice: Choice) -> Dataset:
    h5py = require("h5py")
    members = {}

    def load(array: Any) -> Values:
        is_plain = (
            array.dtype.kind in "fiub"
            and array.id.get_type() == h5py.h5t.py_create(array.dtype, logical=True)
            and array.id.get_storage_size() == array.nbytes
        )
        # Only what is stored in one piece, in this file, has an offset.
        if is_plain and (offset := array.id.get_offset()) is not None:
            return mapped(file, array.dtype, array.shape, offset)
        return np.asarray(array[()])

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            members[name] = Member(item.shape, partial(load, item))

    try:
        with h5py.File(file, "r") as opened:
            if _attribute(opened, "type") == "sparse":
                raise FormatError("it is one of ann-benchmarks' sparse sets; pass a dense one")
            opened.visititems(visit)
            dataset = choose_member(members, choice)
            metric, p = _attribute(opened, "distance"), _attribute(opened, "p")
    except (OSError, KeyError, RuntimeError) as error:
        raise FormatError(str(error)) from None
    if metric == "angular":  # which is 1 - cos there too
        metric = "cosine"
    return replace(dataset, metric=metric, p=float(p) if p and metric == "minkowski" else None)


def _attribute(opened: Any, name: str) -> str | None:
    value = opened.attrs.get(name)
    return None if value is None else value.decode() if isinstance(value, bytes) else str(value)
