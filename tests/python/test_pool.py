"""pool against its definition in float64."""

import nearmost as nm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_close
from strategies import QUICK, arrays, result_type

MODES = {
    "mean": lambda kept: kept.mean(0),
    "max": lambda kept: kept.max(0),
    "cls": lambda kept: kept[0],
    "last": lambda kept: kept[-1],
    "mean_sqrt_len": lambda kept: kept.sum(0) / len(kept) ** 0.5,
    "weighted_mean": lambda kept: np.average(kept, 0, np.arange(len(kept)) + 1),
}


def pooled(tokens, mask, mode):
    kept = [row[flags != 0] for row, flags in zip(tokens, mask, strict=True)]
    return np.array([MODES[mode](row) if len(row) else np.zeros(row.shape[1]) for row in kept])


@pytest.mark.parametrize("mode", MODES)
@QUICK
@given(
    data=st.data(),
    batch=st.sampled_from([1, 4]),
    length=st.sampled_from([1, 3, 33, 200]),
    width=st.sampled_from([1, 3, 5, 130, 384]),
)
def test_random_shapes_types_and_strides(device, mode, data, batch, length, width):
    tokens = data.draw(arrays((batch, length, width)))
    mask = data.draw(st.none() | arrays((batch, length)))
    flags = np.ones((batch, length)) if mask is None else mask
    truth, size = (
        pooled(x, flags, mode) for x in (tokens.astype(float), np.abs(tokens.astype(float)))
    )
    result = nm.pool(tokens, mask, mode=mode, device=device)
    assert result.dtype == result_type(tokens)
    assert_close(result, truth, size)
    norms = np.linalg.norm(truth, axis=1, keepdims=True).clip(1e-30)
    assert_close(
        nm.pool(tokens, mask, mode=mode, normalize=True, device=device),
        truth / norms,
        2 * size / norms,
    )


@pytest.mark.parametrize("masked", [9, np.nan, np.inf])
def test_masked_tokens_are_never_read(variant, masked):
    tokens = np.float32([[[masked], [1], [3]]])
    for mode, truth in {"cls": 1, "last": 3, "mean": 2, "max": 3, "weighted_mean": 7 / 3}.items():
        assert nm.pool(tokens, [[0, 1, 1]], mode=mode, device=variant).item() == np.float32(truth)


@pytest.mark.parametrize("dtype", [bool, np.int32, np.int64, np.float16, np.float64])
def test_float16_does_not_overflow_and_masks_are_alike(device, dtype):
    tokens = np.full((2, 512, 8), 200, np.float16)
    mask = np.array([[1.0] * 512, [-0.0] * 512]).astype(dtype)
    assert nm.pool(tokens, mask, device=device).tolist() == [[200] * 8, [0] * 8]
    assert not nm.pool(tokens, mask, mode="max", normalize=True, device=device)[1].any()


@pytest.mark.parametrize(
    ("dtype", "value"), [("f4", 0.1), ("f4", 3e38), ("f8", 0.1), ("f8", 1e308)]
)
def test_long_means_neither_drift_nor_overflow(device, dtype, value):
    tokens = np.full((1, 200_000, 4), value, dtype)
    assert_close(nm.pool(tokens, device=device), tokens[:, 0].astype(float))
    assert_close(
        nm.pool(tokens, mode="mean_sqrt_len", normalize=True, device=device), np.full((1, 4), 0.5)
    )


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_nan_in_a_token_that_counts_spreads(device, mode):
    tokens = np.float32([[[1, 1], [np.nan, np.inf], [3, 3]]])
    np.testing.assert_array_equal(nm.pool(tokens, mode=mode, device=device), [[np.nan, np.inf]])


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_empty_arrays(device, shape):
    np.testing.assert_array_equal(
        nm.pool(np.ones(shape), np.ones(shape[:2]), device=device),
        np.zeros(shape[::2]),
        strict=True,
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("normalize", [False, True])
def test_long_rows_with_gaps_do_not_depend_on_their_batch(device, mode, normalize, rng):
    tokens = rng.standard_normal((4, 5000, 130)).astype("f4")
    mask = rng.random((4, 5000)) < [[0.5], [0.001], [0], [1]]
    mask[0, 1000:3100] = False
    truth, size = (
        pooled(x, mask, mode) for x in (tokens.astype(float), np.abs(tokens, dtype=float))
    )
    norms = np.linalg.norm(truth, axis=1, keepdims=True).clip(1e-30) if normalize else 1
    options = {"mode": mode, "normalize": normalize, "device": device}
    result = nm.pool(tokens, mask, **options)
    assert_close(result, truth / norms, 2 * size / norms)
    np.testing.assert_array_equal(nm.pool(tokens[:1], mask[:1], **options), result[:1])
