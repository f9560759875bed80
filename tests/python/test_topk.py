"""topk against a stable sort."""

import nearmost as nm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import QUICK, arrays, result_type


def assert_top(result, scores, k, largest=True):
    values, indices = result
    wide = scores.astype(float)
    rising = np.unique(wide, return_inverse=True)[1].reshape(wide.shape)  # NaN sorts last
    order = np.argsort(-rising if largest else rising, kind="stable")[..., :k]
    filled = order.shape[-1]
    assert values.shape == indices.shape == (*scores.shape[:-1], k)
    assert (values.dtype, indices.dtype) == (result_type(scores), np.int64)
    np.testing.assert_array_equal(indices[..., :filled], order)
    np.testing.assert_array_equal(values[..., :filled], np.take_along_axis(wide, order, -1))
    assert (indices[..., filled:] == -1).all()
    assert (values[..., filled:] == (-np.inf if largest else np.inf)).all()


@QUICK
@given(
    data=st.data(),
    rows=st.sampled_from([(), (1,), (5,), (3, 2)]),
    length=st.sampled_from([1, 5, 64, 130, 1030, 5001, 70_003]),
    k=st.sampled_from([1, 3, 32, 33, 200, 2100]),
    largest=st.booleans(),
)
def test_random_shapes_types_and_strides(variant, data, rows, length, k, largest):
    scores = data.draw(arrays((*rows, length)))
    assert_top(nm.topk(scores, k, largest=largest, device=variant), scores, k, largest)


@pytest.mark.parametrize("length", [40, 3000, 200_001])
@pytest.mark.parametrize("k", [5, 2500])
@pytest.mark.parametrize("largest", [True, False])
def test_sorted_equal_and_special_scores(device, length, k, largest, rng):
    special = rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1], length)
    scores = np.float32(
        [np.arange(length), -np.arange(length), np.ones(length), special, [np.nan] * length]
    )
    assert_top(nm.topk(scores, k, largest=largest, device=device), scores, k, largest)


@pytest.mark.large
def test_k_in_the_millions(device, rng):
    scores = rng.integers(0, 100, (2, 2**21 + 999), np.uint8)
    for k in (2**21 + 5, 2**21 + 2000):
        assert_top(nm.topk(scores, k, device=device), scores, k)


def test_a_million_short_rows(device, rng):
    scores = rng.random((1_000_000, 12), np.float32)
    assert_top([part[::999] for part in nm.topk(scores, 8, device=device)], scores[::999], 8)


@pytest.mark.large
def test_one_row_of_more_than_2_to_the_32(device):
    scores = np.zeros(2**32 + 5, np.uint8)
    scores[[7, 2**31 + 1, -1]] = 2, 1, 3
    values, indices = nm.topk(scores, 4, device=device)
    assert (values.tolist(), indices.tolist()) == ([3, 2, 1, 0], [2**32 + 4, 7, 2**31 + 1, 0])


@pytest.mark.parametrize(("shape", "k"), [((0, 5), 2), ((3, 0), 2), ((3, 5), 0)])
def test_empty_arrays(device, shape, k):
    assert_top(nm.topk(np.ones(shape, np.float32), k, device=device), np.ones(shape, np.float32), k)
