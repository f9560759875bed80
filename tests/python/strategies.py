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
