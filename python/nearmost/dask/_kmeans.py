"""k-means over a Dask array. The C++ algorithm runs on the client, and this carries its steps."""

from dataclasses import dataclass, replace
from operator import getitem
from typing import Any

import numpy as np

from nearmost import _core
from nearmost._arguments import integer
from nearmost._call import Call, ProgressLike, Stats
from nearmost._cluster import KMeansFit, settings_of
from nearmost._device_name import DeviceLike, name_of
from nearmost.dask._chunks import Chunks, chunks_of, is_dask, on_host, rows_from, stacked
from nearmost.dask._tasks import Cluster, Task, shared, task, tree


@dataclass(frozen=True, eq=False)
class ShardedFit(KMeansFit):
    """Its labels and distances are Dask arrays."""

    def predict(
        self, rows: Any, *, device: DeviceLike = None, progress: ProgressLike = None
    ) -> Any:
        """For a Dask array, the labels are one too, and are not yet computed."""
        if not is_dask(rows):
            return super().predict(rows, device=device, progress=progress)
        chunks = chunks_of("rows", rows)
        alone = shared(replace(self, labels=None, distances=None))
        parts = zip(chunks.tasks, chunks.firsts, strict=True)
        labels = [task(_predict, alone, *part, name_of(device) or None) for part in parts]
        return stacked(labels, chunks.lengths, [], np.int64)


def kmeans(
    data: Any,
    k: int,
    *,
    metric: str = "euclidean",
    init: Any = "k-means++",
    weights: Any = None,
    max_samples: int | None = None,
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    seed: int = 0,
    device: DeviceLike = None,
    client: Any = None,
    progress: ProgressLike = None,
) -> ShardedFit:
    """As `nearmost.kmeans`, for `data` that is a Dask array of [rows, width].

    `device` and `client` are as for `nearmost.dask.knn`.
    """
    k = integer("k", k)
    cluster = Cluster(client)
    chunks = chunks_of("data", data)
    shards = _shards_of(cluster, chunks, weights, k, name_of(device))

    sent: Task = None

    def run(over: list[Task], rows: int, start: Any, iterations: int) -> tuple[Any, ...]:
        def ask(step: bytes) -> bytes:
            nonlocal sent
            sent = shared(step)
            replies = [task(_take, shard, sent) for shard in over]
            # The tree's root is here, which spares each step a round of the scheduler's.
            halves = replies[: len(replies) // 2], replies[len(replies) // 2 :]
            return _join(cluster.fetch([tree(_join, half) for half in halves if half]))

        call = Call({"init": None if isinstance(start, str) else on_host(start)})
        shape, dtype = (rows, chunks.array.shape[1]), chunks.array.dtype.name
        settings = settings_of(k, metric, start, n_init, iterations, tol, seed, "auto")
        arguments = (*call.views, ask, shape, dtype, *settings)
        outcome = call.run(_core.kmeans_over_shards, arguments, "cpu", progress)
        return call.result(-2), call.result(-1), *outcome

    rows = len(chunks.array)
    if max_samples is None or integer("max_samples", max_samples) >= rows:
        centers, counts, inertia, iterations, converged, metric, stats = run(
            shards, rows, init, max_iter
        )
    else:
        if max_samples < k:
            raise ValueError(f"max_samples is {max_samples} but k is {k}; train on at least k rows")
        sample = _sample_of(cluster, shards, max_samples, seed)
        trained, _, _, iterations, converged, metric, stats = run(
            sample, max_samples, init, max_iter
        )
        centers, counts, inertia, *_ = run(shards, rows, trained, 0)

    nearest = cluster.keep([task(_label, shard, sent, centers.dtype) for shard in shards])
    distances, labels = (
        stacked([task(getitem, each, place) for each in nearest], chunks.lengths, [], dtype)
        for place, dtype in enumerate((centers.dtype, np.int64))
    )
    figures = Stats(*stats.fields())
    return ShardedFit(
        centers, labels, distances, counts, inertia, iterations, converged, metric, figures
    )


class _Shard:
    """A copy that Dask sends elsewhere, or spills, loses only what would have spared it work."""

    def __init__(self, rows: Any, weights: Any, first: int, k: int, device: str) -> None:
        self.rows, self.weights, self.first, self.k, self.device = rows, weights, first, k, device
        data, column = Call({"data": rows, "weights": weights}).views
        assert data
        self.core = _core.KMeansShard(data, column, first, k, device)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shard, (self.rows, self.weights, self.first, self.k, self.device)

    def __sizeof__(self) -> int:
        return int(self.rows.nbytes)


def _shards_of(cluster: Cluster, chunks: Chunks, weights: Any, k: int, device: str) -> list[Task]:
    parts = zip(chunks.tasks, chunks.alike("weights", weights, 1), chunks.firsts, strict=True)
    return cluster.keep([task(_Shard, *part, k, device) for part in parts])


def _sample_of(cluster: Cluster, shards: list[Task], count: int, seed: int) -> list[Task]:
    """Each shard keeps some of its own rows. One that weighs nothing is taken last."""
    weighty, every = np.transpose(cluster.fetch([task(_count_rows, shard) for shard in shards]))
    random = np.random.default_rng(seed % 2**64)
    if count <= weighty.sum():
        # NumPy's exact method is limited to 10^9 rows; this one takes memory only for the sample.
        chosen = random.choice(weighty.sum(), count, replace=False)
        counts = np.bincount(
            np.searchsorted(np.cumsum(weighty), chosen, "right"), None, len(shards)
        )
    else:
        spare = np.minimum(np.cumsum(every - weighty), count - weighty.sum())
        counts = weighty + np.diff(spare, prepend=0)
    parts = zip(
        shards,
        counts,
        np.cumsum(counts) - counts,
        random.integers(2**63, size=len(shards)),
        strict=True,
    )
    return cluster.keep([task(_sample, *part) for part in parts])


def _has_weight(shard: _Shard) -> np.ndarray[Any, Any]:
    return np.full(len(shard.rows), True) if shard.weights is None else on_host(shard.weights) != 0


def _count_rows(shard: _Shard) -> tuple[int, int]:
    return int(_has_weight(shard).sum()), len(shard.rows)


def _sample(shard: _Shard, count: int, first: int, seed: int) -> _Shard:
    waits = np.random.default_rng(seed).random(len(shard.rows)) + ~_has_weight(shard)
    taken = np.sort(np.argsort(waits)[:count])
    weights = None if shard.weights is None else shard.weights[taken]
    return _Shard(shard.rows[taken], weights, int(first), shard.k, shard.device)


def _take(shard: _Shard, step: bytes) -> bytes:
    return shard.core.take(step)


def _join(replies: list[bytes]) -> bytes:
    return _core.KMeansShard.join(replies)


def _label(shard: _Shard, last_step: bytes, dtype: Any) -> list[Any]:
    distances, labels = np.empty(len(shard.rows), dtype), np.empty(len(shard.rows), np.int64)
    shard.core.label(last_step, _core.View(labels, "labels"), _core.View(distances, "distances"))
    return [distances, labels]


def _predict(fit: KMeansFit, rows: Any, first: int, device: DeviceLike) -> Any:
    with rows_from(rows=first):
        return on_host(fit.predict(rows, device=device))
