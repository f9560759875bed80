"""The element-wise and row-wise operations against float64."""

import nearmost as nm
import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_close
from strategies import QUICK, arrays, result_type

SHAPES = st.sampled_from(
    [
        (1,),
        (3,),
        (130,),
        (7, 1),
        (300, 5),
        (9, 768),
        (2, 3, 130),
        (2, 2, 3, 4),
        (3, 8193),
        (2, 140_001),
    ]
)
MAPS = {
    "relu": nm.relu,
    "normalize": nm.normalize,
    "softmax": nm.softmax,
    "scale": lambda x, **options: nm.scale(x, -0.3, **options),
    "add": lambda x, **options: nm.add(x, x, **options),
}


@QUICK
@given(data=st.data(), shape=SHAPES)
def test_random_shapes_types_and_strides(variant, data, shape):
    a, b = data.draw(arrays(shape)), data.draw(arrays(shape))
    x, y = a.astype(float), b.astype(float)
    assert {operation(a, device=variant).dtype for operation in MAPS.values()} == {
        np.dtype(result_type(a))
    }
    assert nm.add(a, b, device=variant).dtype == result_type(a, b)
    assert_close(nm.relu(a, device=variant), x.clip(0))
    assert_close(nm.scale(a, -0.3, device=variant), x * -0.3)
    assert_close(nm.add(a, b, device=variant), x + y)
    assert_close(nm.dot(a, b, device=variant), (x * y).sum(-1), np.abs(x * y).sum(-1))
    assert_close(
        nm.normalize(a, device=variant), x / np.linalg.norm(x, axis=-1, keepdims=True).clip(1e-30)
    )
    truth = scipy.special.softmax(x, -1)
    assert_close(nm.softmax(a, device=variant), truth, truth.max(-1, keepdims=True))


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("width", [6, 70_000])
def test_out_may_be_the_input_strided_or_overlapping(device, name, width, rng):
    values = rng.standard_normal((5, 2, width), np.float32)
    for read, written in [
        (np.s_[:], np.s_[:]),
        (np.s_[:, 0], np.s_[:, 0]),
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[:], np.s_[::-1, :, ::-1]),
    ]:
        x, expected = values.copy(), values.copy()
        expected[written] = MAPS[name](values[read], device=device)
        out = x[written]
        assert MAPS[name](x[read], out=out, device=device) is out
        np.testing.assert_array_equal(x, expected)


def test_softmax_of_a_long_row_with_huge_and_infinite_values(variant, rng):
    row = rng.standard_normal(1_000_000, np.float32)
    row[::1000] += 1e4
    row[100_000:400_000] = -np.inf
    result = nm.softmax(row, device=variant)
    assert result.sum(dtype=float) == pytest.approx(1, abs=1e-5)
    assert_close(result, truth := scipy.special.softmax(row.astype(float)), truth.max())


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("f4", 3e38), ("f4", 1e-45), ("f4", 0.1), ("f8", 1e308), ("f8", 5e-324), ("f8", 0.1)],
)
@pytest.mark.parametrize("width", [4, 784, 200_000])
def test_norms_neither_overflow_underflow_nor_drift(variant, dtype, value, width):
    rows = np.full((2, width), value, dtype)
    rows[1] = 0
    assert_close(
        nm.normalize(rows, device=variant), np.array([[width**-0.5], [0]]).repeat(width, 1)
    )


def test_products_and_factors_do_not_overflow_on_the_way(device):
    for dtype, huge in (("f4", 2.0**100), ("f8", 2.0**600)):
        assert (
            nm.dot(np.array([huge, -huge], dtype), np.array([huge, huge], dtype), device=device)
            == 0
        )
    assert_close(nm.scale(np.float32([2.0**-100]), 1e60, device=device), [1e60 * 2.0**-100])
    assert nm.dot([np.inf, 1], [1e-200, 1], device=device) == np.inf
    assert nm.scale([1.0], 10**20, device=device).tolist() == [1e20]
    tenths = np.full(200_000, 0.1, np.float32)
    assert_close(nm.dot(tenths, tenths, device=device), 200_000 * float(tenths[0]) ** 2)


@pytest.mark.parametrize("width", [3, 70_000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_nan_and_infinity_are_treated_as_pytorch_does(variant, width, dtype):
    rows = np.ones((4, width), dtype)
    rows[:3, 0] = np.nan, np.inf, -np.inf
    rows[3] = -np.inf
    nan, inf = np.nan, np.inf
    for operation, truth in {
        nm.relu: [[nan, 1], [inf, 1], [0, 1], [0, 0]],
        nm.normalize: [[nan, nan], [nan, 0], [nan, 0], [nan, nan]],
        nm.softmax: [[nan, nan], [nan, nan], [0, 1 / (width - 1)], [nan, nan]],
    }.items():
        np.testing.assert_allclose(
            operation(np.asfortranarray(rows), device=variant)[:, [0, -1]], truth, rtol=1e-5
        )
    np.testing.assert_array_equal(
        nm.dot(rows, np.ones_like(rows), device=variant), [nan, inf, -inf, -inf]
    )


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)])
def test_empty_arrays(device, shape):
    x = np.ones(shape, np.float32)
    assert {operation(x, device=device).shape for operation in MAPS.values()} == {shape}
    np.testing.assert_array_equal(nm.dot(x, x, device=device), np.zeros(shape[:-1]))


ONES = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: nm.add(ONES, ONES[0]), ValueError, r"\(2, 3\) but b has shape \(3,\)"),
        (lambda: nm.dot(ONES, ONES.T), ValueError, r"\(2, 3\) but b has shape \(3, 2\)"),
        (lambda: nm.matmul(ONES, ONES), ValueError, r"\(2, 3\) but b has shape \(2, 3\)"),
        (lambda: nm.matmul(ONES[None], ONES.T), ValueError, r"a has shape \(1, 2, 3\)"),
        (lambda: nm.pairwise(ONES, ONES.T), ValueError, r"\(2, 3\) but b has shape \(3, 2\)"),
        (lambda: nm.pairwise(ONES, precision="low"), ValueError, "use full or mixed"),
        (
            lambda: nm.pairwise(ONES, -ONES, metric="jaccard"),
            ValueError,
            "row 0 of b has a negative",
        ),
        (lambda: nm.pairwise(ONES > 0, metric="bit_jaccard"), TypeError, "a holds bool"),
        (lambda: nm.pool(ONES), ValueError, r"tokens has shape \(2, 3\)"),
        (
            lambda: nm.pool(ONES[None], ONES),
            ValueError,
            r"\(2, 3\) but tokens has shape \(1, 2, 3\)",
        ),
        (lambda: nm.pool(ONES[None], mode="sum"), ValueError, "mode 'sum' is unknown"),
        (lambda: nm.topk(ONES, -1), ValueError, "k is -1"),
        (lambda: nm.softmax(1.0), ValueError, r"x has shape \(\)"),
        (lambda: nm.scale(ONES, "2"), TypeError, "factor is '2'"),
        (lambda: nm.scale(ONES, 10**400), ValueError, "factor is beyond float64's range"),
        (lambda: nm.scale(ONES, np.complex64(1j)), TypeError, "pass a real number"),
        (lambda: nm.scale(ONES, ONES), TypeError, "pass a real number"),
        (lambda: nm.relu(np.array([2**53 + 1])), ValueError, r"beyond 2\^53"),
        (
            lambda: nm.relu(ONES, out=np.ones(6, "f4")),
            ValueError,
            r"\(6,\) but the result has shape \(2, 3\)",
        ),
        (lambda: nm.relu(ONES, out=ONES.astype("f2")), TypeError, "out holds float16"),
        (lambda: nm.relu(ONES, out=ONES.tolist()), TypeError, "out is a list"),
        (lambda: nm.relu(ONES, out=np.broadcast_to(ONES, (2, 3))), ValueError, "out is read-only"),
    ],
)
def test_bad_input_is_explained(call, error, text):
    with pytest.raises(error, match=text):
        call()
