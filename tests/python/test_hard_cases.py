"""Inputs on which libraries of this kind go wrong, each with its right answer."""

from pathlib import Path

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact, assert_same_bits
from places import is_slow

FASHION = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")


@pytest.fixture
def knn(device, path):
    def search(data, queries, k, dtype=np.float32, **options):
        data, queries = np.asarray(data, dtype), np.asarray(queries, dtype)
        return nm.knn(data, queries, k, device=device, path=path, **options)

    return search


def test_a_row_finds_itself_at_exactly_zero(knn, rng):
    rows = rng.uniform(0, 255, (1000, 128))
    for metric in ("euclidean", "sqeuclidean", "cosine"):
        distances, ids = knn(rows, rows, 1, metric=metric)
        assert (ids[:, 0] == np.arange(1000)).all()
        assert not distances.any()
        assert [part.tolist() for part in knn(rows, rows[77], 1, metric=metric)] == [[0], [77]]


def test_rows_far_from_the_origin(knn):
    rows = np.array([(100, 100), (4, 6), (1, 2), (0, 0)]) + 1e5
    distances, ids = knn(rows, rows[[3] * 64_000], 4, metric="sqeuclidean")
    assert (ids == [3, 2, 1, 0]).all()
    assert (distances == [0, 5, 52, 20000]).all()


def test_images_far_from_the_origin(variant):
    if not FASHION.exists():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    images = nm.read(FASHION).astype(np.float32) / 255 + 100
    result = nm.knn(images[100:], images[:100], device=variant, path="sieve")
    assert_exact(result, images[100:], images[:100])
    assert result.stats.rows_measured < 100 * 200


def test_a_copy_of_a_row_is_at_exactly_zero(knn, rng):
    rows = rng.standard_normal((64, 64))
    distances, ids = knn(rows, rows.copy(), 64)
    assert ((distances == 0) == (ids == np.arange(64)[:, None])).all()


def test_float64_is_not_rounded(knn):
    distances, ids = knn([[1e9 + 3], [1e9 + 1]], [1e9], 1, np.float64)
    assert (distances.tolist(), ids.tolist()) == ([1], [1])


def test_float16_does_not_overflow(knn):
    assert knn([[300], [400]], [0], 2, np.float16, metric="sqeuclidean").distances.tolist() == [
        90000,
        160000,
    ]


def test_close_rows_are_told_apart(device):
    index = nm.ExactIndex(np.float32([(1000, 0), (1001, 0)]), device=device)
    assert [part.tolist() for part in index.search(np.float32([1000, 0]), 2)] == [[0, 1], [0, 1]]


def test_unfilled_places_are_padded(device, path):
    empty = nm.ExactIndex(np.empty((0, 3), np.float32), device=device)
    distances, ids = empty.search(np.ones((1000, 3), np.float32), 4, path=path)
    assert ids.shape == (1000, 4)
    assert (ids == -1).all()
    assert (distances == np.inf).all()
    distances, ids = nm.knn([[1.0], [3.0]], [0.0], 4, device=device, path=path)
    assert (distances.tolist(), ids.tolist()) == ([1, 3, np.inf, np.inf], [0, 1, -1, -1])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_first_row_that_is_not_finite_is_named(variant, metric, path, bad, dtype, rng):
    good = rng.standard_normal((400, 21)).astype(dtype)
    spoiled = good.copy()
    spoiled[[123, 300], [2, 20]] = bad
    options = {"metric": metric, "device": variant, "path": path}
    for queries in (good[:30], np.zeros(21, dtype), good[:0], None):
        with pytest.raises(ValueError, match="row 123 of data has NaN or infinity"):
            nm.knn(spoiled, queries, **options)
    with pytest.raises(ValueError, match="row 123 of data"):
        nm.ExactIndex(spoiled, metric=metric, device=variant)
    index = nm.ExactIndex(good, metric=metric, device=variant)
    with pytest.raises(ValueError, match="row 123 of queries"):
        index.search(spoiled, path=path)
    assert_exact(index.search(good[:5], path=path), good, good[:5], metric)


def test_a_zero_row_is_at_cosine_distance_one(knn):
    distances, ids = knn([(0, 0), (1, 0), (-1, 0)], (1, 0), 3, metric="cosine")
    assert (distances.tolist(), ids.tolist()) == ([0, 1, 2], [1, 0, 2])
    distances, ids = knn([(0, 0), (0.3, 0.954)], (1, 0), 1, metric="cosine")
    assert ids.tolist() == [1]
    assert distances[0] == pytest.approx(0.7, abs=1e-4)


@pytest.mark.parametrize("width", [1, 3, 5, 130])
def test_any_layout_reads_like_a_plain_copy(device, path, width, rng, tmp_path):
    wide = rng.standard_normal((500, 2 * width), np.float32)
    np.save(tmp_path / "rows.npy", wide[:, :width])
    records = np.zeros(500, [("tag", "u1"), ("row", "f4", (width,))])
    records["row"] = wide[:, :width]
    layouts = [
        np.asfortranarray(wide[:, :width]),
        wide[::-1, :width],
        wide[:, ::2],
        wide[:, ::-2],
        wide[::3, 1 : width + 1],
        np.broadcast_to(wide[0, :width], (500, width)),
        wide[:, :width].astype(">f4"),
        records["row"],
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
    ]
    for rows in layouts:
        plain = np.array(rows, np.float32, order="C")
        expected = nm.knn(plain, plain[:20], device=device, path=path)
        assert_same_bits(nm.knn(rows, rows[:20], device=device, path=path), expected)
        assert_same_bits(nm.ExactIndex(rows, device=device).search(rows[:20], path=path), expected)
        np.testing.assert_array_equal(rows, plain)


@pytest.mark.large
def test_more_than_2_to_the_31_elements(device):
    rows = np.zeros(((2**23 if is_slow(device) else 2**24) + 1, 256), np.uint8)
    rows[-1] = 1
    index = nm.ExactIndex(rows, copy=False, device=device)
    for path in ("sieve", "direct", "exhaustive"):
        distances, ids = index.search(rows[-1], 3, path=path)
        assert (distances.tolist(), ids.tolist()) == ([0, 16, 16], [len(rows) - 1, 0, 1])


@pytest.mark.parametrize("width", [784, 4096, 200_000])
def test_long_sums_do_not_drift(knn, metric, width):
    data, queries = np.full((3, width), 0.1, np.float32), np.full((2, width), 0.3, np.float32)
    assert_exact(knn(data, queries, 3, metric=metric), data, queries, metric)


def test_tiny_and_huge_values(knn, metric, rng):
    near_duplicates = (1 + rng.normal(0, 1e-3, (600, 16))) * 1e-15
    huge = rng.uniform(0.9, 1.1, (600, 2)) * 1e19
    for rows in (near_duplicates.astype(np.float32), huge.astype(np.float32)):
        result = knn(rows[20:], rows[:20], 5, metric=metric)
        assert np.isfinite(result.distances).all()
        assert result.distances[:, -1].all()
        assert_exact(result, rows[20:], rows[:20], metric)


def test_a_distance_too_large_for_its_type_keeps_its_id(knn):
    distances, ids = knn([[3e38], [1e30], [1]], [0], 4, metric="sqeuclidean")
    assert (distances.tolist(), ids.tolist()) == ([1, np.inf, np.inf, np.inf], [2, 1, 0, -1])


@pytest.mark.parametrize("power", [-1000, -600, 600, 1000])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_float64_at_the_ends_of_its_range(knn, metric, power, rng):
    rows = rng.standard_normal((500, 6))
    plain = knn(rows[20:], rows[:20], 5, np.float64, metric=metric)
    scaled = knn(
        np.ldexp(rows[20:], power), np.ldexp(rows[:20], power), 5, np.float64, metric=metric
    )
    np.testing.assert_array_equal(scaled.ids, plain.ids)
    expected = np.ldexp(plain.distances, power if metric == "euclidean" else 0)
    np.testing.assert_allclose(scaled.distances, expected, rtol=1e-12)


def test_products_that_overflow_and_cancel(knn):
    distances, ids = knn(
        [(2.0**600, -(2.0**600)), (1, 1)], (2.0**600, 2.0**600), 2, np.float64, metric="dot"
    )
    assert (distances.tolist(), ids.tolist()) == ([-(2.0**601), 0], [1, 0])


def test_outliers_beyond_float32_arithmetic(knn, metric, rng):
    rows = rng.standard_normal((1000, 8))
    rows[[3, 500, 501]] *= 1e100
    assert_exact(
        knn(rows[20:], rows[:20], 5, np.float64, metric=metric), rows[20:], rows[:20], metric
    )


def test_rankings_of_rows_that_share_a_large_mean(knn, rng):
    for metric, rows in (
        ("dot", rng.normal(2, 1, (3000, 128))),
        ("cosine", rng.random((3000, 784)) + 100),
    ):
        rows = rows.astype(np.float32)
        assert_exact(knn(rows[30:], rows[:30], 10, metric=metric), rows[30:], rows[:30], metric)
