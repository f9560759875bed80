"""Other libraries' exact searches. Each takes the rows and returns `search(queries, k) -> ids`."""

import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import nearmost as nm
import numpy as np

Search = Callable[[Any, int], Any]


def load_faiss() -> Any:
    # The OpenBLAS inside FAISS's wheel takes newer processors for old ones, and is then four times
    # slower. It reads this setting as it loads.
    variants = nm.device("cpu").variants
    if "avx2" in variants:
        os.environ.setdefault(
            "OPENBLAS_CORETYPE", "SkylakeX" if "avx512_vnni" in variants else "Haswell"
        )
    import faiss

    return faiss


def faiss_flat(data: Any) -> Search:
    index = load_faiss().IndexFlatL2(data.shape[1])
    index.add(data)
    return lambda queries, k: index.search(queries, k)[1]


def scikit_learn(data: Any) -> Search:
    from sklearn.neighbors import NearestNeighbors

    model = NearestNeighbors(algorithm="brute").fit(data)
    return lambda queries, k: model.kneighbors(queries, k, return_distance=False)


def numpy_product(data: Any) -> Search:
    half_norms = np.einsum("ij,ij->i", data, data) / 2

    def search(queries: Any, k: int) -> Any:
        pieces = np.array_split(queries, -(-len(queries) // 500))
        return np.concatenate(
            [np.argpartition(half_norms - q @ data.T, k - 1)[:, :k].copy() for q in pieces]
        )

    return search


def usearch_exact(data: Any) -> Search:
    from usearch.index import MetricKind, search

    return lambda queries, k: search(data, queries, k, MetricKind.L2sq, exact=True).keys


def torch_product(dtype: str, data: Any) -> Search:
    import torch

    rows = data.to(getattr(torch, dtype))
    norms = (data * data).sum(1).to(rows.dtype)

    def search(queries: Any, k: int) -> Any:
        pieces = queries.to(rows.dtype).split(2000)
        return torch.cat(
            [torch.addmm(norms, q, rows.T, alpha=-2).topk(k, largest=False).indices for q in pieces]
        )

    return search


class _NoCuteDsl(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """flashlib imports its CuTe DSL kernels at load. This stands in for them, as unavailable."""

    def find_spec(
        self, name: str, path: Any, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        is_theirs = name.startswith("flashlib.") and "cutedsl" in name.split(".")
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_theirs else None

    def exec_module(self, module: ModuleType) -> None:
        def unavailable(name: str) -> Callable[..., bool]:
            if name.startswith("__"):
                raise AttributeError(name)
            return lambda *arguments, **options: False

        vars(module)["__getattr__"] = unavailable


def load_flashlib() -> Any:
    if importlib.util.find_spec("cutlass") is None:
        sys.meta_path.insert(0, _NoCuteDsl())
    import flashlib

    return flashlib


def flashlib_knn(dtype: str, data: Any) -> Search:
    import torch

    flash_knn = load_flashlib().flash_knn
    rows = data.to(getattr(torch, dtype))
    return lambda queries, k: flash_knn(queries.to(rows.dtype), rows, k)[1]


CPU_PEERS: dict[str, Callable[[Any], Search]] = {
    "faiss": faiss_flat,
    "sklearn": scikit_learn,
    "numpy": numpy_product,
    "usearch": usearch_exact,
}
GPU_PEERS: dict[str, Callable[[Any], Search]] = {
    "torch-f32": partial(torch_product, "float32"),
    "torch-f16": partial(torch_product, "float16"),
    "flashlib-f32": partial(flashlib_knn, "float32"),
    "flashlib-f16": partial(flashlib_knn, "float16"),
}
