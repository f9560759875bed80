"""Asks every shard for each block of queries, and merges their results in a tree."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

import nearmost as nm
from nearmost._arguments import flag, integer
from nearmost._call import ProgressLike, Stats
from nearmost._device_name import DeviceLike, name_of
from nearmost._results import Kind, RangeResult, SearchResult
from nearmost.dask._chunks import Chunks, chunks_of, is_dask, on_host, rows_from, stacked
from nearmost.dask._tasks import Cluster, Task, shared, task, tree


class Block(NamedTuple):
    """Some of the queries, on the host."""

    rows: np.ndarray[Any, Any]
    first: int
    exclude: np.ndarray[Any, Any] | None
    group: np.ndarray[Any, Any] | None
    own_ids: np.ndarray[Any, Any] | None = None

    @property
    def filters(self) -> dict[str, Any]:
        return {"group": self.group, "exclude": self.exclude}


class Queries(NamedTuple):
    blocks: list[Task]
    lengths: Sequence[int] | None
    """None if they are one block, whose results come back to the caller."""


def knn(
    data: Any,
    queries: Any = None,
    k: int = 10,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    exclude: Any = None,
    include_self: bool = False,
    device: DeviceLike = None,
    client: Any = None,
    progress: ProgressLike = None,
) -> SearchResult:
    """As `nearmost.knn`, with the same answer, for `data` that is a Dask array.

    Args:
        queries: If they are a Dask array, or None, the results are Dask arrays that stay on the
            workers. Otherwise they are NumPy's.
        device: That which each worker uses.
        client: A `distributed.Client`. By default the current one, or else Dask's local scheduler.
    """
    chunks = chunks_of("data", data)
    shards = [task(_numbered, *each) for each in zip(chunks.tasks, chunks.firsts, strict=True)]
    if queries is None:
        own = [task(_with_ids, shard) for shard in shards]
        asked = own_queries(own, chunks.lengths, exclude)
    else:
        asked = given_queries(queries, exclude)
    options: dict[str, Any] = {"metric": metric, "p": p, "device": name_of(device) or None}
    search = partial(_search_chunk, **options)
    first = options if wants_own(queries, include_self) else None
    return search_all(Cluster(client), shards, search, asked, k, first, progress)


def wants_own(queries: Any, include_self: bool) -> bool:
    if flag("include_self", include_self) and queries is not None:
        raise ValueError(
            "include_self is set and queries are given; it applies only when the rows are searched "
            "among themselves, so leave out one or the other"
        )
    return include_self


def given_queries(queries: Any, exclude: Any, group: Any = None) -> Queries:
    if not is_dask(queries) or queries.ndim == 1:
        filters = (None if each is None else on_host(each) for each in (exclude, group))
        return Queries([shared(Block(on_host(queries), 0, *filters))], None)
    chunks = chunks_of("queries", queries)
    return _blocks(chunks, [task(_without_ids, rows) for rows in chunks.tasks], exclude, group)


def own_queries(
    rows_and_ids: list[Task], lengths: Sequence[int], exclude: Any, group: Any = None
) -> Queries:
    chunks = Chunks(rows_and_ids, tuple(lengths), range(sum(lengths)))
    return _blocks(chunks, rows_and_ids, exclude, group)


def search_all(
    cluster: Cluster,
    shards: list[Task],
    search: Callable[[Any, Block, int], SearchResult],
    queries: Queries,
    k: int,
    own_options: dict[str, Any] | None,
    progress: ProgressLike,
) -> SearchResult:
    """With `own_options`, as `knn` takes them, each query is put first among its own results."""
    k = integer("k", k)
    merged = [
        tree(_merge, [task(_search, search, shard, block, k) for shard in shards], k)
        for block in queries.blocks
    ]
    if own_options is not None:
        pairs = zip(merged, queries.blocks, strict=True)
        merged = [task(_put_own_first, result, block, own_options) for result, block in pairs]
    if queries.lengths is None:
        return fetch_result(cluster, SearchResult, merged[0], progress)
    kept = cluster.keep([task(_as_list, result) for result in merged], progress)
    dtypes, stats = zip(*cluster.fetch([task(_describe, parts) for parts in kept]), strict=True)
    arrays = (
        stacked([task(getitem, parts, place) for parts in kept], queries.lengths, [k], dtype)
        for place, dtype in enumerate((dtypes[0], np.int64))
    )
    return SearchResult(tuple(arrays), total_of(stats))


def fetch_result(cluster: Cluster, kind: type[Kind], result: Task, progress: ProgressLike) -> Kind:
    *arrays, stats = cluster.fetch(cluster.keep([task(_as_list, result)], progress))[0]
    return kind(tuple(arrays), Stats(**stats))


def join_ranges(results: list[RangeResult], limit: int | None) -> RangeResult:
    counts = [np.diff(each.offsets) for each in results]
    lines = np.concatenate([np.repeat(np.arange(len(each)), each) for each in counts])
    distances, ids = (np.concatenate([each[place] for each in results]) for place in (1, 2))
    order = np.lexsort((ids, distances, lines))
    total = np.sum(counts, axis=0)
    if limit is not None:
        order = order[np.arange(len(order)) - np.repeat(np.cumsum(total) - total, total) < limit]
        total = np.minimum(total, limit)
    arrays = np.concatenate([[0], np.cumsum(total)]), distances[order], ids[order]
    return RangeResult(arrays, total_of([each.stats for each in results]))


def total_of(stats: Sequence[Stats]) -> Stats:
    """Seconds and counts are added up, and names that differ are listed."""
    fields: dict[str, Any] = {}
    for name, values in zip(Stats._fields, zip(*stats, strict=True), strict=True):
        if isinstance(values[0], str):
            fields[name] = "; ".join(
                sorted({it for each in values for it in each.split("; ")} - {""})
            )
        else:
            fields[name] = {"resident": all, "ef": max}.get(name, sum)(values)  # type: ignore[operator]
    return Stats(**fields)


def _blocks(chunks: Chunks, rows_and_ids: list[Task], exclude: Any, group: Any) -> Queries:
    filters = chunks.alike("exclude", exclude, 2), chunks.alike("group", group, 1)
    parts = zip(rows_and_ids, chunks.firsts, *filters, strict=True)
    return Queries([task(_block, *part) for part in parts], chunks.lengths)


def _block(rows_and_ids: tuple[Any, Any], first: int, exclude: Any, group: Any) -> Block:
    rows, ids = rows_and_ids
    exclude, group = (None if each is None else on_host(each) for each in (exclude, group))
    if ids is not None:
        exclude = (
            ids[:, None]
            if exclude is None
            else np.column_stack([exclude.astype(np.int64, casting="same_kind"), ids])
        )
    return Block(on_host(rows), first, exclude, group, ids)


def _numbered(rows: Any, first: int) -> tuple[Any, int]:
    return rows, first


def _with_ids(chunk: tuple[Any, int]) -> tuple[Any, Any]:
    return chunk[0], chunk[1] + np.arange(len(chunk[0]))


def _without_ids(rows: Any) -> tuple[Any, None]:
    return rows, None


def _search(
    search: Callable[[Any, Block, int], SearchResult], shard: Any, block: Block, k: int
) -> SearchResult:
    try:
        with rows_from(queries=block.first):
            return search(shard, block, k)
    except ValueError as error:
        if block.own_ids is None:
            raise
        raise ValueError(str(error).replace(" of queries ", " of data ")) from None


def _search_chunk(chunk: tuple[Any, int], block: Block, k: int, **options: Any) -> SearchResult:
    rows, first = chunk
    exclude = block.exclude
    if exclude is not None and exclude.dtype.kind in "iu":
        exclude = np.maximum(exclude.astype(np.int64) - first, -1)
    with rows_from(data=first):
        result = nm.knn(rows, block.rows, k, exclude=exclude, **options)
    result.ids[result.ids >= 0] += first
    return result


def _merge(results: list[SearchResult], k: int) -> SearchResult:
    return SearchResult(
        tuple(nm.merge(results, k, device="cpu")), total_of([each.stats for each in results])
    )


def _put_own_first(others: SearchResult, block: Block, options: dict[str, Any]) -> SearchResult:
    own: tuple[Any, Any] = (
        nm.knn(block.rows, k=1, include_self=True, **options).distances,
        block.own_ids,
    )
    arrays = (np.column_stack([one, rest[:, :-1]]) for one, rest in zip(own, others, strict=True))
    return SearchResult(tuple(arrays), others.stats)


def _as_list(result: Any) -> list[Any]:
    return [*result, result.stats._asdict()]


def _describe(parts: list[Any]) -> tuple[Any, Stats]:
    return parts[0].dtype, Stats(**parts[-1])
