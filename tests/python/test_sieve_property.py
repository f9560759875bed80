"""The filters never reject a true neighbour, whatever the data's scale or shape."""

import nearmost as nm
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_exact, assert_same_bits


@st.composite
def problems(draw):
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


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    problem=problems(),
    metric=st.sampled_from(["euclidean", "sqeuclidean", "cosine", "dot"]),
    k=st.sampled_from([1, 2, 10, 40]),
)
def test_no_true_neighbour_is_rejected(variant, problem, metric, k):
    data, queries = problem
    index = nm.ExactIndex(data, metric=metric, device=variant)
    measured = index.search(queries, k, path="exhaustive")
    assert_same_bits(index.search(queries, k, path="sieve"), measured)
    assert_same_bits(index.search(queries[:3], k, path="sieve"), [part[:3] for part in measured])
    assert_same_bits(index.search(queries, k, path="direct"), measured)
    magnitudes = np.abs(measured.distances[measured.distances != 0])
    if ((magnitudes > 1e-37) & (magnitudes < np.inf)).all():  # all within float32's range
        assert_exact(measured, data, queries, metric)
