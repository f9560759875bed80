"""Tells a file's format, and hands the file to that format's reader."""

import gzip
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

from nearmost._core import FormatError
from nearmost._readers import bundles, flat
from nearmost._readers.dataset import Choice, ChoiceError, Dataset
from nearmost._readers.delimited import read_delimited
from nearmost._readers.json_lines import read_json_lines
from nearmost._readers.parquet import read_parquet

Reader = Callable[[Path, Choice], Dataset]

_START_BYTES = 512
_GZIP_START = b"\x1f\x8b"
# nearmost's, hnswlib's and FAISS's.
_INDEX_START = re.compile(rb"NEARMOST|\0{8}|I[0-9A-Za-z]{3}.{0,3}\0", re.DOTALL)
# NumPy lets its header parser's own errors through.
_DAMAGE = (
    ValueError,
    EOFError,
    OverflowError,
    SyntaxError,
    TokenError,
    zlib.error,
    gzip.BadGzipFile,
    BadZipFile,
    RuntimeError,  # a zip file's member is encrypted, or compressed in an unknown way
)

# These start with a count, which can look like any other format's mark.
_UNMARKED: dict[str, Reader] = {
    ".fvecs": partial(flat.read_vecs, "<f4"),
    ".ivecs": partial(flat.read_vecs, "<i4"),
    ".bvecs": partial(flat.read_vecs, "u1"),
    ".fbin": partial(flat.read_bin, "<f4"),
    ".f16bin": partial(flat.read_bin, "<f2"),
    ".ibin": partial(flat.read_bin, "<i4"),
    ".u8bin": partial(flat.read_bin, "u1"),
    ".i8bin": partial(flat.read_bin, "i1"),
    ".safetensors": bundles.read_safetensors,
}
_MARKED: dict[bytes, Reader] = {
    rb"\x93NUMPY": flat.read_npy,
    rb"PK(\x03\x04|\x05\x06)": bundles.read_npz,
    rb"\x89HDF": bundles.read_hdf5,
    rb"PAR1\x15": read_parquet,
    rb"\0\0[\x08\x09\x0b-\x0e][^\0]": flat.read_idx,
    rb'.{4}\0{4}\{"': bundles.read_safetensors,
}
_NAMED: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    **dict.fromkeys((".hdf5", ".h5"), bundles.read_hdf5),
    ".npy": flat.read_npy,
    ".npz": bundles.read_npz,
    ".parquet": read_parquet,
}


def is_index(path: Path) -> bool:
    return path.is_file() and _starts_index(_start_of(path), path.suffix.lower())


def is_text(path: Path) -> bool:
    """A pipe cannot be looked into, and is taken to be."""
    if path.suffix.lower() in (".txt", ".csv", ".tsv") or path.is_fifo():
        return True
    return path.is_file() and b"\0" not in _start_of(path)


def read_file(path: Path, choice: Choice) -> Dataset:
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        with _plain_file(path) as file:
            reader = _reader_for(_start_of(file), ending, choice)
            dataset = reader(file, choice)
    except ChoiceError as error:
        raise ValueError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise FormatError(f"{path} cannot be read: {error}") from None
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    shape = " x ".join(f"{length:,}" for length in dataset.vectors.shape)
    summary = f"{path}: {shape} {dataset.vectors.dtype.name} {dataset.summary}"
    return replace(dataset, summary=summary.rstrip())


def _reader_for(start: bytes, ending: str, choice: Choice) -> Reader:
    if not start:
        raise FormatError("it is empty")
    if start.startswith(b"version https://git-lfs"):
        raise FormatError("it is a Git LFS pointer; fetch the file with git lfs pull")
    if ending in _UNMARKED:
        return _UNMARKED[ending]
    for mark, reader in _MARKED.items():
        if re.match(mark, start, re.DOTALL):
            return reader
    if _starts_index(start, ending):
        raise FormatError("it is an index, not vectors; nearmost.load opens it")
    if ending in _NAMED:
        return _NAMED[ending]
    if b"\0" not in start:
        is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start)
        return read_json_lines if is_json else read_delimited
    if choice.role == "truth":  # big-ann-benchmarks names these freely
        return _UNMARKED[".ibin"]
    raise FormatError(
        "it is not .npy, .npz, HDF5, safetensors, IDX, Parquet or UTF-8 text, and its name does "
        f"not end in any of {', '.join(_UNMARKED)}"
    )


def _starts_index(start: bytes, ending: str) -> bool:
    """hnswlib's starts with zeros, as may HDF5 that has a user block."""
    is_other = ending in _UNMARKED or _NAMED.get(ending) is bundles.read_hdf5
    return not is_other and _INDEX_START.match(start) is not None


@contextmanager
def _plain_file(path: Path) -> Iterator[Path]:
    """The content in a file that can be mapped: a temporary one, for a pipe or a gzipped file."""
    with ExitStack() as stack:

        def spill(opened: Any) -> Path:
            copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="nearmost-"))
            with opened:
                shutil.copyfileobj(opened, copy)
            copy.flush()
            return Path(copy.name)

        file = path if path.is_file() else spill(path.open("rb"))
        if path.suffix.lower() not in _UNMARKED and _start_of(file).startswith(_GZIP_START):
            file = spill(gzip.GzipFile(file))
        yield file


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)
