"""The sweep's cases of the vector operations."""

from collections.abc import Callable
from functools import partial
from typing import Any

import nearmost as nm
import numpy as np
from cases import Case, Site
from sweep_search import Cases, Shape, numpy_least, torch_distances, varied

FLOATS = ("float16", "float64")


def pairwise(site: Site) -> Cases:
    def make(shape: Shape) -> Case:
        from scipy.spatial.distance import cdist
        from sklearn.metrics import pairwise_distances

        def with_torch(a: Any, b: Any) -> Any:
            if not shape.on_host:
                return torch_distances(site.torch, shape, a, b)
            return torch_distances(site.torch, shape, a.cuda(), b.cuda()).cpu()

        peers: dict[str, Any] = {"torch": with_torch}
        if shape.metric in ("euclidean", "cosine"):
            peers["sklearn"] = partial(pairwise_distances, metric=shape.metric)
        if shape.metric == "euclidean" and shape.rows * shape.queries * shape.width < 10**8:
            peers["scipy"] = cdist
        return site.case(
            "", partial(nm.pairwise, **shape.formula), shape.arrays(site)[::-1], **peers
        )

    plain = Shape(20_000, queries=3000, k=0) if site.on_gpu else Shape(5000, k=0)
    shapes = [*varied(site, plain)]
    shapes += [Shape(rows, 100, count, 0) for rows in (100, 300_000) for count in (1, 7, 50)]
    shapes += [Shape(7, 100, 300_000, 0), Shape(50, 17, 100_000, 0), Shape(100, 4096, 100, 0)]
    return ((f"pairwise {shape}", partial(make, shape)) for shape in shapes)


def matmul(site: Site) -> Cases:
    def make(m: int, k: int, n: int, dtype: str) -> Case:
        arrays = site.cast(site.normal(m, k), dtype), site.cast(site.normal(k, n), dtype)
        peers = {"torch": lambda a, b: a @ b} | ({} if dtype == "float16" else {"numpy": np.matmul})
        return site.case("", nm.matmul, arrays, 0, **peers)

    long, side = (1_000_000, 4096) if site.on_gpu else (100_000, 1000)
    shapes = [
        (100, 100, 100),
        (300, 17, 300),
        (side, 384, side),
        (side, 17, side),
        (100, long, 100),
    ]
    shapes += [(count, 384, long) for count in (1, 7, 50)] + [
        (long, 384, count) for count in (1, 7, 50)
    ]
    cases = [(*shape, "float32") for shape in shapes] + [
        (side, 384, side, dtype) for dtype in FLOATS
    ]
    return (
        (f"matmul {m:,} x {k:,} x {n:,}, {dtype}", partial(make, m, k, n, dtype))
        for m, k, n, dtype in cases
    )


def topk(site: Site) -> Cases:
    def make(rows: int, width: int, k: int, dtype: str) -> Case:
        scores = site.cast(site.normal(rows, width), dtype)
        return site.case(
            "",
            partial(nm.topk, k=k, largest=False),
            (scores,),
            torch=lambda x: x.topk(k, largest=False),
            numpy=partial(numpy_least, k=k),
        )

    shapes = [
        (rows, width, k)
        for rows, width in (
            (100_000, 17),
            (100_000, 100),
            (3000, 1000),
            (300, 30_000),
            (7, 1_000_000),
            (1, 30_000),
            (1, 10_000_000),
        )
        for k in (1, 10, 50, 5000)
        if k <= width
    ]
    cases = [(*shape, "float32") for shape in shapes] + [
        (300, 30_000, 50, dtype) for dtype in FLOATS
    ]
    return (
        (f"topk {rows:,} x {width:,}, k={k}, {dtype}", partial(make, rows, width, k, dtype))
        for rows, width, k, dtype in cases
    )


def pool(site: Site) -> Cases:
    def make(shape: tuple[int, int, int], mode: str, dtype: str) -> Case:
        tokens = site.cast(site.normal(*shape), dtype)
        mask = site.placed(
            np.arange(shape[1]) < site.rng.integers(shape[1] // 2, shape[1] + 1, (shape[0], 1))
        )
        peers: dict[str, Any] = {
            "torch": lambda x, mask: x.masked_fill(~mask[..., None], -np.inf).amax(1)
        }
        if mode == "mean":
            peers["torch"] = lambda x, mask: (
                (mask[:, None].to(x.dtype) @ x)[:, 0] / mask.sum(1, keepdim=True)
            )
        return site.case("", partial(nm.pool, mode=mode), (tokens, mask), **peers)

    shapes = [
        (1, 17, 384),
        (7, 100, 1000),
        (300, 100, 384),
        (30_000, 7, 17),
        (7, 300, 4096),
        (1, 100_000, 100),
    ]
    cases = [(shape, mode, "float32") for shape in shapes for mode in ("mean", "max")]
    cases += [(shapes[2], "mean", dtype) for dtype in FLOATS]
    return (
        (f"pool {shape}, {mode}, {dtype}", partial(make, shape, mode, dtype))
        for shape, mode, dtype in cases
    )


def maps(site: Site) -> Cases:
    calls: dict[
        str, tuple[int, Callable[..., Any], Callable[..., Any], Callable[..., Any] | None]
    ] = {
        "add": (2, nm.add, lambda a, b: a + b, np.add),
        "scale": (1, partial(nm.scale, factor=3), lambda a: a * 3, lambda a: a * 3),
        "relu": (1, nm.relu, lambda a: a.relu(), lambda a: np.maximum(a, 0)),
        "dot": (
            2,
            nm.dot,
            lambda a, b: site.torch.linalg.vecdot(a, b),
            partial(np.einsum, "ij,ij->i"),
        ),
        "normalize": (1, nm.normalize, lambda a: site.torch.nn.functional.normalize(a), None),
        "softmax": (1, nm.softmax, lambda a: a.softmax(-1), None),
    }

    def make(call: str, rows: int, width: int, dtype: str) -> Case:
        count, ours, torch, numpy = calls[call]
        arrays = tuple(site.cast(site.normal(rows, width), dtype) for _ in range(count))
        return site.case("", ours, arrays, 0, torch=torch, **({"numpy": numpy} if numpy else {}))

    values = 100_000_000 if site.on_gpu else 10_000_000
    shapes = [
        (300, 100, "float32"),
        *((values // width, width, "float32") for width in (2, 17, 100, 4096)),
    ]
    shapes += [(values // 100, 100, dtype) for dtype in FLOATS]
    return (
        (f"{call} {rows:,} x {width}, {dtype}", partial(make, call, rows, width, dtype))
        for call in calls
        for rows, width, dtype in shapes
        if width == 100 or call not in ("add", "scale", "relu")
    )
