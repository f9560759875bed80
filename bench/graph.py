"""Times graph indexes beside each installed peer: the build, and a curve of recall against speed.

Each library's effort grows until it reaches the highest recall of interest, or stops gaining.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import nearmost as nm
import numpy as np
from peers import load_faiss, load_flashlib
from timing import median_seconds

from search import float64, load

# Each builds an index, and returns its settings: functions of the queries and the effort.
Search = Callable[[Any, int], Any]
K = 10
EFFORTS = (10, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128, 192, 256, 384, 512)
RECALLS = (0.9, 0.95, 0.99, 0.999)
# With 32 links at its lowest level, an HNSW index is as large as nearmost's.
HNSW_LINKS, HNSW_EFFORT = 16, 200


def nearmost(device: str, data: Any) -> list[Search]:
    index = nm.GraphIndex(data, device=device, copy=False)
    return [lambda queries, ef: index.search(queries, K, ef=ef).ids]


def hnswlib(data: Any) -> list[Search]:
    from hnswlib import Index

    index = Index("l2", data.shape[1])
    index.init_index(len(data), M=HNSW_LINKS, ef_construction=HNSW_EFFORT)
    index.add_items(data, num_threads=len(os.sched_getaffinity(0)))

    def search(queries: Any, ef: int) -> Any:
        index.set_ef(ef)
        return index.knn_query(queries, K)[0].astype(np.int64)

    return [search]


def faiss(kind: str, data: Any) -> list[Search]:
    index = load_faiss().index_factory(data.shape[1], f"HNSW{HNSW_LINKS},{kind}")
    index.hnsw.efConstruction = HNSW_EFFORT
    index.train(data)
    index.add(data)

    def search(queries: Any, ef: int) -> Any:
        index.hnsw.efSearch = ef
        return index.search(queries, K)[1]

    return [search]


def usearch(data: Any) -> list[Search]:
    from usearch.index import Index

    index = Index(ndim=data.shape[1], metric="l2sq", connectivity=HNSW_LINKS)
    index.add(np.arange(len(data)), data)

    def search(queries: Any, ef: int) -> Any:
        index.expansion_search = ef
        return index.search(queries, K).keys.astype(np.int64)

    return [search]


def symphony(data: Any) -> list[Search]:
    from rabitqlib import SymqgIndex

    index = SymqgIndex(data.shape[1], max_degree=2 * HNSW_LINKS, seed=0)
    index.add(data)
    return [lambda queries, ef: index.search(queries, K, ef, num_threads=0)[0]]


def flashlib(data: Any) -> list[Search]:
    library = load_flashlib()
    index = library.flash_cagra_build(data)

    def search(width: int, queries: Any, effort: int) -> Any:
        if effort & (effort - 1) or not 16 * width <= effort <= 256:
            return None
        return library.flash_cagra_search(index, queries, K, itopk_size=effort, search_width=width)[
            1
        ]

    return [partial(search, width) for width in (1, 2, 4)]


CPU_PEERS: dict[str, Callable[[Any], list[Search]]] = {
    "hnswlib": hnswlib,
    "faiss": partial(faiss, "Flat"),
    "faiss-sq8": partial(faiss, "SQ8"),
    "usearch": usearch,
    "symphonyqg": symphony,
}
GPU_PEERS: dict[str, Callable[[Any], list[Search]]] = {"flashlib": flashlib}


def recall_of(data: Any, queries: Any, ids: Any, farthest: Any) -> float:
    """Judged by distance in float64, so that a tie counts."""
    found = 0
    for piece in (slice(i, i + 1000) for i in range(0, len(queries), 1000)):
        distances = ((float64(data[ids[piece]]) - float64(queries[piece])[:, None]) ** 2).sum(
            -1
        ) ** 0.5
        found += int(((distances <= farthest[piece] * (1 + 2e-6)) & (ids[piece] >= 0)).sum())
    return found / (K * len(queries))


def curve_of(
    searches: list[Search], queries: Any, judge: Callable[[Any], float], timer: Callable[..., Any]
) -> Iterator[tuple[float, float]]:
    for search in searches:
        for effort in EFFORTS:
            if search(queries, effort) is not None:
                seconds, ids = timer(partial(search, queries, effort))
                yield (recall := judge(ids)), len(queries) / seconds
                if recall >= RECALLS[-1]:
                    break


def speed_at(curve: list[tuple[float, float]], recall: float) -> float:
    """The best of any point at that recall or above, or on the line between two points."""
    between = [
        slow
        * (fast / slow)
        ** (np.log((1 - recall) / (1.00001 - high)) / np.log((1.00001 - low) / (1.00001 - high)))
        for low, fast in curve
        for high, slow in curve
        if low < recall < high
    ]
    return float(max([speed for reached, speed in curve if reached >= recall] + between, default=0))


def run_workload(name: str, options: argparse.Namespace) -> dict[str, list[tuple[float, float]]]:
    device = nm.device(options.device)
    on_gpu = device.backend != "cpu"
    data, queries = load(name, options.rows, device.name if on_gpu else None)
    queries = queries[: options.queries]
    print(f"{name}: {len(data):,} x {data.shape[1]}, {len(queries):,} queries, k={K}")
    farthest = float64(nm.knn(data, queries, K, device=options.device).distances[:, -1:])
    judge = partial(recall_of, data, queries, farthest=farthest)
    timer = partial(median_seconds, on_gpu=on_gpu, budget=options.seconds)

    curves = {}
    peers = GPU_PEERS if on_gpu else CPU_PEERS
    wanted = {label: peers[label] for label in (peers if options.peers is None else options.peers)}
    for label, build in ({"nearmost": partial(nearmost, options.device)} | wanted).items():
        try:
            for _ in range(2 if on_gpu else 1):  # the first loads or compiles the kernels
                start = time.perf_counter()
                searches = build(data)
                if on_gpu:
                    sys.modules["torch"].cuda.synchronize()
                built = time.perf_counter() - start
        except ModuleNotFoundError as error:
            print(f"  ({label} is left out: {error})")
            continue
        curve = curves[label] = list(curve_of(searches, queries, judge, timer))
        one, _ = timer(partial(searches[0], queries[:1], 64))
        speeds = "".join(f"{speed_at(curve, recall):12,.0f}/s at {recall}" for recall in RECALLS)
        print(
            f"  {label:11}built in {built:6.2f} s{speeds}; one query {one * 1e6:.0f} us", flush=True
        )

    index = nm.GraphIndex(data, device=options.device, copy=False)
    for recall in RECALLS[:3]:
        seconds, result = timer(partial(index.search, queries, K, recall=recall))
        print(
            f"  recall={recall}: {judge(result.ids):.4f}, {len(queries) / seconds:,.0f}/s "
            f"({result.stats.path}, ef={result.stats.ef})"
        )
    return curves


def draw(curves: dict[str, dict[str, list[tuple[float, float]]]], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(len(curves), 3)
    rows = -(-len(curves) // columns)
    figure = Figure(figsize=(4 * columns, 3.2 * rows), dpi=90, layout="constrained")
    labels = ["nearmost", *CPU_PEERS, *GPU_PEERS]
    for place, (title, by_library) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=title, xscale="logit", yscale="log")
        for label, curve in by_library.items():
            best = [
                (r, s) for r, s in sorted(curve) if not any(r2 > r and s2 > s for r2, s2 in curve)
            ]
            shown = np.minimum(best, [0.9997, np.inf])
            axes.plot(*shown.T, ".-", label=label, color=f"C{labels.index(label)}")
        axes.set(xlabel=f"recall, k={K}", ylabel="queries a second", xlim=(0.8, 0.9998))
        axes.set_xticks(RECALLS, map(str, RECALLS))
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3, which="both")
        axes.legend(fontsize=8)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=sys.maxsize, help="use only the first rows")
    parser.add_argument("--queries", type=int, default=sys.maxsize)
    parser.add_argument("--peers", nargs="*", choices=[*CPU_PEERS, *GPU_PEERS])
    parser.add_argument("--seconds", type=float, default=0.3, help="for repeats of each search")
    parser.add_argument("--curves", type=Path, help="a JSON file to which the curves are added")
    parser.add_argument("--plot", type=Path, help="draw them, with those already in that file")
    options = parser.parse_args()

    device = nm.device(options.device)
    print(f"{device.model}, {device.compute_units} compute units, {', '.join(device.variants)}")
    curves = (
        json.loads(options.curves.read_text()) if options.curves and options.curves.exists() else {}
    )
    for name in options.workloads:
        curves[f"{name}, {device.model}"] = run_workload(name, options)
        if options.curves:
            options.curves.write_text(json.dumps(curves))
    if options.plot:
        draw(curves, options.plot)


if __name__ == "__main__":
    main()
