"""k-means."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearmost import _core
from nearmost._arguments import given, integer, real, text
from nearmost._call import Call, ProgressLike, Stats
from nearmost._device_name import DeviceLike


@dataclass(frozen=True, eq=False)
class KMeansFit:
    """What `kmeans` found. For a batch, the first seven fields have it as their first axis."""

    centers: Any = field(repr=False)
    """[k, width]."""
    labels: Any = field(repr=False)
    """Each row's nearest centre, the lowest of any that tie."""
    distances: Any = field(repr=False)
    """From each row to that centre."""
    counts: Any = field(repr=False)
    """The rows with each label, whatever their weights."""
    inertia: Any
    """The weighted sum of squared distances, or of cosine distances."""
    iterations: Any
    converged: Any
    metric: str
    stats: Stats = field(repr=False)

    def predict(
        self, rows: Any, *, device: DeviceLike = None, progress: ProgressLike = None
    ) -> Any:
        """The labels of other rows: [m, width], or [batch, m, width] for a batch."""
        call = Call({"rows": given("rows", rows), "centers": self.centers})
        call.run(_core.predict, (*call.views, self.metric), device, progress)
        return call.result(-1)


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
    path: str = "auto",
    device: DeviceLike = None,
    progress: ProgressLike = None,
) -> KMeansFit:
    """Clusters the rows by Lloyd's algorithm, assigning each to its exact nearest centre.

    Args:
        data: [rows, width], or [batch, rows, width] for that many separate problems. Results come
            back in its library and on its device.
        k: How many clusters.
        metric: "euclidean"; "sqeuclidean", which only squares `distances`; or "cosine", for
            centres of unit length.
        init: "k-means++", "random", or the first centres.
        weights: One for each row, 0 or more.
        max_samples: Train on at most this many rows, and still label them all.
        n_init: How many starts. The one with the least inertia is kept.
        max_iter: The most iterations of a start.
        tol: It stops once the centres' squared shifts add up to at most this times the columns'
            mean variance.
        seed: On one device, the same seed gives the same bits.
        path, device, progress: As for `knn`.
    """
    centers = None if isinstance(init, str) else given("init", init)
    call = Call({"data": given("data", data), "init": centers, "weights": weights})
    arguments = (
        *call.views,
        None if max_samples is None else integer("max_samples", max_samples),
        *settings_of(k, metric, init, n_init, max_iter, tol, seed, path),
    )
    outcomes, metric, stats = call.run(_core.kmeans, arguments, device, progress)
    centers, labels, distances, counts = (call.result(place) for place in range(-4, 0))
    inertia, iterations, converged = (
        np.array(each) if centers.ndim == 3 else each[0] for each in outcomes
    )
    return KMeansFit(
        centers,
        labels,
        distances,
        counts,
        inertia,
        iterations,
        converged,
        metric,
        Stats(*stats.fields()),
    )


def settings_of(
    k: int, metric: str, init: Any, n_init: int, max_iter: int, tol: float, seed: int, path: str
) -> tuple[int, _core.KMeansOptions]:
    options = _core.KMeansOptions(
        text("metric", metric),
        init if isinstance(init, str) else "random",
        integer("n_init", n_init),
        integer("max_iter", max_iter),
        real("tol", tol),
        integer("seed", seed),
        text("path", path),
    )
    return integer("k", k), options
