"""Times "auto" against each device over a grid of shapes, and transfers against PyTorch's."""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import nearmost as nm
import numpy as np
from timing import median_seconds

# A shape on which a device is expected to take longer than this is left out.
MOST_SECONDS = 0.7
MOST_BYTES = 6e9


def rows_like_embeddings(rng: np.random.Generator, count: int, width: int) -> Any:
    mixing = rng.standard_normal((16, width), np.float32) / 4
    rows = rng.standard_normal((count, 16), np.float32) @ mixing
    return np.tanh(rows, out=rows)


def calls_on(data: Any) -> Iterator[tuple[str, dict[str, int], Callable[..., Any]]]:
    for queries, k in ((1, 10), (30, 10), (300, 100), (1000, 10), (10_000, 10)):
        asked = np.resize(data[::7][:queries], (queries, data.shape[1])) + np.float32(0.05)
        yield "knn", {"queries": queries, "k": k}, partial(nm.knn, data, asked, k)
    for k in (8, 300):
        if k < len(data):
            yield "kmeans", {"k": k}, partial(nm.kmeans, data, k, max_iter=30)
    for queries in (10, 1000):
        if queries * len(data) <= 1e8:
            other = np.resize(data[:queries], (queries, data.shape[1])) + np.float32(0.05)
            yield "pairwise", {"queries": queries}, partial(nm.pairwise, data, other)


def time_grid(counts: list[int], widths: list[int], gpu: str) -> list[dict[str, Any]]:
    records = []
    for width, count in product(widths, counts):
        if 4 * count * width > MOST_BYTES:
            continue
        data = rows_like_embeddings(np.random.default_rng(0), count, width)
        for operation, shape, run in calls_on(data):
            advice = nm.recommend(operation, rows=count, dim=width, **shape)  # type: ignore[arg-type]
            if max(advice.seconds.values()) > MOST_SECONDS:
                continue
            seconds = {
                name: median_seconds(partial(run, device=name), False, 0.01)[0]
                for name in ("cpu", gpu)
            }
            run(device="auto")
            chosen = (stats := nm.last_stats()) and stats.device
            best = min(seconds.values())
            is_miss = seconds[str(chosen)] > max(1.25 * best, best + 1e-4)
            records.append({"call": [operation, count, width, shape], "miss": is_miss} | seconds)
            if is_miss:
                print(f"  {operation} {count:,} x {width} {shape}: took {chosen}; {seconds}")
    print(f"{sum(not each['miss'] for each in records)} of {len(records)} within 25% or 100 us")
    return records


def time_transfers(gpu: str) -> None:
    import torch

    for size in (1 << 20, 4 << 20, 32 << 20, 256 << 20, 2048 << 20):
        host = np.ones(size, np.uint8)
        there, tensor = nm.empty(size, "u1", device=gpu), torch.from_numpy(host)
        pinned, theirs = tensor.pin_memory(), tensor.to(gpu)
        timed: dict[str, Callable[[], Any]] = {
            "asarray": partial(nm.asarray, host, device=gpu),
            "pinned": partial(theirs.copy_, pinned),
            "PyTorch": partial(tensor.to, gpu),
            "back": partial(nm.copy, host, there),
            "PyTorch back": partial(tensor.copy_, theirs),
        }
        rates = (
            f"{name} {size / median_seconds(run, True, 0.1)[0] / 1e9:.1f};"
            for name, run in timed.items()
        )
        print(f"{size >> 20:5} MiB, GB/s:", *rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10**power for power in range(2, 8)])
    parser.add_argument("--widths", type=int, nargs="*", default=[16, 128, 768])
    parser.add_argument("--times", type=Path, help="a JSON file for every shape's times")
    options = parser.parse_args()
    gpu = nm.device("gpu")
    print(*nm.devices(), gpu.model)
    time_transfers(gpu.name)
    records = time_grid(options.rows, options.widths, gpu.name)
    if options.times:
        options.times.write_text(json.dumps(records))


if __name__ == "__main__":
    main()
