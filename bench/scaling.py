"""Times work on data that is larger than a GPU's memory limit, and on Dask's workers.

`huge`, `streamed` and `codes` need a CUDA GPU and PyTorch. `workers` and `growth` run anywhere.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import nearmost as nm
import numpy as np
from timing import median_seconds
from workloads import DATASETS, QUERIES, made_on_gpu

CHECKED = 100


def seconds(run: Callable[[], Any]) -> float:
    return median_seconds(run, on_gpu="torch" in sys.modules, budget=0.2)[0]


@contextmanager
def limited(device: str, bytes: float) -> Iterator[None]:
    memory = nm.device(device).memory
    memory.limit = memory.stats().in_use + int(bytes)
    try:
        yield
    finally:
        memory.limit = None


def huge(device: str) -> None:
    import torch

    for name in ("rootsift", "huge"):
        data, queries = (torch.as_tensor(it, device="cuda") for it in DATASETS[name](10**8))
        index = nm.ExactIndex(data, copy=False, device=device)
        time = seconds(partial(index.search, queries))
        some = queries[:: QUERIES // CHECKED].double()
        nearest = [
            torch.cdist(some, part.double()).topk(10, largest=False) for part in data.split(10**6)
        ]
        kth = torch.cat([each.values for each in nearest], 1).topk(10, largest=False).values[:, -1:]
        found = data[index.search(queries).ids[:: QUERIES // CHECKED]].double()
        recall = ((found - some[:, None]).norm(dim=2) <= kth * (1 + 2e-6)).double().mean()
        rate = len(data) * QUERIES / time
        print(f"{name}: {1e3 * time:.2f} ms, {rate:.3g} pairs/s, recall {recall:.4f}")
        del data, index
        torch.cuda.empty_cache()


def host_set(width: int, gigabytes: float) -> tuple[Any, Any]:
    rows = made_on_gpu(width, int(gigabytes * 2**28) // width + 100_000).cpu().numpy()
    sys.modules["torch"].cuda.empty_cache()
    return rows[100_000:], rows[:100_000]


def streamed(device: str) -> None:
    """Under a limit of an eighth of the data, beside one plain upload and the resident call."""
    for width in (128, 768):
        data, queries = host_set(width, 16)
        there = nm.asarray(data, device=device)
        copying = seconds(partial(nm.copy, there, data))
        print(
            f"{data.shape}: upload {1e3 * copying:.0f} ms, {data.nbytes / copying / 1e9:.1f} GB/s"
        )
        jobs: dict[str, tuple[Callable[..., Any], int]] = {
            f"knn, {count} queries": (partial(nm.knn, queries=queries[:count]), 1)
            for count in (1, 10_000, 100_000)
        }
        # Three updates, and the pass that gives the labels.
        jobs["kmeans"] = partial(nm.kmeans, k=1024, init=data[:1024], max_iter=3, tol=0), 4
        jobs["pairwise"] = partial(nm.pairwise, b=queries[:4]), 1
        for name, (job, passes) in jobs.items():
            resident = seconds(partial(job, there, device=device))
            with limited(device, data.nbytes / 8):
                time = seconds(partial(job, data, device=device))
            share = max(passes * copying, resident) / time
            print(f"  {name}: {1e3 * time:.0f} ms; resident {1e3 * resident:.0f}; {share:.0%}")


def codes(device: str) -> None:
    """Indexes whose codes fit but whose rows do not: milliseconds for 1, 100 and all queries."""
    for kind, width, gigabytes, share in (
        (nm.ExactIndex, 128, 32, 0.36),
        (nm.ExactIndex, 768, 32, 0.31),
        (nm.GraphIndex, 768, 6, 0.45),
    ):
        data, queries = host_set(width, gigabytes)
        effort: dict[str, Any] = {"ef": 64} if kind is nm.GraphIndex else {}
        print(f"{kind.__name__}, {data.shape}")
        for limit, copy in ((2, True), (share, True), (share, False)):
            with limited(device, limit * data.nbytes):
                index = kind(data, copy=copy, device=device)
                times = (
                    seconds(partial(index.search, queries[:count], **effort))
                    for count in (1, 100, QUERIES)
                )
                stats = index.stats
                print(
                    f"  {copy=}, {index.memory_bytes / 1e9:.1f} GB on the GPU, built in "
                    f"{stats.upload_seconds + stats.compute_seconds:.1f} s: "
                    + ", ".join(f"{1e3 * each:.2f}" for each in times)
                )
                del index


def on_workers(count: int, rows: int) -> Iterator[tuple[str, float]]:
    import dask.array as da
    import nearmost.dask as nd
    from distributed import Client

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=count, **options) as client, nm.using(threads=1):
        data, queries = DATASETS["rootsift"](rows)
        addresses = client.scheduler_info()["workers"]
        parts = zip(np.array_split(data, count), addresses, strict=True)
        spread = da.concatenate(
            [
                da.from_delayed(client.scatter(part, workers=it), part.shape, "f4")
                for part, it in parts
            ]
        )
        index = nd.ShardedIndex(spread, device="cpu")
        yield "knn", seconds(partial(nd.knn, spread, queries[:5000], device="cpu"))
        yield "index", seconds(partial(index.search, queries[:5000]))
        settings = {"init": data[:1024], "max_iter": 10, "tol": 0, "device": "cpu"}
        yield "kmeans", seconds(partial(nd.kmeans, spread, 1024, **settings))


def workers(device: str) -> None:
    one, two = (dict(on_workers(count, 1_000_000)) for count in (1, 2))
    for name, time in one.items():
        print(f"{name}: {time:.2f} s on one, {two[name]:.2f} on two: {time / two[name]:.2f} times")


GROWN = """
import time, numpy as np, nearmost as nm, nearmost.dask as nd, dask.array as da
rows = np.random.default_rng(0).random(({rows}, 128), "f4")
spread = da.from_array(rows, (50_000, -1), name=False)
nm.set_default_device("{device}")
memory = nm.device("{device}").memory
memory.limit = {limit}
def resident(fact):
    return int(open("/proc/self/status").read().split(fact)[1].split()[0])
before, start = resident("VmRSS:"), time.perf_counter()
{job}
more = (resident("VmHWM:") - before) / 1e3
print(f"{{time.perf_counter() - start:.2f}} s, pool {{memory.stats().peak / 1e6:.0f}} MB,",
      f"process +{{more:.0f}} MB")
"""


def growth(device: str) -> None:
    """Each job at two sizes, in a process of its own. The streamed ones have one limit for both."""
    for job, limit in (
        ("nm.knn(rows, rows[:2000])", 12 << 20),
        ("nm.kmeans(rows, 100, max_iter=5, tol=0)", 12 << 20),
        ("nd.knn(spread, rows[:2000])", None),
        ("nd.kmeans(spread, 100, max_iter=5, tol=0)", None),
    ):
        for rows in (200_000, 2_000_000):
            print(f"{job}, {rows} rows: ", end="", flush=True)
            script = GROWN.format(rows=rows, job=job, limit=limit, device=device)
            subprocess.run([sys.executable, "-c", script], check=True)


def main() -> None:
    parts = {part.__name__: part for part in (huge, streamed, codes, workers, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.device)


if __name__ == "__main__":
    main()
