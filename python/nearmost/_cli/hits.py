"""What a search found, and the files that it can be written as."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import typer

from nearmost._cli.inputs import Index
from nearmost._cli.writers import TABLE_ENDINGS, write_npz, write_table
from nearmost._extras import require
from nearmost._readers.dataset import Dataset, Values

INT32_ENDINGS = (".ivecs", ".ibin")
TRUTH_ENDINGS = (*INT32_ENDINGS, ".hdf5", ".h5")
HIT_ENDINGS = (*TABLE_ENDINGS, ".npz", *TRUTH_ENDINGS)
_PREVIEW_QUERIES = 5
_PREVIEW_HITS = 5


@dataclass(frozen=True)
class Searched:
    """What is searched. A key is what a search of it returns: a row's number, or an index's id."""

    rows: Values | Index
    ids: Values | None
    """By key, unless the keys are the ids."""
    metric: str
    p: float | None = None

    @property
    def keys(self) -> Values:
        return np.arange(len(self.rows)) if isinstance(self.rows, np.ndarray) else self.rows.ids

    @property
    def width(self) -> int:
        return int(self.rows.shape[1]) if isinstance(self.rows, np.ndarray) else self.rows.width

    @property
    def has_text_ids(self) -> bool:
        return self.ids is not None and self.ids.dtype == object

    def all_rows(self, keys: Values) -> Values:
        """An array as it is, or a copy of an index's rows in the order of these keys."""
        return self.rows if isinstance(self.rows, np.ndarray) else np.asarray(self.rows.get(keys))

    def ids_for(self, keys: Values) -> Values:
        """An unfilled place holds -1, or among text None."""
        if self.ids is None:
            return keys
        return np.append(self.ids, np.array(None if self.has_text_ids else -1))[keys]

    def numbers_for(self, keys: Values) -> Values:
        """For formats that hold only integers."""
        return keys if self.has_text_ids else self.ids_for(keys)


@dataclass(frozen=True)
class Hits:
    searched: Searched
    queries: Dataset | None
    """None if each row was searched among the others."""
    distances: Values
    keys: Values
    offsets: Values | None = None
    """Where each query's hits start, if they are those within a radius. The arrays are flat."""

    @property
    def query_ids(self) -> Values | None:
        return self.queries.ids if self.queries else self.searched.ids_for(self.searched.keys)

    def query_rows(self) -> Values:
        return self.queries.vectors if self.queries else self.searched.all_rows(self.searched.keys)

    @property
    def starts(self) -> Values:
        """Of each query's hits in the flattened arrays, and their end."""
        if self.offsets is not None:
            return self.offsets
        return np.arange(len(self.keys) + 1) * int(self.keys.shape[1])


def check_ids_fit(searched: Searched, output: Path) -> None:
    if output.suffix.lower() in INT32_ENDINGS:
        largest = searched.numbers_for(searched.keys).max(initial=0)
        if largest > np.iinfo(np.int32).max:
            raise ValueError(
                f"the id {largest} does not fit the int32 of {output}; write .npz or .hdf5"
            )


def write_hits(hits: Hits, file: Path | None) -> None:
    ending = file.suffix.lower() if file else ".csv"
    if file is None or ending in TABLE_ENDINGS:
        write_table(_table_of(hits), file)
    elif ending == ".npz":
        ids = hits.searched.ids_for(hits.keys)
        arrays = {"ids": ids, "distances": hits.distances, "offsets": hits.offsets}
        write_npz(arrays | {"queries": hits.query_ids}, file)
    elif ending in INT32_ENDINGS:
        _write_int32(hits, file)
    else:
        _write_hdf5(hits, file)


def preview(hits: Hits) -> None:
    starts = hits.starts
    typer.echo("query  nearest first: id (distance)")
    for query, start, end in zip(
        _query_labels(hits)[:_PREVIEW_QUERIES], starts, starts[1:], strict=False
    ):
        shown = slice(start, min(end, start + _PREVIEW_HITS))
        pairs = zip(
            hits.searched.ids_for(hits.keys.flat[shown]), hits.distances.flat[shown], strict=True
        )
        cells = (f"{_shown(id)} ({distance:.5g})" for id, distance in pairs if id not in (-1, None))
        typer.echo(f"{_shown(query):>5}  {'  '.join(cells)}")
    if len(starts) > _PREVIEW_QUERIES + 1 or (np.diff(starts) > _PREVIEW_HITS).any():
        typer.echo("  ...  Add -o hits.csv to keep them all.")


def _shown(id: object) -> str:
    """A terminal would obey the control characters in an id."""
    return text if (text := str(id)).isprintable() else repr(text)


def _query_labels(hits: Hits) -> Values:
    return np.arange(len(hits.starts) - 1) if (ids := hits.query_ids) is None else ids


def _table_of(hits: Hits) -> dict[str, Values]:
    counts = np.diff(hits.starts)
    return {
        "query": np.repeat(_query_labels(hits), counts),
        "rank": np.arange(1, hits.keys.size + 1) - np.repeat(hits.starts[:-1], counts),
        "id": hits.searched.ids_for(hits.keys).ravel(),
        "distance": hits.distances.ravel(),
    }


def _write_int32(hits: Hits, file: Path) -> None:
    ids = hits.searched.numbers_for(hits.keys).astype("<i4")
    with file.open("wb") as stream:
        if file.suffix.lower() == ".ivecs":
            stream.write(np.insert(ids, 0, ids.shape[1], axis=1).data)
        else:
            stream.write(struct.pack("<2I", *ids.shape))
            stream.writelines([ids.data, hits.distances.astype("<f4").data])


def _write_hdf5(hits: Hits, file: Path) -> None:
    """A whole data set of ann-benchmarks', whose neighbours are rows of "train"."""
    h5py, searched = require("h5py"), hits.searched
    keys = np.sort(searched.keys)
    train, ids = searched.all_rows(keys), searched.ids_for(keys)
    arrays = {
        "train": train,
        "test": hits.query_rows(),
        "neighbors": np.where(hits.keys < 0, -1, np.searchsorted(keys, hits.keys)),
        # Their hamming is a share of the positions.
        "distances": hits.distances / (train.shape[1] if searched.metric == "hamming" else 1),
        "train_ids": None if np.array_equal(ids, np.arange(len(ids))) else ids,
        "test_ids": hits.query_ids,
    }
    # Through a Python file, a full disk is an OSError and nothing worse.
    with file.open("w+b") as stream, h5py.File(stream, "w") as saved:
        metric = "angular" if searched.metric == "cosine" else searched.metric
        saved.attrs.update(type="dense", distance=metric, dimension=train.shape[1])
        if searched.p is not None:
            saved.attrs["p"] = searched.p
        for name, values in arrays.items():
            if values is not None:
                stored = {"object": h5py.string_dtype(), "bfloat16": "f4"}.get(values.dtype.name)
                saved[name] = values if stored is None else values.astype(stored)
