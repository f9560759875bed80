"""Exact nearest-neighbour search."""

from typing import Any

from nearmost import _core
from nearmost._arguments import flag, formula, given, integer, text
from nearmost._call import Call, ProgressLike, Stats
from nearmost._devices import DeviceLike
from nearmost._frameworks import framework_of


class SearchResult(tuple[Any, Any]):
    """`(distances, ids)`, nearest first. Unfilled places hold +inf and -1."""

    _stats: Stats | _core.Stats

    def __new__(cls, distances: Any, ids: Any, stats: Stats | _core.Stats) -> "SearchResult":
        result = super().__new__(cls, (distances, ids))
        result._stats = stats
        return result

    @property
    def distances(self) -> Any:
        return self[0]

    @property
    def ids(self) -> Any:
        return self[1]

    @property
    def stats(self) -> Stats:
        return self._stats if isinstance(self._stats, Stats) else Stats(*self._stats.fields())

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchResult, (*self, self.stats)

    def __repr__(self) -> str:
        return f"SearchResult(distances={self.distances!r}, ids={self.ids!r})"


def knn(
    data: Any,
    queries: Any = None,
    k: int = 10,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    exclude: Any = None,
    include_self: bool = False,
    path: str = "auto",
    device: DeviceLike = None,
    progress: ProgressLike = None,
) -> SearchResult:
    """Finds the k nearest rows of `data` for each query, exactly. Ties go to the lower id.

    Args:
        data: [rows, width], from NumPy, PyTorch, CuPy, JAX, anything with DLPack, or a list.
        queries: [queries, width], or [width] for one. With None, each row is searched among the
            others. Results come back in the queries' library and on their device.
        k: How many neighbours. It may exceed the number of rows.
        metric: Any that `pairwise` takes. Lower is nearer.
        p: Minkowski's power.
        exclude: [queries, m] ids that each query must not return, padded with -1.
        include_self: With no queries, put each row first among its own neighbours.
        path: "sieve", "direct" or "exhaustive" overrides the planner. Only the time differs.
        device: A device or its name. None runs GPU arrays where they are, and host arrays on the
            device expected to finish first.
        progress: True for a bar, or a function of (done, total).
    """
    arrays = {"queries": queries, "exclude": exclude, "data": given("data", data)}
    call = Call(arrays, framework_of(data) if queries is None else None)
    arguments = (*call.views, *formula(metric, p), *_settings(k, include_self, path))
    return result_of(call, call.run(_core.knn, arguments, device, progress))


class Index:
    """What every kind of index has."""

    def _hold(self, index: _core.ExactIndex | _core.GraphIndex, call: Call, is_copy: bool) -> None:
        self._index = index
        self._home = call.home
        self._borrowed = None if is_copy else call.views[0]

    def __len__(self) -> int:
        return self._index.size

    @property
    def width(self) -> int:
        return self._index.width

    @property
    def metric(self) -> str:
        return self._index.metric

    @property
    def device(self) -> str:
        return self._index.device

    @property
    def memory_bytes(self) -> int:
        """What the index owns on its device."""
        return self._index.memory_bytes

    @property
    def stats(self) -> Stats:
        """The figures of the build."""
        return Stats(*self._index.stats.fields())

    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"<{kind} of {len(self)} x {self.width}, {self.metric}, on {self.device}>"


class ExactIndex(Index):
    """Rows encoded once, on one device, for many exact searches from any number of threads.

    Args:
        data, metric, p, device, progress: As for `knn`. A row's id is its number.
        copy: If False the rows are borrowed where possible, and must then not change.
    """

    def __init__(
        self,
        data: Any,
        *,
        metric: str = "euclidean",
        p: float | None = None,
        copy: bool = True,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> None:
        call = Call({"data": given("data", data)})
        arguments = (*call.views, *formula(metric, p), flag("copy", copy))
        self._hold(call.run(_core.ExactIndex, arguments, device, progress), call, copy)

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        exclude: Any = None,
        include_self: bool = False,
        path: str = "auto",
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> SearchResult:
        """As `knn`. It runs on the index's device, and `device` may name no other."""
        call = Call({"queries": queries, "exclude": exclude}, self._home)
        arguments = (self._index, *call.views, *_settings(k, include_self, path))
        return result_of(call, call.run(_core.search, arguments, device, progress))


def _settings(k: int, include_self: bool, path: str) -> tuple[int, bool, str]:
    return integer("k", k), flag("include_self", include_self), text("path", path)


def result_of(call: Call, stats: _core.Stats) -> SearchResult:
    return SearchResult(call.result(-2), call.result(-1), stats)
