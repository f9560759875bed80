"""Exact search with no index, and merging results."""

from collections.abc import Iterable
from typing import Any

from nearmost import _core
from nearmost._arguments import flag, formula, given, integer, text
from nearmost._call import Call, ProgressLike
from nearmost._device_name import DeviceLike
from nearmost._frameworks import framework_of
from nearmost._results import SearchResult, result_of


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
    settings = integer("k", k), flag("include_self", include_self), text("path", path)
    arguments = (*call.views, *formula(metric, p), *settings)
    return result_of(call, call.run(_core.knn, arguments, device, progress))


def merge(results: Iterable[Any], k: int = 10, *, device: DeviceLike = None) -> SearchResult:
    """Each query's k nearest among several shards' `(distances, ids)`.

    A row that more than one shard found, under one id and at one distance, counts once.
    """
    arrays = {}
    for place, result in enumerate(results):
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"results[{place}] is not a pair; pass a list of (distances, ids)")
        for name, array in zip(("distances", "ids"), result, strict=True):
            arrays[f"results[{place}].{name}"] = given(f"results[{place}].{name}", array)
    call = Call(arrays)
    return result_of(call, call.run(_core.merge, (call.views, integer("k", k)), device))
