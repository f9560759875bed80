"""Seeded arrays of awkward shapes, types and strides."""

import ml_dtypes
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

QUICK = settings(max_examples=60, derandomize=True, deadline=None, database=None)
METRICS = [
    "euclidean",
    "sqeuclidean",
    "cosine",
    "dot",
    "manhattan",
    "chebyshev",
    "minkowski",
    "hamming",
    "jaccard",
    "bit_hamming",
    "bit_jaccard",
]
TYPES = [
    np.float32,
    np.float32,
    np.float64,
    np.float16,
    ml_dtypes.bfloat16,
    np.int8,
    np.uint8,
    bool,
    np.int16,
    np.int64,
]
LAYOUTS = [
    np.asarray,
    np.asarray,
    np.asfortranarray,
    lambda x: x[::-1].copy()[::-1],
    lambda x: x.repeat(2, -1)[..., ::2],
    lambda x: np.concatenate([x[..., :1], x], -1)[..., 1:],
    lambda x: x.swapaxes(0, x.ndim // 2).copy().swapaxes(0, x.ndim // 2),
]


@st.composite
def arrays(draw, shape, types=TYPES, is_signed=True):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype = draw(st.sampled_from(types))
    values = rng.uniform(-100 if is_signed and dtype != np.uint8 else 0, 120, shape)
    values *= rng.random(shape) < draw(st.sampled_from([1, 0.3]))
    return draw(st.sampled_from(LAYOUTS))(values.astype(dtype))


def result_type(*inputs):
    return np.float64 if any(x.dtype in (np.float64, np.int64) for x in inputs) else np.float32


def options_for(metric):
    return {"metric": metric, "p": 3.5 if metric == "minkowski" else None}


def rows_for(metric, rng, *shape):
    """Values that the metric takes, with ties where it counts."""
    if metric.startswith("bit_"):
        return rng.integers(0, 256, shape, np.uint8)
    if metric == "hamming":
        return rng.integers(0, 3, shape).astype(np.float32)
    return (rng.random if metric == "jaccard" else rng.standard_normal)(shape, np.float32)


@st.composite
def awkward_rows(draw):
    """Rows and 24 queries, of any scale, with clusters, copies and outliers."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.sampled_from([130, 700, 4000]))
    width = draw(st.sampled_from([1, 2, 3, 5, 7, 17, 33, 67, 130]))
    shape = (count + 24, width)
    rows = draw(st.sampled_from([rng.standard_normal, rng.random, rng.standard_cauchy]))(shape)
    if draw(st.booleans()):  # tight clusters
        rows += rng.normal(0, 300, (5, width))[rng.integers(0, 5, len(rows))]
    if draw(st.booleans()):  # duplicates, some of them queries
        rows[rng.random(len(rows)) < 0.4] = rows[0]
    if draw(st.booleans()):  # near-duplicates
        rows[1::3] = rows[0] * (1 + rng.normal(0, 1e-6, rows[1::3].shape))
    rows += draw(st.sampled_from([0, 1, 1e3, 1e6]))
    rows[rng.integers(0, len(rows), 3)] *= draw(st.sampled_from([1, 0, 1e-9, 1e3, 1e6]))
    rows *= 10.0 ** draw(st.integers(-15, 15))
    rows = rows.astype(draw(st.sampled_from([np.float32, np.float64])))
    return rows[:count], rows[count:]


def curved(rng, count, width, latent=10):
    """Rows near a surface of few dimensions, as embeddings are."""
    mixing = np.random.default_rng(1).standard_normal((latent, width))
    return np.tanh(rng.standard_normal((count, latent)) @ mixing / 4).astype("f4")
