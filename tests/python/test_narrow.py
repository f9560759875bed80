"""Rows of a few columns, which the CPU searches through a k-d tree."""

import nearmost as nm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_exact, assert_same_bits


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    width=st.integers(1, 5),
    levels=st.sampled_from([2, 9, 10**6]),
    scale=st.sampled_from([("f4", 1), ("f4", 1e-30), ("f4", 1e30), ("f8", 1e-200), ("f8", 1e200)]),
    offset=st.sampled_from([0, 10**5]),
    k=st.sampled_from([1, 10, 4000]),
    metric=st.sampled_from(["euclidean", "sqeuclidean"]),
)
def test_the_tree_gives_the_bits_of_measuring_every_row(width, levels, scale, offset, k, metric):
    rng = np.random.default_rng(width)
    rows = ((rng.integers(0, levels, (3030, width)) + offset) * float(scale[1])).astype(scale[0])
    data, queries = rows[:3000], rows[2990:]
    index = nm.ExactIndex(data, rng.permutation(3000), metric=metric, device="cpu")
    index.remove(np.arange(0, 3000, 11))
    for filters in ({}, {"allow": np.arange(2000), "exclude": rng.integers(0, 3000, (40, 50))}):
        expected = index.search(queries, k, path="exhaustive", **filters)
        assert_same_bits(index.search(queries, k, path="sieve", **filters), expected)


@pytest.mark.parametrize("width", [2, 3, 7])
def test_few_rows_are_measured(width, rng):
    data = rng.random((20_000, width), "f4")
    result = nm.knn(data, data[:600] + 0.01, device="cpu")
    assert_exact(result, data, data[:600] + 0.01)
    assert result.stats.rows_measured < 600 * 11


def test_a_radius_bounds_the_descent(rng):
    data = rng.random((5000, 2))
    offsets, _, ids = nm.ExactIndex(data, device="cpu").within(data[:50], 0.03)
    inside = np.linalg.norm(data[:50, None] - data, axis=2) <= 0.03
    np.testing.assert_array_equal(np.diff(offsets), inside.sum(1))
    assert inside[np.repeat(np.arange(50), np.diff(offsets)), ids].all()


def test_a_bad_query_is_named(rng):
    queries = rng.random((50, 2))
    queries[31, 1] = np.nan
    with pytest.raises(ValueError, match="row 31 of queries"):
        nm.ExactIndex(rng.random((5000, 2)), device="cpu").search(queries)
