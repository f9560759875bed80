"""Times exact search beside each installed peer, on the same data and threads.

A workload is DATA[:QUERIES[:K]], such as `fashion`, `embed:1` or `rootsift:10000:100`; `hard`
stands for all six hard sets. On a GPU, data and queries are PyTorch tensors that are already there.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import nearmost as nm
import numpy as np
from peers import CPU_PEERS, GPU_PEERS, Search
from timing import median_seconds
from workloads import DATASETS, HARD, QUERIES

# Dense int8 operations and bytes a second, from NVIDIA's data sheets.
LIMITS = {"NVIDIA H100 80GB HBM3": (1979e12, 3.35e12), "NVIDIA H200": (1979e12, 4.8e12)}
CHECKED_ON_CPU = 500
# USearch compares pair by pair, which only suits a few queries.
MOST_USEARCH_QUERIES = 10
WEARING_SECONDS, WEARING_QUERIES = 3, 2000


@lru_cache(maxsize=1)
def load(name: str, rows: int, gpu: str | None) -> tuple[Any, Any]:
    data, queries = DATASETS[name](rows)
    if gpu is None:
        return data, queries
    import torch

    return torch.as_tensor(data, device=gpu), torch.as_tensor(queries, device=gpu)


def float64(array: Any) -> Any:
    return array.astype(np.float64) if isinstance(array, np.ndarray) else array.double()


def farthest(data: Any, queries: Any, ids: Any) -> Any:
    """Each query's largest distance among `ids`, by the direct formula in float64."""
    squares = ((float64(data[ids]) - float64(queries)[:, None]) ** 2).sum(-1)
    return (squares.max(1) if isinstance(squares, np.ndarray) else squares.amax(1)) ** 0.5


def true_kth(data: Any, queries: Any, k: int) -> Iterator[tuple[slice, Any]]:
    """Each query's true k-th distance, for a piece of the queries at a time."""
    rows = float64(data)
    half_norms = (rows * rows).sum(1) / 2
    step = min(500, max(1, 2**29 // len(rows)))
    for piece in (slice(i, min(i + step, len(queries))) for i in range(0, len(queries), step)):
        scores = half_norms - float64(queries[piece]) @ rows.T
        is_numpy = isinstance(scores, np.ndarray)
        ids = (
            np.argpartition(scores, k - 1)[:, :k] if is_numpy else scores.topk(k, largest=False)[1]
        )
        yield piece, farthest(data, queries[piece], ids)


def wear_in(index: nm.ExactIndex, data: Any) -> None:
    """Searches for its own rows until it has made its sketch, if it soon does."""
    deadline = time.perf_counter() + WEARING_SECONDS
    while (
        time.perf_counter() < deadline
        and index.search(data[:WEARING_QUERIES]).stats.path != "sketch"
    ):
        pass


def contenders(data: Any, count: int, options: argparse.Namespace) -> Iterator[tuple[str, Search]]:
    for device in options.device:
        index = nm.ExactIndex(data, device=device, copy=False)
        search = partial(lambda index, queries, k: index.search(queries, k).ids, index)
        if isinstance(data, np.ndarray):
            memory = nm.device(device).memory
            memory.limit = sys.maxsize  # under any limit, an index makes no sketch
            yield f"nearmost {device}, new", search
            memory.limit = None
            wear_in(index, data)
        yield f"nearmost {device}", search
        del index, search
    yield (
        "nearmost, no index",
        lambda queries, k: nm.knn(data, queries, k, device=options.device[0]).ids,
    )
    for name, make in (CPU_PEERS if isinstance(data, np.ndarray) else GPU_PEERS).items():
        is_wanted = options.peers is None or name in options.peers
        if is_wanted and (name != "usearch" or count <= MOST_USEARCH_QUERIES):
            try:
                yield name, make(data)
            except ModuleNotFoundError as error:
                print(f"  ({name} is left out: {error})")


def run_workload(name: str, count: int, k: int, options: argparse.Namespace) -> None:
    device = nm.device(options.device[0])
    on_gpu = device.backend != "cpu"
    data, queries = load(name, options.rows, device.name if on_gpu else None)
    queries = queries[:count]
    print(f"{name}: {len(data):,} x {data.shape[1]}, {len(queries):,} queries, k={k}")
    checked = queries if on_gpu else queries[:CHECKED_ON_CPU]
    truth = list(true_kth(data, checked, k)) if options.check else []

    figures = {}
    for label, search in contenders(data, len(queries), options):
        seconds, ids = median_seconds(partial(search, queries, k), on_gpu, options.seconds)
        ids = ids.reshape(len(queries), k)
        wrong = sum(
            int((farthest(data, queries[piece], ids[piece]) > kth * (1 + 2e-6)).sum())
            for piece, kth in truth
        )
        del search  # and with it the index
        figures[label] = seconds, f"{wrong / len(checked):.2%}" if truth else "unchecked"

    operations, bandwidth = options.limits or LIMITS.get(device.model, (np.inf, np.inf))
    values = len(data) * data.shape[1]
    limit = max(2 * len(queries) * values / operations, values / bandwidth)
    peers = [seconds for label, (seconds, _) in figures.items() if not label.startswith("nearmost")]
    for label, (seconds, share) in figures.items():
        print(
            f"  {label:30}{seconds * 1e3:11.3f} ms{share:>10} wrong"
            + (f"{min(peers) / seconds:8.2f}x the fastest peer" if peers else "")
            + (f"{limit / seconds:6.0%} of the limit" if limit > 0 else ""),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", help=f"of {', '.join(DATASETS)}, hard")
    parser.add_argument("--device", nargs="+", default=["cpu"], help="one, or variants of one")
    parser.add_argument("--rows", type=int, default=sys.maxsize, help="use only the first rows")
    parser.add_argument("--peers", nargs="*", choices=[*CPU_PEERS, *GPU_PEERS])
    parser.add_argument("--seconds", type=float, default=1.0, help="for repeats of each search")
    parser.add_argument(
        "--limits", nargs=2, type=float, metavar=("INT8_OPS", "BYTES"), help="a second"
    )
    parser.add_argument(
        "--check", action=argparse.BooleanOptionalAction, default=True, help="against float64"
    )
    options = parser.parse_args()

    device = nm.device(options.device[0])
    print(f"{device.model}, {device.compute_units} compute units, {', '.join(device.variants)}")
    for workload in options.workloads:
        name, *numbers = workload.split(":")
        count, k = (*map(int, numbers), *(QUERIES, 10)[len(numbers) :])
        for each in HARD if name == "hard" else [name]:
            run_workload(each, count, k, options)


if __name__ == "__main__":
    main()
