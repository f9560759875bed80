"""The tasks that make, change and read one shard of an index, on the worker that has it.

A task must leave its arguments as they are, or a lost shard would be made differently.
"""

from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

import nearmost as nm
from nearmost._index import Index
from nearmost.dask._chunks import rows_from
from nearmost.dask._search import Block


class Facts(NamedTuple):
    rows: int
    least_id: int
    largest_id: int
    width: int
    metric: str
    dtype: str
    has_groups: bool


@sizeof.register(Index)  # type: ignore[untyped-decorator]
def _bytes_of(index: Index) -> int:
    """By this the scheduler knows to send tasks to a shard, and not the shard to them."""
    item_bytes = 2 if index.dtype == "bfloat16" else np.dtype(index.dtype).itemsize
    return max(index.memory_bytes, len(index) * index.width * item_bytes)


def build(make: Any, rows: Any, first: int, ids: Any, groups: Any) -> Any:
    with rows_from(data=first):
        return make(rows, ids, groups=groups)


def empty(make: Any, width: int, dtype: str) -> Any:
    return make(nm.empty((0, width), dtype, device="cpu"))


def load(read: Any, file: Path) -> Any:
    return read(file)


def extend(index: Index, rows: Any, first: int, ids: Any, groups: Any) -> Index:
    longer = copy(index)
    with rows_from(vectors=first):
        longer.add(rows, ids, groups=groups)
    return longer


def without(index: Index, ids: Any) -> Index:
    fewer = copy(index)
    fewer.remove(ids)
    return fewer


def facts_of(index: Index) -> Facts:
    ids = index.ids
    span = (int(ids.min()), int(ids.max())) if len(ids) else (-1, -1)
    return Facts(len(ids), *span, index.width, index.metric, index.dtype, index.groups is not None)


def ids_in(index: Index) -> Any:
    return index.ids


def rows_and_ids(index: Index) -> tuple[Any, Any]:
    return index.get(index.ids), index.ids


def has(index: Index, ids: Any) -> Any:
    if ids.size > 0 and ids.dtype.kind not in "iu":
        raise TypeError(f"ids holds {ids.dtype}; pass integers")
    return np.isin(ids.astype(np.int64), index.ids)


def search(shard: tuple[Any, Any], block: Block, k: int, **effort: Any) -> Any:
    index, allow = shard
    return index.search(block.rows, k, allow=allow, **block.filters, **effort)


def within(shard: tuple[Any, Any], block: Block, radius: float, limit: int | None) -> Any:
    index, allow = shard
    return index.within(block.rows, radius, limit=limit, allow=allow, **block.filters)
