"""Distance matrices and matrix products against float64."""

import nearmost as nm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_close, assert_distances, true_distances
from strategies import METRICS, QUICK, TYPES, arrays, options_for, result_type, rows_for

COUNTS = st.sampled_from([1, 2, 7, 33, 130, 260])
WIDTHS = st.sampled_from([1, 3, 5, 24, 65, 130, 300])


@pytest.mark.parametrize("metric", METRICS)
@QUICK
@given(data=st.data(), rows=COUNTS, columns=COUNTS, width=WIDTHS)
def test_random_shapes_types_and_strides(device, metric, data, rows, columns, width):
    types = [np.uint8] if metric.startswith("bit_") else TYPES
    a, b = (data.draw(arrays((n, width), types, metric != "jaccard")) for n in (rows, columns))
    options = options_for(metric)
    result = nm.pairwise(a, b, device=device, **options)
    assert result.dtype == result_type(a, b)
    assert_distances(result, a, b, **options)


@pytest.mark.parametrize("metric", METRICS)
def test_a_matrix_against_itself_is_exactly_symmetric(variant, metric, rng):
    a = rows_for(metric, rng, 600, 270)
    a[500] = a[3]
    result = nm.pairwise(a, device=variant, **options_for(metric))
    np.testing.assert_array_equal(result, result.T)
    assert_distances(result[::9], a[::9], a, **options_for(metric))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("precision", ["full", "mixed"])
@pytest.mark.parametrize("count", [64, 300])
def test_a_copy_is_at_exactly_zero(device, metric, precision, count, rng):
    x = rng.standard_normal((count, 64), np.float32)
    result = nm.pairwise(x, x.copy(), metric=metric, precision=precision, device=device)
    assert not result.diagonal().any()
    np.testing.assert_allclose(result, true_distances(x, x, metric)[0], rtol=2e-3, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("clusters", [1, 3, 60])
def test_products_do_not_cancel(device, metric, dtype, clusters, rng):
    centres = rng.normal(1000, 1000, (clusters, 100))
    spreads = 10.0 ** rng.uniform(-3, 3, (700, 1))
    rows = (
        centres[rng.integers(0, clusters, 700)] + spreads * rng.standard_normal((700, 100))
    ).astype(dtype)
    rows[7] = 0
    assert_distances(
        nm.pairwise(rows[:300], rows, metric=metric, device=device), rows[:300], rows, metric
    )
    assert nm.last_stats().path == "products"


def test_float16_does_not_overflow(device):
    result = nm.pairwise(
        np.float16([[300], [400]]), np.float16([0]), metric="sqeuclidean", device=device
    )
    assert result.tolist() == [90000, 160000]


@pytest.mark.long
@pytest.mark.parametrize("metric", [m for m in METRICS if not m.startswith("bit_")])
@pytest.mark.parametrize(
    ("count", "width"), [(2, 200_000), (8, 200_000), (100, 784), (100, 4096), (100, 8192)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_do_not_drift(device, metric, count, width, dtype):
    low, high = np.float32(0.1), np.float32(0.3)
    a, b = np.full((count, width), low, dtype), np.full((count, width), high, dtype)
    a[1::2] = high
    gap = float(high) - float(low)
    truth = {
        "euclidean": gap * width**0.5,
        "sqeuclidean": gap**2 * width,
        "cosine": 0,
        "dot": -float(low) * float(high) * width,
        "manhattan": gap * width,
        "chebyshev": gap,
        "minkowski": gap * width ** (1 / 3.5),
        "hamming": width,
        "jaccard": gap / float(high),
    }[metric]
    result = nm.pairwise(a, b, device=device, **options_for(metric))[::2]
    assert_close(result, np.full(result.shape, truth), truth or 1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "minkowski", "jaccard"])
@pytest.mark.parametrize("scale", [1e-36, 1e-15, 1e19, 1e36])
def test_near_duplicates_at_any_scale(device, metric, scale, rng):
    rows = ((1 + rng.normal(0, 1e-3, (150, 30))) * scale).astype(np.float32)
    assert_distances(
        nm.pairwise(rows, rows[:100], device=device, **options_for(metric)),
        rows,
        rows[:100],
        **options_for(metric),
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "minkowski", "jaccard"])
@pytest.mark.parametrize("power", [-1000, 1015])
def test_float64_at_the_ends_of_its_range(device, metric, power, rng):
    rows = rng.uniform(1, 2, (40, 300))
    truth = true_distances(rows, rows, **options_for(metric))[0]
    result = nm.pairwise(np.ldexp(rows, power), device=device, **options_for(metric))
    is_ratio = metric in ("cosine", "jaccard")
    assert_close(
        result if is_ratio else np.ldexp(result, -power), truth, 1 if metric == "cosine" else None
    )


@pytest.mark.parametrize("p", [1, 1.01, 2, 16, 200, np.inf])
def test_minkowski_with_large_and_small_differences(device, p):
    rows = np.float32([0, 300, 0.001] * 20)[:, None].repeat(40, 1)
    truth = np.abs(rows[:, :1].astype(float) - rows[:, 0]) * 40 ** (1 / p)
    for count in (3, 60):
        assert_close(
            nm.pairwise(rows[:count], metric="minkowski", p=p, device=device), truth[:count, :count]
        )


def test_a_distance_too_large_for_its_type_is_infinite(device):
    rows = np.float32([[3e38] * 30, [-3e38] * 30] * 60)
    for metric in ("euclidean", "sqeuclidean", "manhattan", "chebyshev"):
        assert nm.pairwise(rows, metric=metric, device=device)[0, :2].tolist() == [0, np.inf]


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "hamming"])
def test_the_first_row_that_is_not_finite_is_named_and_out_is_untouched(device, metric, rng):
    a, b = rng.random((2, 200, 40), np.float32)
    b[[77, 150], 39] = np.nan, np.inf
    out = np.full((200, 200), 5, np.float32)
    with pytest.raises(ValueError, match="row 77 of b has NaN"):
        nm.pairwise(a, b, metric=metric, out=out, device=device)
    assert (out == 5).all()


@pytest.mark.long
def test_out_may_be_a_memory_map_of_many_blocks(device, rng, tmp_path):
    a = rng.standard_normal((9000, 32), np.float32)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (9000, 9000))
    for b, view in ((None, out), (a[::-1], out), (None, out[::-1].T)):
        assert nm.pairwise(a, b, out=view, device=device) is view
        assert_distances(view[::97], a[::97], a if b is None else b)


def test_out_may_be_strided_or_an_input(device, rng):
    a = rng.standard_normal((150, 150), np.float32)
    expected = nm.pairwise(a, device=device)
    np.testing.assert_array_equal(
        nm.pairwise(a, out=np.empty((150, 300), "f4")[:, ::2], device=device), expected
    )
    np.testing.assert_array_equal(nm.pairwise(a, out=a, device=device), expected)


def test_a_result_that_cannot_fit_is_refused_with_its_size(device):
    with pytest.raises(ValueError, match=r"shape \(10000000, 10000000\) takes 400000.0 GB"):
        nm.pairwise(np.broadcast_to(np.float32(1), (10**7, 10**5)), device=device)


def test_a_strided_out_of_one_axis(device):
    rows, out = np.float32([[0], [3], [5]]), np.zeros(6, np.float32)
    nm.pairwise(rows, rows[0], out=out[::2], device=device)
    nm.pairwise(rows[2], rows, out=out[1::2], device=device)
    assert out.tolist() == [0, 5, 3, 2, 5, 0]


def test_no_distance_passes_its_ceiling(device, rng):
    a, b = rng.random((2, 64, 512), np.float32)
    a[:, ::2] = b[:, 1::2] = 0
    assert nm.pairwise(a, b, metric="jaccard", device=device).max() == 1
    assert nm.pairwise(a, -a, metric="cosine", device=device).max() == 2


def test_minkowski_far_from_the_origin(device, rng):
    rows = rng.standard_normal((200, 40), np.float32) + 1e5
    assert_distances(
        nm.pairwise(rows, metric="minkowski", p=16, device=device), rows, rows, "minkowski", 16
    )


@pytest.mark.parametrize(
    ("metric", "scale"),
    [("manhattan", 1), ("sqeuclidean", 1), ("sqeuclidean", 2.0**-450), ("cosine", 1)],
)
def test_float64_sums_of_millions_of_terms(device, metric, scale):
    width = 2_000_000
    a, b = np.full((7, width), 0.1), np.full((7, width), 0.77)
    b[:, : width // 10] = 0.1 * (metric != "cosine")
    truth = {"manhattan": 0.67 * 0.9 * width, "sqeuclidean": 0.67**2 * 0.9 * width}.get(metric)
    for count in (1, 7 if scale == 1 else 2):
        result = (
            nm.pairwise(a[:count] * scale, b[:count] * scale, metric=metric, device=device)
            / scale**2
        )
        assert_close(result, np.full((count, count), truth or 1 - 0.9**0.5), truth or 1)


def test_products_that_underflow_one_by_one(device):
    a = np.full((12, 4096), 1.8e-21, np.float32)
    assert_product(nm.matmul(a, a.T, device=device), a, a.T)


def test_vectors_and_empty_arrays(device):
    rows = np.float32([[0, 0], [3, 4]])
    assert nm.pairwise(rows[0], rows, device=device).tolist() == [0, 5]
    assert nm.pairwise(rows[0], rows[1], device=device) == 5
    assert nm.pairwise(rows[:0], rows, device=device).shape == (0, 2)
    assert nm.pairwise(rows[:, :0], device=device).tolist() == [[0, 0], [0, 0]]
    assert nm.matmul(rows[:, :0], rows[:0], device=device).tolist() == [[0, 0], [0, 0]]
    assert nm.matmul(rows[:0], rows, device=device).shape == (0, 2)
    assert nm.matmul(rows[:0], rows[1], device=device).shape == (0,)


def assert_product(result, a, b):
    a, b = a.astype(float), b.astype(float)
    assert_close(result, a @ b, np.abs(a) @ np.abs(b))


@QUICK
@given(
    data=st.data(),
    rows=COUNTS | st.none(),
    columns=COUNTS | st.none(),
    width=WIDTHS | st.just(9000),
)
def test_matmul_over_random_shapes_types_and_strides(variant, data, rows, columns, width):
    a = data.draw(arrays((rows, width) if rows else (width,)))
    b = data.draw(arrays((width, columns) if columns else (width,)))
    result = nm.matmul(a, b, device=variant)
    assert result.dtype == result_type(a, b)
    assert_product(result, a, b)


LOPSIDED = [(1, 300, 1100), (7, 129, 700), (33, 70, 900), (700, 129, 20), (130, 2100, 3)]


@pytest.mark.parametrize("shape", [*LOPSIDED, (650, 40, 1028), (530, 600, 515)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_matmul_reads_a_devices_matrices_in_place(variant, shape, dtype, rng):
    """A row of tiny values, and one that is not finite, are measured again where they are."""
    a, b = (rng.standard_normal(size).astype(dtype) for size in (shape[:2], shape[1:]))
    a[0, 1:] *= np.finfo(dtype).eps ** 2
    b[0, :2] = 0
    b[-1, -1] = np.inf
    placed = (nm.asarray(each, device=variant) for each in (a, b))
    result = nm.matmul(*placed, device=variant).numpy()
    assert_product(result[:, :-1], a, b[:, :-1])
    assert not np.isfinite(result[:, -1]).any()


@pytest.mark.parametrize("shape", LOPSIDED[1:])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev", "jaccard", "minkowski"])
def test_few_rows_on_either_side(device, shape, metric, rng):
    a, b = (rng.random((count, shape[1]), np.float32) for count in shape[::2])
    b[-1] = a[-1]
    options = options_for(metric)
    assert_distances(nm.pairwise(a, b, device=device, **options), a, b, **options)


@pytest.mark.large
def test_products_of_very_wide_rows(device, rng):
    rows = rng.standard_normal((250_001, 100), np.float32) + 1
    rows[:, 1] = rows[:, 0]
    assert_product(nm.matmul(rows.T, rows, device=device), rows.T, rows)
    assert_distances(nm.pairwise(rows.T, device=device)[:3], rows.T[:3], rows.T)


def test_matmul_keeps_small_terms_beside_large_values(device, rng):
    a = (rng.standard_normal((140, 60)) * 10.0 ** rng.integers(-15, 15, (140, 60))).astype(
        np.float32
    )
    a[:70] = rng.standard_normal((70, 60))
    a[:70, 0] = 1e10
    b = np.eye(60, 200, dtype=np.float32) * 3
    assert_product(nm.matmul(a, b, device=device), a, b)


@pytest.mark.parametrize(("dtype", "huge"), [(np.float32, 2.0**100), (np.float64, 2.0**600)])
def test_matmul_spreads_nan_and_does_not_overflow_on_the_way(device, dtype, huge):
    a, b = np.ones((150, 40), dtype), np.ones((40, 150), dtype)
    a[:3, 5] = np.nan, np.inf, -np.inf
    a[3], b[:, 9] = [huge, -huge] * 20, huge
    result = nm.matmul(a, b, device=device)
    np.testing.assert_array_equal(result[:5, 0], [np.nan, np.inf, -np.inf, 0, 40])
    assert result[3, 9] == 0


def test_mixed_products_are_near(device, rng):
    a, b = rng.standard_normal((2, 200, 200), np.float32) * 1e6
    error = nm.matmul(a, b, precision="mixed", device=device) - a.astype(float) @ b
    assert (np.abs(error) < 1e-3 * (np.abs(a) @ np.abs(b))).all()


def test_a_subnormal_half_does_not_hide_small_terms(device):
    a, b = np.zeros((2, 600, 16), np.float16)
    a[:, 0], a[:, 1:] = 2.0**-24, 0.9 * 2.0**-12
    b[:, 0], b[:, 1:] = 2.0**15, 2.0**-12
    a[::2, -1], b[:, -1] = 2.0**15, 0
    assert_product(nm.matmul(a, b.T, device=device), a, b.T)
