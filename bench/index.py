"""Times what keeps an index in use: adding, replacing, filters, range search, files and imports."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import nearmost as nm
import numpy as np
from peers import load_faiss
from timing import median_seconds

from graph import HNSW_EFFORT, HNSW_LINKS, K, curve_of, recall_of, speed_at
from search import float64, load


@dataclass
class Case:
    data: Any
    queries: Any
    device: str

    def median(self, run: Callable[[], Any]) -> tuple[float, Any]:
        return median_seconds(run, self.device != "cpu", 0.3)

    def judge(self, data: Any) -> Callable[[Any], float]:
        farthest = float64(nm.knn(data, self.queries, K, device=self.device).distances[:, -1:])
        return partial(recall_of, data, self.queries, farthest=farthest)

    def on_host(self) -> Any:
        return self.data if self.device == "cpu" else self.data.cpu().numpy()


def seconds_of(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def new_hnswlib(width: int, capacity: int) -> Any:
    from hnswlib import Index

    index = Index("l2", width)
    index.init_index(capacity, M=HNSW_LINKS, ef_construction=HNSW_EFFORT)
    index.set_num_threads(len(os.sched_getaffinity(0)))
    return index


def compare_with_fresh(case: Case, index: nm.GraphIndex, data: Any) -> None:
    judge = case.judge(data)
    for label, each in (("updated", index), ("fresh", nm.GraphIndex(data, device=case.device))):
        search = partial(lambda it, queries, ef: it.search(queries, K, ef=ef).ids, each)
        curve = list(curve_of([search], case.queries, judge, case.median))
        at_ef = "".join(f" {recall:.4f} {speed:9,.0f}/s;" for recall, speed in curve[:6:2])
        seconds, result = case.median(partial(each.search, case.queries, K))
        print(
            f"  {label:8}ef=10, 16, 24:{at_ef} at 0.99 {speed_at(curve, 0.99):,.0f}/s; "
            f"by default {judge(result.ids):.4f} at {len(case.queries) / seconds:,.0f}/s"
        )


def replace(case: Case) -> None:
    """Half the rows, in five rounds, by rows that the index has not seen."""
    count = len(case.data) * 2 // 3
    current = case.data[:count] + 0
    index = nm.GraphIndex(current, device=case.device)
    chosen = np.random.default_rng(0).permutation(count)[: count // 2]
    seconds = 0.0
    for places in np.array_split(np.arange(len(chosen)), 5):
        current[chosen[places]] = rows = case.data[count + places]
        seconds += seconds_of(partial(index.add, rows, chosen[places]))
    print(
        f"  replacing {len(chosen):,} of {count:,} rows: {seconds / len(chosen) * 1e6:.1f} us a row"
    )
    compare_with_fresh(case, index, current)


def add(case: Case) -> None:
    """A sixth of the rows for each size of batch, to an index that starts with half."""
    rows = case.on_host()
    start, part = len(rows) // 2, len(rows) // 6
    graph = nm.GraphIndex(rows[:start], device=case.device)
    adders = {"exact": nm.ExactIndex(rows[:start], device=case.device).add, "graph": graph.add}
    if case.device == "cpu":
        (peer := new_hnswlib(rows.shape[1], len(rows))).add_items(rows[:start])
        adders["hnswlib"] = peer.add_items
    for batch in (1, 100, part):
        pieces = [
            rows[first : min(first + batch, start + part)]
            for first in range(start, start + part, batch)
        ]
        times = {
            label: seconds_of(partial(list, map(adder, pieces))) for label, adder in adders.items()
        }
        each = "".join(f" {label} {seconds / part * 1e6:.1f};" for label, seconds in times.items())
        print(f"  adding {batch:,} at a time, us a row:{each}")
        start += part
    compare_with_fresh(case, graph, case.data[:start])


def filters(case: Case) -> None:
    rng, count = np.random.default_rng(0), len(case.data)
    for kind in (nm.ExactIndex, nm.GraphIndex):
        index = kind(case.data, device=case.device)
        search = partial(index.search, case.queries, K)
        print(f"  {kind.__name__}, ms: no filter {case.median(search)[0] * 1e3:.2f}")
        for parts in (2, 10, 100, 1000, 10000):
            grouped = kind(case.data, groups=rng.integers(parts, size=count), device=case.device)
            timed = {
                "allow": partial(search, allow=rng.permutation(count)[: count // parts]),
                "group": partial(
                    grouped.search,
                    case.queries,
                    K,
                    group=rng.integers(parts, size=len(case.queries)),
                ),
            }
            each = ((name, *case.median(run)) for name, run in timed.items())
            print(
                f"    1 row in {parts:,}:",
                *(f"{n} {s * 1e3:.2f} ({r.stats.path})" for n, s, r in each),
            )


def within(case: Case) -> None:
    index = nm.ExactIndex(case.data, device=case.device)
    peer = load_faiss().IndexFlatL2(case.data.shape[1]) if case.device == "cpu" else None
    if peer:
        peer.add(case.data)
    for k in (1, 100):
        seconds, nearest = case.median(partial(index.search, case.queries, k))
        radius = float(np.median(nearest.distances[:, -1].tolist()))
        ranged, found = case.median(partial(index.within, case.queries, radius))
        beside = ""
        if peer:
            theirs = seconds_of(partial(peer.range_search, case.queries, radius**2))
            beside = f"; FAISS {theirs * 1e3:.0f}"
        print(
            f"  within, {len(found.ids) / len(case.queries):.1f} rows a query: "
            f"{ranged * 1e3:.1f} ms; k={k} takes {seconds * 1e3:.1f}{beside}"
        )


def files(case: Case) -> None:
    """Beside plain writing, syncing and reading of as many bytes. Reads are from the disk."""
    index = nm.GraphIndex(case.data, device=case.device)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        path, plain = Path(folder, "index"), Path(folder, "plain")

        def write() -> None:
            with plain.open("wb") as file:
                file.write(content)
                os.fsync(file.fileno())

        def read(reader: Callable[[Path], Any]) -> None:
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            reader(path)

        index.save(path)
        content = path.read_bytes()
        timed: dict[str, Callable[[], Any]] = {
            "save": partial(index.save, path),
            "plain": write,
            "load": partial(read, partial(nm.load, device=case.device)),
            "plain ": partial(read, partial(np.fromfile, dtype="u1")),
        }
        rates = (
            f"{name} {len(content) / case.median(run)[0] / 1e9:.2f};" for name, run in timed.items()
        )
        print(f"  {len(content) / 1e6:.0f} MB, GB/s:", *rates, end=" ")
        print(f"mapping takes {case.median(partial(nm.load, path, mmap=True))[0] * 1e3:.2f} ms")


def imports(case: Case) -> None:
    faiss, rows = load_faiss(), case.on_host()
    judge = case.judge(case.data)
    (hnsw := new_hnswlib(rows.shape[1], len(rows))).add_items(rows)
    (flat := faiss.IndexHNSWFlat(rows.shape[1], HNSW_LINKS)).add(rows)

    def search_hnswlib(ef: int) -> Any:
        hnsw.set_ef(ef)
        return hnsw.knn_query(case.queries, K)[0].astype(np.int64)

    def search_faiss(ef: int) -> Any:
        flat.hnsw.efSearch = ef
        return flat.search(case.queries, K)[1]

    savers = (hnsw.save_index, partial(faiss.write_index, flat))
    for label, save, search in zip(
        ("hnswlib", "FAISS"), savers, (search_hnswlib, search_faiss), strict=True
    ):
        with tempfile.NamedTemporaryFile() as file:
            save(file.name)
            index: Any = nm.load(file.name, metric="l2", device=case.device)
        print(f"  {label}'s file loads in {index.stats.compute_seconds:.2f} s")
        for ef in (10, 20, 40, 80, 200):
            theirs, ids = case.median(partial(search, ef))
            ours, result = case.median(partial(index.search, case.queries, K, ef=ef))
            print(
                f"    ef={ef}: {judge(result.ids):.4f} for {judge(ids):.4f}, "
                f"{theirs / ours:.1f} times as fast"
            )


JOBS = {job.__name__: job for job in (add, replace, filters, within, files, imports)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=sys.maxsize, help="use only the first rows")
    parser.add_argument("--queries", type=int, default=sys.maxsize)
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    device = nm.device(options.device)
    for name in options.workloads:
        data, queries = load(name, options.rows, None if device.backend == "cpu" else device.name)
        case = Case(data, queries[: options.queries], device.name)
        print(
            f"{name}: {len(data):,} x {data.shape[1]}, {len(case.queries):,} queries, "
            f"on {device.model}"
        )
        for job in options.jobs:
            JOBS[job](case)


if __name__ == "__main__":
    main()
