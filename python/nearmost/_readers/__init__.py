"""Reads vectors from the files that people have."""

import os
from collections.abc import Sequence
from pathlib import Path

from nearmost._arguments import flag, path_like, text
from nearmost._readers.dataset import Choice, Dataset, Values
from nearmost._readers.formats import read_file


def read(
    path: str | os.PathLike[str],
    array: str | None = None,
    *,
    columns: str | Sequence[str | int] | None = None,
    id_column: str | int | None = None,
    header: bool | None = None,
) -> Values:
    """The vectors in a file, as a NumPy array. A binary file is mapped, read-only.

    It reads .npy, .npz, .fvecs, .bvecs, .ivecs, .fbin, .f16bin, .u8bin, .i8bin, .ibin, HDF5,
    safetensors, IDX, Parquet, JSON Lines, CSV and TSV, plain or gzipped. `read_dataset` also gives
    the ids, and says which columns were used.

    Args:
        array: Which array, of a file that holds several. By default "train", or the only matrix.
        columns: Those of a table that make the vector: names, or places from 0, or a string such
            as "x,y", "first..last" or "emb_*". By default its list column, or else its columns of
            numbers, but for ids and labels.
        id_column: The column or array of ids, or "none".
        header: Whether a CSV or TSV file starts with names. By default its rows tell.
    """
    return read_dataset(path, array, columns=columns, id_column=id_column, header=header).vectors


def read_dataset(
    path: str | os.PathLike[str],
    array: str | None = None,
    *,
    columns: str | Sequence[str | int] | None = None,
    id_column: str | int | None = None,
    header: bool | None = None,
) -> Dataset:
    """As `read`, with the rows' ids, the file's metric and a summary of what was used."""
    choice = Choice(
        array=None if array is None else text("array", array),
        columns=columns,
        id_column=id_column,
        header=None if header is None else flag("header", header),
    )
    dataset = read_file(Path(os.fsdecode(path_like(path))), choice)
    choice.refuse_unused(dataset, path)
    return dataset
