"""Times one job of each kind on every device, with the arrays already there."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import nearmost as nm
import numpy as np
from timing import median_seconds
from workloads import DATASETS

ITERATIONS = 20
CLUSTERS = 1024
PAIRWISE_ROWS = 20_000


def seconds_of(run: Callable[[], Any], device: str, repeats: int = 1) -> tuple[float, Any]:
    """Of one call among `repeats` that follow each other with no wait."""
    synchronize = nm.device(device).synchronize

    def run_all() -> Any:
        for _ in range(repeats):
            result = run()
        synchronize()
        return result

    seconds, result = median_seconds(run_all, False, 0.2)
    return seconds / repeats, result


def searches(device: str, data: Any, queries: Any, truth: Any) -> Iterator[tuple[str, float, str]]:
    rows, asked = nm.asarray(data, device=device), nm.asarray(queries, device=device)
    exact = nm.ExactIndex(rows, device=device, copy=False)
    seconds, found = seconds_of(partial(exact.search, asked), device)
    wrong = (found.distances.numpy() > truth * (1 + 2e-6)).any(axis=1).mean()
    yield "exact search", seconds, f"{wrong:.1%} wrong"
    yield "exact search, 1 query", seconds_of(partial(exact.search, queries[0]), device)[0], ""

    start = data[:: len(data) // CLUSTERS][:CLUSTERS]
    cluster = partial(nm.kmeans, rows, CLUSTERS, init=start, max_iter=ITERATIONS, tol=0)
    seconds, fit = seconds_of(partial(cluster, device=device), device)
    yield "k-means iteration", seconds / fit.iterations, f"inertia {fit.inertia:.7g}"

    build = partial(nm.GraphIndex, device=device, copy=False)
    build(nm.asarray(data[: len(data) // 10], device=device))  # compiles most of its kernels
    graph = build(rows)
    yield "graph build", graph.stats.compute_seconds, ""
    for wanted in (0.95, 0.99):
        seconds, found = seconds_of(partial(graph.search, asked, recall=wanted), device)
        recall = (found.distances.numpy() <= truth[:, -1:] * (1 + 2e-6)).mean()
        yield f"graph search at {wanted}", seconds, f"recall {recall:.3f}, {found.stats.path}"

    part = nm.asarray(data[:PAIRWISE_ROWS], device=device)
    other = nm.asarray(data[-PAIRWISE_ROWS:], device=device)
    out = nm.empty((len(part), len(other)), device=device)
    for metric in ("euclidean", "manhattan"):
        run = partial(nm.pairwise, part, other, metric=metric, out=out, device=device)
        yield f"pairwise, {metric}", seconds_of(run, device)[0], ""


def operations(device: str, batch: int) -> Iterator[tuple[str, float, str]]:
    rng = np.random.default_rng(0)
    host = np.resize(rng.standard_normal((16, 512, 768), np.float32), (batch, 512, 768))
    kept = np.arange(512) < rng.integers(16, 513, (batch, 1))
    tokens, other, out, mask = (nm.asarray(each, device=device) for each in (*[host] * 3, kept))
    jobs: dict[str, tuple[Callable[..., Any], float]] = {
        "pool": (partial(nm.pool, tokens, mask, normalize=True), kept.mean()),
        "add": (partial(nm.add, tokens, other, out=out), 3),
        "scale": (partial(nm.scale, tokens, 1.5, out=out), 2),
        "relu": (partial(nm.relu, tokens, out=out), 2),
        "normalize": (partial(nm.normalize, tokens, out=out), 2),
        "softmax": (partial(nm.softmax, tokens, out=out), 2),
    }
    flat = [nm.asarray(host.reshape(-1, 768), device=device) for _ in range(2)]
    jobs["dot"] = partial(nm.dot, *flat), 2
    for name, (run, passes) in jobs.items():
        seconds, _ = seconds_of(partial(run, device=device), device, repeats=10)
        yield name, seconds, f"{passes * host.nbytes / seconds / 1e9:.0f} GB/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="rootsift", choices=DATASETS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--batch", type=int, default=256, help="of 512 tokens, for the operations")
    parser.add_argument("--devices", nargs="+", help="by default all but software GPUs")
    options = parser.parse_args()
    data, queries = DATASETS[options.dataset](options.rows)
    truth = nm.knn(data, queries).distances
    real = [each.name for each in nm.devices() if "software" not in each.features]
    for device in options.devices or real:
        print(f"{device}: {nm.device(device).model}, {nm.device(device).driver}")
        for jobs in (searches(device, data, queries, truth), operations(device, options.batch)):
            for name, seconds, note in jobs:
                print(f"  {name:24} {1e3 * seconds:10.3f} ms  {note}", flush=True)


if __name__ == "__main__":
    main()
