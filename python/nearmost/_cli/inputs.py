"""Opens the files that a command is given: rows or an index, queries, and their ids."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import nearmost as nm
from nearmost._cli import stored_ids
from nearmost._readers.dataset import NO_IDS, TABLE_OPTIONS, Choice, Dataset, Values, ids_of
from nearmost._readers.formats import is_text, read_file
from nearmost._readers.records import lines_of

Index = nm.ExactIndex | nm.GraphIndex


def locate(argument: Path) -> tuple[Path, str | None]:
    """The file and the array of FILE:ARRAY. A file that has the whole name comes first."""
    text = str(argument)
    for place in [] if argument.exists() else range(len(text) - 2, 0, -1):
        if text[place] == ":" and Path(text[:place]).is_file():
            return Path(text[:place]), text[place + 1 :]
    return argument, None


def read(argument: Path, choice: Choice) -> Dataset:
    path, array = locate(argument)
    return read_file(path, replace(choice, array=array))


def read_rows(argument: Path, choice: Choice, ids: Path | None = None) -> Dataset:
    data = read(argument, choice)
    if data.vectors.ndim != 2:
        raise ValueError(f"{argument} has shape {data.vectors.shape}; pass [rows, width]")
    if ids is None:
        return data
    labels = read_ids(ids, len(data.vectors))
    summary = f"{data.summary.replace('; ids are row numbers', '')}; the ids are those of {ids}"
    return replace(data, ids=labels, summary=summary)


def read_only_rows(argument: Path, choice: Choice, ids: Path | None = None) -> Dataset:
    """For a command with no other table that the options could be meant for."""
    data = read_rows(argument, choice, ids)
    choice.refuse_unused(data, argument)
    return data


def read_ids(argument: Path, count: int) -> Values:
    path, _ = locate(argument)
    if is_text(path):
        try:
            with lines_of(path) as lines:
                ids = ids_of([line.strip() for line in lines if line.strip()], are_typed=False)
        except nm.FormatError as error:
            raise nm.FormatError(f"{path} cannot be read: {error}") from None
    else:
        values = read(argument, Choice("ids", id_column=NO_IDS, prefix="--")).vectors
        if values.ndim != 1 or values.dtype.kind not in "iuUSO":
            raise ValueError(
                f"{argument} holds {values.dtype.name} of shape {values.shape}; "
                "pass an integer or a text for each row"
            )
        ids = ids_of(values)
    if len(ids) != count:
        raise ValueError(f"{argument} has {len(ids):,} ids for {count:,} rows; give each row one")
    return ids


def read_queries(argument: Path, own: Choice, shared: Choice, data: Dataset | None) -> Dataset:
    """The data's options hold for the queries too, where they fit and `own` has no other."""
    given = {name: getattr(shared, name) for name in TABLE_OPTIONS if getattr(own, name) is None}
    unused = shared.unused_by(data)
    choice = replace(own, **given, borrowed=frozenset(given) - set(unused))
    queries = read(argument, choice)
    (replace(choice, prefix="--") if unused else choice).refuse_unused(queries, argument)
    vectors = np.atleast_2d(queries.vectors)
    names, wanted = queries.columns, data.columns if data else ()
    if names != wanted and sorted(names) == sorted(set(wanted)) and len(names) == vectors.shape[1]:
        vectors = vectors[:, [names.index(name) for name in wanted]]
        queries = replace(queries, summary=f"{queries.summary}; put in the data's order")
    return replace(queries, vectors=vectors)


def open_index(
    path: Path, metric: str | None, p: float | None, device: str | None, ids: Path | None
) -> tuple[Index, Values | None]:
    """The index, and what each of its own ids stands for, if they stand for others."""
    if p is not None:
        raise ValueError(f"{path} is an index, which has its own p; leave out -p")
    index = nm.load(path, metric=metric, device=device)
    if ids is None:
        return index, stored_ids.load(path)
    if index.ids.max(initial=-1) != len(index) - 1:
        raise ValueError(f"{path} is an index with ids of its own; leave out --ids")
    return index, read_ids(ids, len(index))


def formula_for(
    metric: str | None, p: float | None, *files: Dataset | None
) -> tuple[str, float | None]:
    """The metric that was asked for or that a file names, by the library's own name for it."""
    if metric is None and (file := next((each for each in files if each and each.metric), None)):
        metric, p = file.metric, file.p if p is None else p
    empty = np.empty((0, 1), np.uint8)
    name = nm.ExactIndex(empty, metric=metric or "euclidean", p=p, device="cpu").metric
    return name, p if name == "minkowski" else None
