"""Times k-means beside each installed peer, from the same centres and for as many iterations.

A workload is DATA:K, such as `fashion:256`. DATA may also be a shape of uniform rows, such as
`1000x2`, or of a batch, such as `64x100000x8`. A time is of the whole call, over its iterations.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import nearmost as nm
import numpy as np
from peers import load_faiss, load_flashlib
from timing import median_seconds

from search import LIMITS, float64, load

# Each takes the rows, the first centres and the iterations. What it returns runs the fit, and gives
# the centres and, if the library gives them, the labels.
Fit = Callable[[], tuple[Any, Any]]
CHECKED_ROWS = 20_000


def nearmost(device: str, data: Any, first: Any, iterations: int) -> Fit:
    def fit() -> tuple[Any, Any]:
        k = first.shape[-2]
        found = nm.kmeans(data, k, init=first, max_iter=iterations, tol=0, device=device)
        return found.centers, found.labels

    return fit


def scikit_learn(algorithm: str, data: Any, first: Any, iterations: int) -> Fit:
    from sklearn.cluster import KMeans

    model = KMeans(len(first), init=first, max_iter=iterations, tol=0, algorithm=algorithm)
    return lambda: (model.fit(data).cluster_centers_, model.labels_)


def faiss(data: Any, first: Any, iterations: int) -> Fit:
    k, width = first.shape
    model = load_faiss().Kmeans(
        width, k, niter=iterations, min_points_per_centroid=1, max_points_per_centroid=len(data)
    )

    def fit() -> tuple[Any, Any]:
        model.train(data, init_centroids=first)
        return model.centroids, None

    return fit


def super_kmeans(quantizer: str, data: Any, first: Any, iterations: int) -> Fit:
    """It takes no centres, and starts from random rows of its own."""
    from superkmeans import SuperKMeans

    all_rows = {"sampling_fraction": 1.0, "max_points_per_cluster": len(data)}
    options = {"hierarchical": False, "early_termination": False, **all_rows}
    make = partial(SuperKMeans, *first.shape, quantizer=quantizer, iters=iterations, **options)
    return lambda: (make().train(data), None)


def flashlib(dtype: str, data: Any, first: Any, iterations: int) -> Fit:
    import torch

    rows, centres = (each.to(getattr(torch, dtype)) for each in (data, first))
    run = partial(load_flashlib().flash_kmeans, max_iters=iterations, backend="triton")
    centres = centres.reshape(-1, *first.shape[-2:])
    return lambda: (
        run(rows, first.shape[-2], init_centroids=centres.clone())[1].reshape(first.shape),
        None,
    )


CPU_PEERS: dict[str, Callable[..., Fit]] = {
    "sklearn": partial(scikit_learn, "lloyd"),
    "sklearn-elkan": partial(scikit_learn, "elkan"),
    "faiss": faiss,
    "superkmeans": partial(super_kmeans, "f32"),
    "superkmeans-sq8": partial(super_kmeans, "sq8"),
}
GPU_PEERS: dict[str, Callable[..., Fit]] = {
    "flashlib-f32": partial(flashlib, "float32"),
    "flashlib-f16": partial(flashlib, "float16"),
}


def rows_of(name: str, options: argparse.Namespace, gpu: str | None) -> Any:
    if not name[0].isdigit():
        return load(name, options.rows, gpu)[0]
    rows = np.random.default_rng(0).random([int(n) for n in name.split("x")], np.float32)
    return rows if gpu is None else __import__("torch").as_tensor(rows, device=gpu)


def wrong_share(data: Any, centres: Any, labels: Any) -> float:
    """Of the first rows, those for which float64 finds a centre nearer than their label's."""
    rows, centres = float64(data[:CHECKED_ROWS]), float64(centres)
    nearest = ((centres * centres).sum(1) / 2 - rows @ centres.T).argmin(1)
    own, least = (((rows - centres[each]) ** 2).sum(1) for each in (labels[: len(rows)], nearest))
    return int((own > least * (1 + 4e-6)).sum()) / len(rows)


def run_workload(name: str, k: int, options: argparse.Namespace) -> None:
    device = nm.device(options.device[0])
    on_gpu = device.backend != "cpu"
    data = rows_of(name, options, device.name if on_gpu else None)
    start = partial(nm.kmeans, data, k, device=options.device[0])
    first = start(init="random", max_iter=0).centers
    iterations = int(np.max(start(init=first, max_iter=options.iterations, tol=0).iterations))
    print(f"{name}: {' x '.join(f'{n:,}' for n in data.shape)}, k={k}, {iterations} iterations")

    makers = {f"nearmost {each}": partial(nearmost, each) for each in options.device}
    peers = GPU_PEERS if on_gpu else CPU_PEERS if data.ndim == 2 else {}
    operations = LIMITS.get(device.model, (np.inf,))[0]
    limit = 2 * k * np.prod(data.shape, dtype=float) / operations
    own = None
    for label, make in (makers | peers).items():
        if label in peers and options.peers is not None and label not in options.peers:
            continue
        try:
            seconds, (centres, labels) = median_seconds(
                make(data, first, iterations), on_gpu, options.seconds
            )
        except ModuleNotFoundError as error:
            print(f"  ({label} is left out: {error})")
            continue
        own = own or seconds
        inertia = np.sum(start(init=centres, max_iter=0).inertia)
        is_checked = labels is not None and data.ndim == 2
        print(
            f"  {label:26}{seconds / iterations * 1e3:10.3f} ms an iteration{seconds / own:7.2f}x"
            f"   inertia {inertia:<12.7g}"
            + (f"{wrong_share(data, centres, labels):8.3%} wrong" if is_checked else "")
            + (f"{limit * iterations / seconds:6.0%} of the limit" if limit > 0 else ""),
            flush=True,
        )
    seconds, _ = median_seconds(partial(start, max_iter=0), on_gpu, options.seconds)
    print(f"  k-means++ and labelling   {seconds * 1e3:10.3f} ms", flush=True)


def compare_quality(name: str, k: int, options: argparse.Namespace) -> None:
    from sklearn.cluster import KMeans

    data = rows_of(name, options, None)
    seeds = range(options.quality)
    ours = [nm.kmeans(data, k, seed=seed, device=options.device[0]).inertia for seed in seeds]
    theirs = [KMeans(k, random_state=seed).fit(data).inertia_ for seed in seeds]
    print(
        f"{name}, k={k}: mean inertia {np.mean(ours):.7g}, scikit-learn {np.mean(theirs):.7g}, "
        f"{np.mean(ours) / np.mean(theirs) - 1:+.3%}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--device", nargs="+", default=["cpu"], help="one, or variants of one")
    parser.add_argument("--rows", type=int, default=sys.maxsize, help="use only the first rows")
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--peers", nargs="*", choices=[*CPU_PEERS, *GPU_PEERS])
    parser.add_argument("--seconds", type=float, default=1.0, help="for repeats of each fit")
    parser.add_argument(
        "--quality", type=int, metavar="SEEDS", help="compare default fits with scikit-learn's"
    )
    options = parser.parse_args()

    device = nm.device(options.device[0])
    print(f"{device.model}, {device.compute_units} compute units, {', '.join(device.variants)}")
    for workload in options.workloads:
        name, k = workload.split(":")
        (compare_quality if options.quality else run_workload)(name, int(k), options)


if __name__ == "__main__":
    main()
