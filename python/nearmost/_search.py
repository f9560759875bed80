"""Exact nearest-neighbour search."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nearmost import _core
from nearmost._arguments import flag, given, integer, text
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
        metric: "euclidean", "sqeuclidean", "cosine" or "dot". Lower is nearer.
        exclude: [queries, m] ids that each query must not return, padded with -1.
        include_self: With no queries, put each row first among its own neighbours.
        path: "sieve", "direct" or "exhaustive" overrides the planner. Only the time differs.
        device: A device or its name. None runs GPU arrays where they are, and host arrays on the
            device expected to finish first.
        progress: True for a bar, or a function of (done, total).
    """
    arrays = {"queries": queries, "data": given("data", data), "exclude": exclude}
    call = Call(arrays, framework_of(data) if queries is None else None)
    search = partial(_core.knn, call.views["data"], text("metric", metric))
    return _search(search, call, k, include_self, path, device, progress)


class ExactIndex:
    """Rows encoded once, on one device, for many exact searches from any number of threads.

    Args:
        data, metric, device, progress: As for `knn`. A row's id is its number.
        copy: If False the rows are borrowed where possible, and must then not change.
    """

    def __init__(
        self,
        data: Any,
        *,
        metric: str = "euclidean",
        copy: bool = True,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> None:
        call = Call({"data": given("data", data)})
        view = call.views["data"]

        def build(options: _core.CallOptions) -> _core.Stats:
            self._index = _core.ExactIndex(
                view, text("metric", metric), flag("copy", copy), options
            )
            return self._index.stats

        call.run(build, device, progress, "Encoding")
        self._home = call.home
        self._borrowed = None if copy else view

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
        return _search(self._index.search, call, k, include_self, path, device, progress)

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
        return f"<ExactIndex of {len(self)} x {self.width}, {self.metric}, on {self.device}>"


def _search(
    search: Callable[..., _core.Stats],
    call: Call,
    k: int,
    include_self: bool,
    path: str,
    device: DeviceLike,
    progress: ProgressLike,
) -> SearchResult:
    work = partial(
        search,
        call.views.get("queries"),
        integer("k", k),
        call.views.get("exclude"),
        flag("include_self", include_self),
        text("path", path),
    )
    stats = call.run(work, device, progress, "Searching")
    distances, ids = call.results(2)
    return SearchResult(distances, ids, stats)
