"""Times each scikit-learn estimator beside the native call under it, and scikit-learn's own.

A workload is ROWSxWIDTH of uniform float32 rows, or a data set such as `fashion`. "over native" is
what the estimator adds, and "scikit-learn" is that library's time as a multiple of the estimator's.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import nearmost as nm
import numpy as np
from nearmost import sklearn as ours
from sklearn import cluster, neighbors
from timing import median_seconds
from workloads import DATASETS

# The native call, the estimator's and scikit-learn's.
Task = tuple[Callable[[], Any], ...]
WORKLOADS = ["150x4", "1000x3", "2000x64", "100000x128"]
K = 10
ROUNDS = 3


def load(name: str, rows: int, queries: int) -> tuple[Any, Any]:
    if name in DATASETS:
        data, others = DATASETS[name](rows)
        return data, others[:queries]
    count, width = (int(each) for each in name.split("x"))
    random = partial(np.random.default_rng(0).random, dtype=np.float32)
    return random((min(count, rows), width)), random((min(count, queries), width))


def search_tasks(data: Any, queries: Any, device: str) -> dict[str, Task]:
    build = partial(nm.ExactIndex, data, device=device)
    index = build()
    radius = float(np.median(index.search(queries, K).distances[:, -1]))
    pair = (
        ours.NearestNeighbors(n_neighbors=K, radius=radius, device=device).fit(data),
        neighbors.NearestNeighbors(n_neighbors=K, radius=radius).fit(data),
    )
    transformers = (
        ours.KNeighborsTransformer(n_neighbors=K, device=device).fit(data),
        neighbors.KNeighborsTransformer(n_neighbors=K).fit(data),
    )
    within = partial(index.within, queries, radius)
    return {
        "fit and kneighbors": task(
            lambda: build().search(queries, K), pair, lambda m: m.fit(data).kneighbors(queries)
        ),
        "kneighbors of one": task(
            lambda: index.search(queries[:1], K), pair, lambda m: m.kneighbors(queries[:1])
        ),
        "radius_neighbors": task(within, pair, lambda m: m.radius_neighbors(queries)),
        "radius_neighbors_graph": task(within, pair, lambda m: m.radius_neighbors_graph(queries)),
        "transformer": task(
            lambda: index.search(queries, K + 1), transformers, lambda m: m.transform(queries)
        ),
    }


def kmeans_tasks(data: Any, device: str) -> dict[str, Task]:
    """From the same centres, so that all three do the same iterations."""
    k = round(len(data) ** 0.5 / 2)
    options = {"init": data[:k], "max_iter": 20}
    run = partial(nm.kmeans, data, k, device=device, **options)
    fit = run()
    pair = (
        ours.KMeans(k, device=device, **options).fit(data),
        cluster.KMeans(k, **options).fit(data),
    )
    distances = partial(nm.pairwise, data, fit.centers, device=device)
    return {
        f"KMeans({k}).fit": task(run, pair, lambda m: m.fit(data)),
        "predict": task(lambda: fit.predict(data, device=device), pair, lambda m: m.predict(data)),
        "transform": task(distances, pair, lambda m: m.transform(data)),
        "score": task(partial(run, init=fit.centers, max_iter=0), pair, lambda m: m.score(data)),
    }


def task(native: Callable[[], Any], models: tuple[Any, Any], use: Callable[[Any], Any]) -> Task:
    return native, *(partial(use, model) for model in models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=sys.maxsize, help="use only the first rows")
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=1.0, help="for repeats of each call")
    options = parser.parse_args()

    device = nm.device(options.device)
    print(f"{device.model}, {device.compute_units} compute units")
    for name in options.workloads:
        data, queries = load(name, options.rows, options.queries)
        title = f"{len(data):,} x {data.shape[1]}, {len(queries):,} queries"
        print(f"{title:32}{'native ms':>12}{'estimator ms':>14}{'over native':>13}  scikit-learn")
        tasks = search_tasks(data, queries, device.name) | kmeans_tasks(data, device.name)
        for label, calls in tasks.items():
            # The three take turns, so that a drift in the machine's speed favours none.
            rounds = [
                [median_seconds(call, False, options.seconds / ROUNDS)[0] for call in calls]
                for _ in range(ROUNDS)
            ]
            native, own, theirs = np.min(rounds, axis=0)
            print(
                f"  {label:30}{native * 1e3:12.3f}{own * 1e3:14.3f}{own / native - 1:+13.1%}"
                f"{theirs / own:13.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
