"""The filters never reject a true neighbour, whatever the data's scale or shape."""

import nearmost as nm
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_exact, assert_same_bits
from strategies import awkward_rows


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    problem=awkward_rows(),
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
