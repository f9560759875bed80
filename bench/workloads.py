"""The benchmarks' data sets. Each is made from a fixed seed, and the slow ones are cached."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import nearmost as nm
import numpy as np

Rows = np.ndarray[Any, Any]

QUERIES = 10_000
HARD_ROWS = 200_000
CACHE = Path(__file__).parents[1] / "build" / "data"
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def fashion(rows: int) -> tuple[Rows, Rows]:
    """Fashion-MNIST (Zalando Research), in [0, 1]."""
    train, test = (images.astype(np.float32) / 255 for images in _images())
    return train[:rows], test


def rootsift(rows: int) -> tuple[Rows, Rows]:
    """RootSIFT descriptors of Fashion-MNIST's images, at 16 points of each."""
    descriptors = _cached("rootsift", _describe_images)
    return descriptors[: min(rows, 1_000_000)], descriptors[-10 * QUERIES :: 10].copy()


def embed(rows: int) -> tuple[Rows, Rows]:
    """Synthetic embeddings: 2,000 topics in 48 dimensions, through a random network, to 768."""
    network = _Network(768)

    def piece(seed: int) -> Rows:
        rng = np.random.default_rng([1, seed])
        topics = rng.integers(0, len(network.centres), QUERIES)
        made: Rows = network.rows(np, topics, partial(rng.standard_normal, dtype=np.float32))
        return made

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        queries, *pieces = pool.map(piece, range(1 + -(-min(rows, 1_000_000) // QUERIES)))
    return np.concatenate(pieces)[:rows], queries


def huge(rows: int) -> tuple[Any, Any]:
    """The `embed` recipe at 128 dimensions and 100 million rows, made on the GPU with PyTorch."""
    made = made_on_gpu(128, min(rows, 100_000_000) + QUERIES)
    return made[QUERIES:], made[:QUERIES]


def made_on_gpu(width: int, rows: int) -> Any:
    import torch

    torch.manual_seed(0)
    network = _Network(width, lambda array: torch.from_numpy(array).cuda())
    made = torch.empty((rows, width), device="cuda")
    for piece in made.split(1_000_000):
        topics = torch.randint(len(network.centres), (len(piece),), device="cuda")
        piece.copy_(network.rows(torch, topics, partial(torch.randn, device="cuda")))
    return made


def text(rows: int) -> tuple[Rows, Rows]:
    """all-MiniLM-L6-v2 embeddings of the sentences in Python's own documentation strings."""
    embeddings = _cached("text", _embed_sentences)
    return embeddings[2000:][:rows], embeddings[:2000]


def _hard(
    width: int, spoil: Callable[[Rows, np.random.Generator], Any], rows: int
) -> tuple[Rows, Rows]:
    rng = np.random.default_rng(2)
    normal = rng.standard_normal((min(rows, HARD_ROWS) + QUERIES, width), np.float32)
    made = spoil(normal, rng).astype(np.float32)
    return made[QUERIES:], made[:QUERIES]


def _clusters(rows: Rows, rng: np.random.Generator) -> Rows:
    made: Rows = rows + rng.normal(0, 1000, (100, rows.shape[1]))[rng.integers(0, 100, len(rows))]
    return made


def _scale(part: Any, factor: float, rows: Rows, rng: np.random.Generator) -> Rows:
    rows[part] *= factor
    return rows


HARD = {
    "gaussian": partial(_hard, 768, lambda rows, rng: rows),
    "uniform3": partial(_hard, 3, lambda rows, rng: rng.random(rows.shape)),
    "clusters": partial(_hard, 128, _clusters),
    "copies": partial(
        _hard, 128, lambda rows, rng: np.where(rng.random((len(rows), 1)) < 0.5, rows[0], rows)
    ),
    "column": partial(_hard, 128, partial(_scale, np.s_[:, 0], 100)),
    "outlier": partial(_hard, 128, partial(_scale, -1, 1e6)),
}

DATASETS: dict[str, Callable[[int], tuple[Any, Any]]] = {
    **{make.__name__: make for make in (fashion, rootsift, embed, text, huge)},
    **HARD,
}


class _Network:
    """The fixed parts of the `embed` recipe. `rows` works on NumPy's arrays or PyTorch's."""

    def __init__(self, width: int, convert: Callable[[Any], Any] = np.asarray) -> None:
        normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
        self.centres, self._first, self._second, self._shared = (
            convert(normal(shape)) for shape in ((2000, 48), (48, 1024), (1024, width), (width,))
        )
        self._decay = convert(np.arange(1, 49, dtype=np.float32) ** -0.35)

    def rows(self, library: Any, topics: Any, normal: Callable[[Any], Any]) -> Any:
        latent = (self.centres[topics] + 0.9 * normal((len(topics), 48))) * self._decay
        rows = library.tanh(latent @ self._first / 3.5) @ self._second / 32
        rows = rows / rows.std() + 0.15 * normal(rows.shape) + 0.7 * self._shared
        return rows / (rows * rows).sum(1)[:, None] ** 0.5


def _cached(name: str, make: Callable[[], Rows]) -> Rows:
    path = CACHE / f"{name}.npy"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(draft := CACHE / f"{name}.draft.npy", make())
        draft.replace(path)
    rows: Rows = np.load(path)
    return rows


def _images() -> list[Rows]:
    return [nm.read(FASHION / f"{part}-images-idx3-ubyte.gz") for part in ("train", "t10k")]


def _describe_images() -> Rows:
    import cv2

    cv2.setNumThreads(1)
    grid = (6, 11, 16, 21)

    def describe(images: Rows) -> Rows:
        sift = cv2.SIFT.create()
        points = [cv2.KeyPoint(x, y, 2.5, 0) for y in grid for x in grid]
        return np.concatenate([sift.compute(image, points)[1] for image in images])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        images = np.concatenate(_images()).reshape(-1, 28, 28)
        descriptors = np.concatenate(list(pool.map(describe, np.array_split(images, 140))))
    descriptors = descriptors[descriptors.any(axis=1)]
    roots: Rows = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))
    return roots


def _embed_sentences() -> Rows:
    import re
    import sysconfig

    from sentence_transformers import SentenceTransformer

    sentences: dict[str, None] = {}
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        if "site-packages" not in path.parts:
            prose = " ".join(path.read_text(errors="replace").replace("#", " ").split())
            sentences |= dict.fromkeys(
                re.findall(r"[A-Z][a-z]* (?:[^\s.]+ ){3,40}[^\s.]+\.(?= )", prose)
            )
    order = np.random.default_rng(3).permutation(len(sentences))
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    embeddings: Rows = model.encode(np.array(list(sentences))[order].tolist())
    return embeddings
