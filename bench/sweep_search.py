"""The sweep's cases of search and k-means. Each is a name and a function that makes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import nearmost as nm
import numpy as np
from cases import Case, Site
from peers import load_faiss
from workloads import HARD

Cases = Iterator[tuple[str, Callable[[], Case]]]

WIDTHS = (2, 17, 100, 384, 1000, 4096)
TYPES = ("float16", "float64", "int8", "uint8")
POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf, "minkowski": 3, "hamming": 0}
METRICS = ("cosine", "dot", *list(POWERS)[1:], "jaccard", "bit_hamming", "bit_jaccard")
# A peer on a GPU takes this many distances at a time.
PIECE_PAIRS = 2**29


@dataclass(frozen=True)
class Shape:
    rows: int = 30_000
    width: int = 100
    queries: int = 300
    k: int = 50
    dtype: str = "float32"
    metric: str = "euclidean"
    recipe: str = ""
    """One of the hard sets."""
    on_host: bool = False

    def __str__(self) -> str:
        plain = ("float32", "euclidean", "", False)
        odd = (self.dtype, self.metric, self.recipe, self.on_host and "on the host")
        facts = [f"{self.rows:,} x {self.width}", f"{self.queries:,} queries", f"k={self.k}"]
        shown = facts[: 1 + bool(self.queries)] + facts[2 : 2 + bool(self.k)]
        return ", ".join(shown + [str(fact) for fact in odd if fact not in plain])

    @property
    def formula(self) -> dict[str, Any]:
        return {"metric": self.metric, "p": 3 if self.metric == "minkowski" else None}

    def arrays(self, site: Site) -> tuple[Any, Any]:
        """Rows and queries near a subspace of at most 24 dimensions, as embeddings are."""
        if self.recipe:
            data, queries = HARD[self.recipe](self.rows)
            return site.placed(data), site.placed(queries[: self.queries])
        count, latent = self.rows + self.queries, min(self.width, 24)
        rows = site.normal(count, latent) @ (site.normal(latent, self.width) / latent**0.5)
        rows += 0.1 * site.normal(count, self.width)
        dtype = "uint8" if self.metric.startswith("bit") else self.dtype
        if dtype.endswith("int8"):
            rows = (30 * rows).clip(-127, 127) + 128 * (dtype == "uint8")
        rows = site.cast(
            {"jaccard": abs, "hamming": lambda x: x // 1}.get(self.metric, lambda x: x)(rows), dtype
        )
        rows = rows.cpu().numpy() if self.on_host else rows
        return rows[self.queries :], rows[: self.queries]


def varied(site: Site, plain: Shape, metrics: tuple[str, ...] = METRICS) -> Iterator[Shape]:
    yield from (replace(plain, width=width) for width in WIDTHS)
    yield from (replace(plain, dtype=dtype) for dtype in TYPES)
    # Minkowski's peers take seconds.
    yield from (
        replace(plain, metric=name, rows=plain.rows // (10 if name == "minkowski" else 1))
        for name in metrics
    )
    if site.on_gpu:
        yield replace(plain, on_host=True)


def search_shapes(site: Site) -> Iterator[Shape]:
    plain = Shape(rows=300_000) if site.on_gpu else Shape()
    yield from varied(site, plain)
    for rows in (100, 1000, 10_000):
        yield from (
            Shape(rows, queries=count, k=k) for count, k in ((1, 1), (7, 50), (300, 1), (300, 50))
        )
        yield from (
            Shape(rows, width, 100_000, k)
            for width, k in ((100, 1), (17, 50), (384, 10))
            if rows * width < 10**6
        )
    yield from (replace(plain, queries=count, k=k) for count in (1, 7, 300) for k in (1, 5000))
    yield from (
        replace(plain, queries=count, metric=name)
        for count in (1, 7)
        for name in ("euclidean", "manhattan", "bit_hamming")
    )
    yield from (Shape(1_000_000, queries=count) for count in (1, 7, 300))
    yield from (Shape(10_000_000, 17, count) for count in (1, 7))
    yield from (
        replace(plain, rows=200_000, width=HARD[name](1)[0].shape[1], recipe=name) for name in HARD
    )


def torch_distances(torch: Any, shape: Shape, a: Any, b: Any) -> Any:
    a, b = (each if each.is_floating_point() else each.float() for each in (a, b))
    if shape.metric == "cosine":
        return 1 - torch.nn.functional.normalize(a) @ torch.nn.functional.normalize(b).T
    if shape.metric == "dot":
        return -a @ b.T
    if shape.metric == "euclidean":
        return (
            torch.addmm((b * b).sum(1), a, b.T, alpha=-2)
            .add_((a * a).sum(1, keepdim=True))
            .clamp_(min=0)
            .sqrt_()
        )
    return torch.cdist(a.float(), b.float(), POWERS.get(shape.metric, 1))


def torch_search(torch: Any, shape: Shape, data: Any, once: bool) -> Callable[[Any], Any]:
    """With `once`, the rows' upload and norms are part of the search."""

    def prepare() -> tuple[Any, Any]:
        rows = torch.as_tensor(data, device="cuda")
        rows = rows if rows.is_floating_point() else rows.float()
        rows = torch.nn.functional.normalize(rows) if shape.metric == "cosine" else rows
        return rows, (rows * rows).sum(1) * (shape.metric == "euclidean")

    prepared = None if once else prepare()

    def run(queries: Any) -> Any:
        rows, norms = prepared or prepare()
        found = []
        for piece in (
            torch.as_tensor(queries, device="cuda")
            .to(rows.dtype)
            .split(max(PIECE_PAIRS // len(rows), 1))
        ):
            is_product = shape.metric in ("euclidean", "cosine", "dot")
            scores = (
                torch.addmm(norms, piece, rows.T, alpha=-2)
                if is_product
                else torch_distances(torch, shape, piece, rows)
            )
            found.append(scores.topk(min(shape.k, len(rows)), largest=False).indices)
        return torch.cat(found).cpu() if shape.on_host else torch.cat(found)

    return run


def numpy_least(scores: Any, k: int) -> Any:
    if k == 1:
        return scores.argmin(1)
    chosen = np.argpartition(scores, k - 1)[:, :k]
    return np.take_along_axis(chosen, np.argsort(np.take_along_axis(scores, chosen, 1)), 1)


def numpy_search(data: Any, half_norms: Any, queries: Any, k: int) -> Any:
    return numpy_least(half_norms - queries @ data.T, k)


def faiss_index(shape: Shape, data: Any) -> Any:
    """The metrics that it lacks get manhattan's work, or bit_hamming's."""
    faiss = load_faiss()
    names = {
        "euclidean": "L2",
        "cosine": "INNER_PRODUCT",
        "dot": "INNER_PRODUCT",
        "chebyshev": "Linf",
        "minkowski": "Lp",
        "jaccard": "Jaccard",
    }
    if shape.metric.startswith("bit"):
        index = faiss.IndexBinaryFlat(8 * data.shape[1])
    else:
        index = faiss.IndexFlat(
            data.shape[1], getattr(faiss, f"METRIC_{names.get(shape.metric, 'L1')}")
        )
        index.metric_arg = 3
    index.add(data)
    return index


def run_once(make: Callable[[], Callable[[], Any]]) -> Any:
    return make()()


def search_case(site: Site, shape: Shape, once: bool) -> Case:
    data, queries = shape.arrays(site)
    k, own = shape.k, site.own(queries)
    options: dict[str, Any] = shape.formula | {"device": site.device}
    ours = (
        partial(nm.knn, site.own(data), own, k, **options)
        if once
        else partial(nm.ExactIndex(data, **options).search, own, k)
    )
    if site.on_gpu:
        return Case(
            "", ours, {"torch": partial(torch_search(site.torch, shape, data, once), queries)}
        )

    from scipy.spatial import KDTree

    makers: dict[str, Callable[[], Callable[[], Any]]] = {
        "faiss": lambda: partial(faiss_index(shape, data).search, queries, k)
    }
    if once and shape.metric == "euclidean":
        makers["faiss"] = lambda: partial(load_faiss().knn, queries, data, k)
    if shape.width <= 3 and shape.metric == "euclidean":
        makers["scipy"] = lambda: partial(KDTree(data).query, queries, k, workers=-1)
    if shape.queries <= 7 and shape.metric == "euclidean" and k < shape.rows:
        makers["numpy"] = lambda: partial(
            numpy_search, data, np.einsum("ij,ij->i", data, data) / 2, queries, k
        )
    return Case(
        "",
        ours,
        {name: partial(run_once, make) if once else make() for name, make in makers.items()},
    )


def search(site: Site) -> Cases:
    return (
        (f"search {shape}", partial(search_case, site, shape, False))
        for shape in search_shapes(site)
    )


def knn(site: Site) -> Cases:
    return (
        (f"knn {shape}", partial(search_case, site, shape, True)) for shape in search_shapes(site)
    )


def within(site: Site) -> Cases:
    """The radius holds about k rows."""

    def make(shape: Shape) -> Case:
        data, queries = shape.arrays(site)
        index = nm.ExactIndex(data, device=site.device)
        radius = float(np.median(index.search(queries[:100].tolist(), shape.k).distances[:, -1]))
        peers: dict[str, Callable[[], Any]] = (
            {
                "torch": lambda: (
                    torch_distances(site.torch, shape, queries, data) <= radius
                ).nonzero()
            }
            if site.on_gpu
            else {"faiss": partial(faiss_index(shape, data).range_search, queries, radius**2)}
        )
        return Case("", partial(index.within, site.own(queries), radius), peers)

    shapes = [
        Shape(width=17),
        Shape(width=1000),
        Shape(queries=1),
        Shape(k=5000),
        Shape(500, 17, 100_000, 5),
        Shape(300_000, queries=1000, k=5),
    ]
    return ((f"within {shape}", partial(make, shape)) for shape in shapes)


def graph(site: Site) -> Cases:
    """Both keep 64 rows, or k, on their walks. PyTorch has no graph, so a GPU's peer is exact."""

    def build(data: Any) -> Any:
        import hnswlib

        index = hnswlib.Index("l2", data.shape[1])
        index.init_index(len(data), M=16, ef_construction=100)
        index.add_items(data)
        index.set_ef(64)
        return index

    def make(shape: Shape) -> Case:
        data, queries = shape.arrays(site)
        ours = partial(nm.GraphIndex, site.own(data), device=site.device)
        if not shape.queries:
            return Case("", ours, {} if site.on_gpu else {"hnswlib": partial(build, data)})
        peers = (
            {"torch": partial(torch_search(site.torch, shape, data, False), queries)}
            if site.on_gpu
            else {"hnswlib": partial(build(data).knn_query, queries, shape.k)}
        )
        return Case(
            "", partial(ours().search, site.own(queries), shape.k, ef=max(64, shape.k)), peers
        )

    plain = Shape(200_000 if site.on_gpu else 20_000, k=10)
    shapes = [replace(plain, width=width) for width in (2, 17, 384)]
    shapes += [
        replace(plain, queries=count, k=k) for count, k in ((1, 1), (7, 50), (7, 1000), (30_000, 1))
    ]
    shapes += [
        Shape(rows, width, 0, 0)
        for rows, width in ((100, 100), (5000, 2), (5000, 17), (5000, 1000))
    ]
    return ((f"graph {shape}", partial(make, shape)) for shape in shapes)


def kmeans(site: Site) -> Cases:
    """Five iterations from the same centres; or with queries, `predict`."""
    torch = site.torch

    def torch_labels(rows: Any, centres: Any) -> Any:
        norms = (centres * centres).sum(1)
        pieces = rows.split(PIECE_PAIRS // len(centres))
        return torch.cat(
            [torch.addmm(norms, piece, centres.T, alpha=-2).argmin(1) for piece in pieces]
        )

    def lloyd(data: Any, k: int) -> Any:
        rows = torch.as_tensor(data, device="cuda")
        rows = rows if rows.is_floating_point() else rows.float()
        centres = rows[:k]
        for _ in range(5):
            labels = torch_labels(rows, centres)
            centres = (
                torch.zeros_like(centres).index_add_(0, labels, rows)
                / labels.bincount(minlength=k).clamp(min=1)[:, None]
            )
        return torch_labels(rows, centres)

    def make(shape: Shape) -> Case:
        from sklearn.cluster import KMeans

        (data, queries), k = shape.arrays(site), shape.k
        fit = partial(
            nm.kmeans,
            site.own(data),
            k,
            init=site.own(data[:k]),
            max_iter=5,
            tol=0,
            device=site.device,
        )
        ours = (
            partial(fit().predict, site.own(queries), device=site.device) if shape.queries else fit
        )
        if site.on_gpu:
            return Case(
                "",
                ours,
                {
                    "torch": partial(torch_labels, queries, data[:k])
                    if shape.queries
                    else partial(lloyd, data, k)
                },
            )
        model = KMeans(k, init=data[:k].astype("f4"), max_iter=5, tol=0)
        theirs = load_faiss().Kmeans(
            shape.width, k, niter=5, min_points_per_centroid=1, max_points_per_centroid=len(data)
        )
        train = partial(theirs.train, data, init_centroids=data[:k].astype("f4"))
        if not shape.queries:
            return Case("", ours, {"sklearn": partial(model.fit, data), "faiss": train})
        train()
        return Case(
            "",
            ours,
            {
                "sklearn": partial(model.fit(data).predict, queries),
                "faiss": partial(theirs.assign, queries),
            },
        )

    plain = Shape(300_000 if site.on_gpu else 30_000, queries=0)
    shapes = [*varied(site, plain, ()), *(replace(plain, k=k) for k in (1, 7, 5000))]
    shapes += [Shape(rows, 17, 0, 7) for rows in (100, 1000, 3_000_000)]
    shapes += [
        replace(plain, rows=100_000, width=HARD[name](1)[0].shape[1], recipe=name, k=300)
        for name in HARD
    ]
    shapes += [
        Shape(5000, width, count, k)
        for width, count, k in (
            (100, 1, 50),
            (100, 300, 50),
            (2, 100_000, 7),
            (17, 100_000, 7),
            (30, 10_000, 8),
            (100, 100_000, 50),
            (384, 100_000, 7),
            (384, 30_000, 1000),
        )
    ]
    return (
        (f"{'predict' if shape.queries else 'kmeans'} {shape}", partial(make, shape))
        for shape in shapes
    )
