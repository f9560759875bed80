"""Dask arrays as chunks of whole rows, and back."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from nearmost._arguments import given
from nearmost._arrays import asarray
from nearmost.dask._tasks import Task


class Chunks(NamedTuple):
    """Only an array with no rows has an empty one."""

    tasks: list[Task]
    lengths: tuple[int, ...]
    array: Any

    @property
    def firsts(self) -> list[int]:
        return [0, *accumulate(self.lengths[:-1])]

    def alike(self, name: str, values: Any, axes: int) -> list[Task]:
        """Another argument with one entry for each row, cut in the same places."""
        if values is None:
            return [None] * len(self.tasks)
        array = _as_dask(values)
        if array.ndim == 0 and axes == 1:
            array = da.broadcast_to(array, (len(self.array),))
        if array.ndim != axes or len(array) != len(self.array):
            wanted = f"({len(self.array)},{' m' * (axes - 1)})"
            raise ValueError(f"{name} has shape {array.shape}; pass {wanted}")
        return _cut(array, self.lengths)


def chunks_of(name: str, rows: Any) -> Chunks:
    array = _as_dask(given(name, rows))
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(
            f"{name} has shape {array.shape}; pass [rows, width], with a width of at least 1"
        )
    lengths = tuple(length for length in array.chunks[0] if length > 0) or (0,)
    return Chunks(_cut(array, lengths), lengths, array)


def is_dask(array: Any) -> bool:
    return isinstance(array, da.Array)


def stacked(tasks: Sequence[Task], lengths: Sequence[int], shape: Sequence[int], dtype: Any) -> Any:
    """`shape` is that of a row."""
    parts = zip(tasks, lengths, strict=True)
    return da.concatenate([da.from_delayed(it, (length, *shape), dtype) for it, length in parts])


def on_host(array: Any) -> np.ndarray[Any, Any]:
    is_there = isinstance(array, np.ndarray | list | tuple | int) or is_dask(array)
    return np.asarray(array) if is_there else asarray(array, device="cpu").numpy()


@contextmanager
def rows_from(**firsts: int) -> Iterator[None]:
    """An error then names a row of these arguments by its number in the whole, not in the chunk."""

    def renumber(found: re.Match[str]) -> str:
        return f"row {int(found[1]) + firsts.get(found[2], 0)} of {found[2]}"

    try:
        yield
    except ValueError as error:
        raise ValueError(re.sub(r"^row (\d+) of (\w+)", renumber, str(error))) from None


def _as_dask(values: Any) -> Any:
    if not is_dask(values):
        array = on_host(values)
        return da.from_array(array, ("auto", *array.shape[1:])[: array.ndim], name=False)
    return values.copy().compute_chunk_sizes() if np.isnan(values.size) else values


def _cut(array: Any, lengths: tuple[int, ...]) -> list[Task]:
    # Unoptimised, tasks refer to the chunks that the caller has persisted.
    whole_rows = array.rechunk((lengths, *array.shape[1:]))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel()[: len(lengths)])
