"""Approximate nearest-neighbour search on a graph."""

from typing import Any

from nearmost import _core
from nearmost._arguments import flag, formula, given, integer, real
from nearmost._call import Call, ProgressLike
from nearmost._device_name import DeviceLike
from nearmost._index import Index
from nearmost._results import SearchResult, result_of


class GraphIndex(Index):
    """A graph over the rows, for quick searches to a recall that is asked for.

    Args:
        data, ids, metric, p, groups, copy, device, progress: As for `ExactIndex`.
        degree: Links from each row, 4 to 128. More suit harder data and higher recall.
        seed: On one device, the same seed gives the same graph.
    """

    def __init__(
        self,
        data: Any,
        ids: Any = None,
        *,
        metric: str = "euclidean",
        p: float | None = None,
        groups: Any = None,
        copy: bool = True,
        degree: int = 32,
        seed: int = 0,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> None:
        call = Call({"data": given("data", data), "ids": ids, "groups": groups})
        settings = (flag("copy", copy), integer("degree", degree), integer("seed", seed))
        arguments = (*call.views, *formula(metric, p), *settings)
        index = call.run(_core.build_graph, arguments, device, progress)
        self._hold(index, call.home, None if copy else call.views[0])

    @classmethod
    def from_csr(
        cls,
        data: Any,
        offsets: Any,
        neighbors: Any,
        *,
        entry: int = 0,
        ids: Any = None,
        metric: str = "euclidean",
        p: float | None = None,
        groups: Any = None,
        copy: bool = True,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> "GraphIndex":
        """An index with links made elsewhere, whose walks start at row `entry`.

        Those of row i are `neighbors[offsets[i]:offsets[i + 1]]`.
        """
        arrays = {"data": data, "offsets": offsets, "neighbors": neighbors}
        labels = {"ids": ids, "groups": groups}
        call = Call({name: given(name, array) for name, array in arrays.items()} | labels)
        arguments = (*call.views, *formula(metric, p), flag("copy", copy), integer("entry", entry))
        index = call.run(_core.graph_from_csr, arguments, device, progress)
        return object.__new__(cls)._hold(index, call.home, None if copy else call.views[0])

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        recall: float | None = None,
        ef: int | None = None,
        entry: Any = None,
        allow: Any = None,
        group: Any = None,
        exclude: Any = None,
        include_self: bool = False,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> SearchResult:
        """As `ExactIndex.search`. The distances are the true ones of the rows returned.

        Args:
            recall: The share of the true neighbours to find, on average: 0.95 unless this or `ef`
                is given. Exact search is used where it is the quicker way there.
            ef: Always walks the graph, keeping this many rows, or k if that is more.
            entry: With `ef`, the ids at which to start: one for all queries, one for each, or
                [queries, m] padded with -1.
        """
        call = self._searching(queries, allow, group, exclude, entry=entry)
        arguments = (
            self._index,
            *call.views,
            integer("k", k),
            None if recall is None else real("recall", recall),
            None if ef is None else integer("ef", ef),
            flag("include_self", include_self),
        )
        return result_of(call, call.run(_core.search_graph, arguments, device, progress))

    def calibrate(self, queries: Any) -> None:
        """Makes `recall` hold for queries like these, at least 100, not for ones like the rows."""
        call = Call({"queries": given("queries", queries)})
        call.run(_core.calibrate, (self._index, *call.views), None)
