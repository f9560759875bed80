"""An index whose shards stay on Dask's workers."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

import nearmost as nm
from nearmost._arguments import listed, real
from nearmost._call import ProgressLike
from nearmost._device_name import DeviceLike, name_of
from nearmost._index import Index
from nearmost._results import RangeResult, SearchResult
from nearmost.dask import _folder, _shard
from nearmost.dask._chunks import Chunks, chunks_of, is_dask, on_host
from nearmost.dask._search import (
    fetch_result,
    given_queries,
    join_ranges,
    own_queries,
    search_all,
    wants_own,
)
from nearmost.dask._shard import Facts
from nearmost.dask._tasks import Cluster, Task, shared, task, tree

_KINDS = {"exact": nm.ExactIndex, "graph": nm.GraphIndex}
# Adding to a shard copies it. Up to this many rows, that costs less than one more shard would.
_SMALL_SHARD = 50_000


class ShardedIndex:
    """An `ExactIndex` or a `GraphIndex` for each chunk of a Dask array, on the worker that has it.

    Args:
        data, ids, metric, p, groups, copy, progress: As for `ExactIndex`.
        kind: "exact" or "graph".
        degree, seed: As for `GraphIndex`.
        device, client: As for `nearmost.dask.knn`.
    """

    def __init__(
        self,
        data: Any,
        ids: Any = None,
        *,
        kind: str = "exact",
        metric: str = "euclidean",
        p: float | None = None,
        groups: Any = None,
        copy: bool = True,
        degree: int = 32,
        seed: int = 0,
        device: DeviceLike = None,
        client: Any = None,
        progress: ProgressLike = None,
    ) -> None:
        if kind not in _KINDS:
            raise ValueError(f"kind is {kind!r}; pass 'exact' or 'graph'")
        options: dict[str, Any] = {"metric": metric, "p": None if p is None else real("p", p)}
        options |= {"degree": degree, "seed": seed} if kind == "graph" else {}
        self._start(kind, options, 0, device, client)
        chunks = chunks_of("data", data)
        numbers = da.arange(len(chunks.array), chunks=(chunks.lengths,), dtype=np.int64)
        parts = _parts_of(chunks, numbers if ids is None else ids, groups)
        make = self._maker(copy=copy)
        self._hold(*self._keep([task(_shard.build, make, *part) for part in parts], progress))
        spans = sorted((each.least_id, each.largest_id) for each in self._facts)
        if any(later[0] <= earlier[1] for earlier, later in pairwise(spans)):
            _check_distinct(self.ids)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        mmap: bool = False,
        verify: bool | None = None,
        device: DeviceLike = None,
        client: Any = None,
        progress: ProgressLike = None,
    ) -> "ShardedIndex":
        """Opens a folder that `save` wrote, on any number of workers. All must see the folder."""
        contents = _folder.read(folder := Path(path).absolute())
        index = object.__new__(cls)
        index._start(contents.kind, contents.options, contents.next_id, device, client)
        load = partial(nm.load, mmap=mmap, verify=verify, device=index._device)
        index._source = folder, load
        index._load([folder / name for name in contents.shards], progress)
        return index

    def save(self, path: str | os.PathLike[str], *, progress: ProgressLike = None) -> None:
        """Each worker writes its shards to the folder, which all of them and the client must see.

        Whatever happens, the folder then holds the old index or the whole new one.
        """
        folder = Path(path).absolute()
        with _folder.writing(
            folder, self.kind, self._options, self._next_id, len(self._shards)
        ) as files:
            pairs = zip(self._shards, files, strict=True)
            self._cluster.keep([task(Index.save, *pair) for pair in pairs], progress)
        if self._source and self._source[0].resolve() == folder.resolve():
            self._load(files, None)  # a lost shard could not be made again from the old files

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        recall: float | None = None,
        ef: int | None = None,
        allow: Any = None,
        group: Any = None,
        exclude: Any = None,
        include_self: bool = False,
        progress: ProgressLike = None,
    ) -> SearchResult:
        """As the shards' own `search`, with queries and results as for `nearmost.dask.knn`."""
        effort: dict[str, Any] = {
            name: it for name, it in (("recall", recall), ("ef", ef)) if it is not None
        }
        if effort and self.kind == "exact":
            raise ValueError(f"{next(iter(effort))} is given but the index is exact; leave it out")
        if wants_own(queries, include_self) and (allow is not None or group is not None):
            raise ValueError("include_self is set with allow or group; leave one or the other out")
        if queries is None:
            own = [task(_shard.rows_and_ids, shard) for shard in self._shards]
            asked = own_queries(own, [facts.rows for facts in self._facts], exclude, group)
        else:
            asked = given_queries(queries, exclude, group)
        first = {"metric": self.metric, "p": self._options["p"], "device": self._device}
        return search_all(
            self._cluster,
            self._filtered(allow),
            partial(_shard.search, **effort),
            asked,
            k,
            first if include_self else None,
            progress,
        )

    def within(
        self,
        queries: Any,
        radius: float,
        *,
        limit: int | None = None,
        allow: Any = None,
        group: Any = None,
        exclude: Any = None,
        progress: ProgressLike = None,
    ) -> RangeResult:
        """As the shards' own `within`. Queries and results pass through the client."""
        (block,) = given_queries(on_host(queries), exclude, group).blocks
        shards = self._filtered(allow)
        found = [task(_shard.within, shard, block, radius, limit) for shard in shards]
        return fetch_result(self._cluster, RangeResult, tree(join_ranges, found, limit), progress)

    def add(
        self, vectors: Any, ids: Any = None, *, groups: Any = None, progress: ProgressLike = None
    ) -> Any:
        """A row replaces any that has its id. A few join the last shard; more make new ones."""
        rows = vectors if is_dask(vectors) else np.atleast_2d(on_host(vectors))
        chunks = chunks_of("vectors", rows)
        if len(self) > 0 and (groups is not None) != self._facts[0].has_groups:
            raise ValueError("groups must be given if the index's rows have them, and else not")
        added = self._next_id + np.arange(len(rows)) if ids is None else np.atleast_1d(on_host(ids))
        parts = list(_parts_of(chunks, added, groups))
        _check_distinct(added)
        shards, facts = (self._shards, self._facts) if ids is None else self._without(added)
        if len(parts) == 1 and facts[-1].rows + len(added) <= _SMALL_SHARD:
            bases, shards, facts = [shards[-1]], shards[:-1], facts[:-1]
        else:
            make = self._maker(copy=True)
            bases = [task(_shard.empty, make, self.width, facts[0].dtype) for _ in parts]
        longer = [task(_shard.extend, base, *part) for base, part in zip(bases, parts, strict=True)]
        new, new_facts = self._keep(longer, progress)
        self._hold(shards + new, facts + new_facts)
        return added.astype(np.int64)

    def remove(self, ids: Any) -> int:
        """Returns how many rows there were. Each shard that has some is copied without them."""
        before = len(self)
        self._hold(*self._without(on_host(listed(ids)).ravel()))
        return before - len(self)

    def get(self, ids: Any) -> np.ndarray[Any, Any]:
        """The rows with these ids."""
        asked = on_host(ids)
        holding = self._holding(flat := asked.ravel())
        if not (is_held := np.any(holding, axis=0)).all():
            raise ValueError(f"ids has {flat[~is_held][0]}, which is not in the index")
        pairs = zip(self._shards, holding, strict=True)
        found = self._cluster.fetch([task(Index.get, shard, flat[has]) for shard, has in pairs])
        order = np.argsort(np.concatenate([np.flatnonzero(has) for has in holding]))
        return np.concatenate(found)[order].reshape(*asked.shape, self.width)

    @property
    def ids(self) -> np.ndarray[Any, Any]:
        """In the order of results that have no queries."""
        return np.concatenate(self._cluster.fetch([task(_shard.ids_in, it) for it in self._shards]))

    @property
    def shards(self) -> list[Any]:
        """Each is a Delayed index. Tasks that take one run where it is, and must not change it."""
        return list(self._shards)

    @property
    def metric(self) -> str:
        return self._facts[0].metric

    @property
    def width(self) -> int:
        return self._facts[0].width

    def __len__(self) -> int:
        return sum(facts.rows for facts in self._facts)

    def __contains__(self, id: object) -> bool:
        return isinstance(id, int | np.integer) and bool(np.any(self._holding(np.array([id]))))

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a ShardedIndex is on its workers and does not pickle; use save and load")

    def __repr__(self) -> str:
        shards = f"{len(self._shards)} {self.kind} shards"
        return f"<ShardedIndex of {len(self)} x {self.width}, {self.metric}, in {shards}>"

    def _start(
        self, kind: str, options: dict[str, Any], next_id: int, device: DeviceLike, client: Any
    ) -> None:
        self.kind = kind
        self._options = options
        self._next_id = next_id
        self._device = name_of(device) or None
        self._cluster = Cluster(client)
        self._source: tuple[Path, Any] | None = None

    def _hold(self, shards: list[Task], facts: list[Facts]) -> None:
        kept = [place for place, each in enumerate(facts) if each.rows > 0] or [0]
        self._shards = [shards[place] for place in kept]
        self._facts = [facts[place] for place in kept]
        self._next_id = max(self._next_id, *(each.largest_id + 1 for each in facts))

    def _keep(self, shards: list[Task], progress: ProgressLike) -> tuple[list[Task], list[Facts]]:
        kept = self._cluster.keep(shards, progress)
        return kept, self._cluster.fetch([task(_shard.facts_of, shard) for shard in kept])

    def _load(self, files: list[Path], progress: ProgressLike) -> None:
        assert self._source
        shards = [task(_shard.load, self._source[1], file) for file in files]
        self._hold(*self._keep(shards, progress))

    def _maker(self, *, copy: bool) -> Any:
        return partial(_KINDS[self.kind], copy=copy, device=self._device, **self._options)

    def _holding(self, ids: Any) -> list[Any]:
        """By shard: which of these ids it has."""
        asked = shared(ids)
        return self._cluster.fetch([task(_shard.has, shard, asked) for shard in self._shards])

    def _without(self, ids: Any) -> tuple[list[Task], list[Facts]]:
        shards, facts = list(self._shards), list(self._facts)
        gone = {place: ids[has] for place, has in enumerate(self._holding(ids)) if has.any()}
        fewer = [task(_shard.without, shards[place], some) for place, some in gone.items()]
        for place, shard, fact in zip(gone, *self._keep(fewer, None), strict=True):
            shards[place], facts[place] = shard, fact
        return shards, facts

    def _filtered(self, allow: Any) -> list[tuple[Task, Task]]:
        allowed = None if allow is None else shared(on_host(listed(allow)))
        return [(shard, allowed) for shard in self._shards]


def _parts_of(chunks: Chunks, ids: Any, groups: Any) -> Iterator[tuple[Any, ...]]:
    labels = chunks.alike("ids", ids, 1), chunks.alike("groups", groups, 1)
    return zip(chunks.tasks, chunks.firsts, *labels, strict=True)


def _check_distinct(ids: np.ndarray[Any, Any]) -> None:
    ordered = np.sort(ids)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        raise ValueError(f"ids has {repeated[0]} more than once; give each row its own")
