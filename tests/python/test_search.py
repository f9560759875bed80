"""Exact search against float64, over metrics, types, shapes and paths."""

import pickle

import ml_dtypes
import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact, assert_same_bits
from strategies import curved


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def test_every_path_of_every_variant_is_exact(variant, metric, path, rng):
    data, queries = normal(rng, 3000, 37), normal(rng, 150, 37)
    result = nm.knn(data, queries, 10, metric=metric, device=variant, path=path)
    assert_exact(result, data, queries, metric)
    assert result.distances.dtype == np.float32
    assert result.stats.path == path
    assert f"{result.stats.device}/{result.stats.variant}" == variant


@pytest.mark.long
@pytest.mark.parametrize("width", [1, 2, 31, 32, 64, 96, 100, 128, 200, 384, 520, 784, 1100])
@pytest.mark.parametrize("count", [1, 16, 17, 129, 300])
def test_the_sieve_is_exact_at_any_width_and_batch(variant, width, count, rng):
    data, queries = normal(rng, 1500, width), normal(rng, count, width)
    result = nm.knn(data, queries, 5, device=variant, path="sieve")
    assert_exact((result.distances[-20:], result.ids[-20:]), data, queries[-20:])
    assert_same_bits(result, nm.knn(data, queries, 5, device=variant, path="exhaustive"))
    assert result.stats.rows_measured < 200 * count


@pytest.mark.parametrize(
    ("dtype", "result_type"),
    [
        (t, np.float32)
        for t in (np.float16, ml_dtypes.bfloat16, np.int8, np.uint8, bool, np.int16, np.uint16)
    ]
    + [(t, np.float64) for t in (np.float64, np.int32, np.uint32, np.int64, np.uint64)],
)
def test_every_type_is_read_exactly(device, metric, path, dtype, result_type, rng):
    values = rng.uniform(0, 120, (700, 45)) * rng.integers(0, 2, (700, 45))
    data, queries = values[:660].astype(dtype), values[660:].astype(dtype)
    result = nm.knn(data, queries, 7, metric=metric, device=device, path=path)
    assert result.distances.dtype == result_type
    assert_exact(result, data, queries, metric)


@pytest.mark.parametrize("width", [6, 16, 70])
def test_codes_at_their_ends_do_not_overflow(variant, width, rng):
    """AVX2 adds several columns' products in 16 bits. These rows agree in every sign."""
    signs = np.float32([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    ends = np.vstack([np.tile(signs, width // 2), rng.choice([-1, 1], (20, width))]).astype("f4")
    data = np.vstack([normal(rng, 600, width).clip(-1, 1), ends, np.zeros((700, width), "f4")])
    result = nm.knn(data, ends, 2, metric="dot", device=variant, path="sieve")
    assert_exact(result, data, ends, "dot")
    assert_exact(nm.knn(data, ends, 1, device=variant, path="sieve"), data, ends)
    fit = nm.kmeans(data, len(ends), init=ends, max_iter=0, device=variant, path="sieve")
    assert not fit.distances[600 : 600 + len(ends)].any()


def test_mixed_types_use_the_wider(device, path, rng):
    data = rng.integers(-128, 128, (900, 20)).astype(np.int8)
    for queries in (rng.normal(0, 50, (30, 20)), normal(rng, 30, 20) * 1000):
        result = nm.knn(data, queries, device=device, path=path)
        assert result.distances.dtype == queries.dtype
        assert_exact(result, data, queries)


@pytest.mark.parametrize("k", [1, 33, 500, 2500, 6000, 6001])
def test_k_has_no_limit(device, path, k, rng):
    data, queries = normal(rng, 6000, 12), normal(rng, 20, 12)
    assert_exact(nm.knn(data, queries, k, device=device, path=path), data, queries)


@pytest.mark.parametrize("width", [65536, 65537])
def test_the_widest_rows_do_not_overflow_int32(variant, width, rng):
    data = rng.choice(np.float32([-1, 1]), (40, 1)) * rng.uniform(0.99, 1, (40, width)).astype("f4")
    result = nm.knn(data, data[:20], 3, device=variant, path="sieve")
    assert_exact(result, data, data[:20])
    assert result.stats.path == ("sieve" if width == 65536 else "exhaustive")


def test_ties_go_to_the_lower_id(device, metric, path, rng):
    data = rng.integers(0, 3, (4000, 4)).astype(np.float32)
    result = nm.knn(data, data[:40], 200, metric=metric, device=device, path=path)
    assert_exact(result, data, data[:40], metric)
    everything = nm.knn(data, data[:40], len(data), metric=metric, device=device)
    assert_same_bits(result, [part[:, :200] for part in everything])


@pytest.mark.long
@pytest.mark.parametrize("k", [1, 10, 700])
def test_many_copies_of_one_row_cost_little(device, metric, k, rng):
    data = normal(rng, 40_000, 16)
    data[1::2] = data[1] * 3
    queries = data[[1] * 20]
    result = nm.knn(
        data, queries, k, metric=metric, device=device, path="sieve", exclude=[[3, 7]] * 20
    )
    assert_exact(result, data, queries, metric, exclude=[[3, 7]] * 20)
    assert_same_bits(
        result,
        nm.knn(
            data, queries, k, metric=metric, device=device, path="exhaustive", exclude=[[3, 7]] * 20
        ),
    )
    assert result.stats.rows_measured < 20 * 5000


def test_queries_that_overflow_the_sieve_take_the_direct_path(device, rng):
    centres = normal(rng, 2, 24) * 1e4
    data = np.concatenate(
        [centres[rng.integers(0, 2, 30_000)] + normal(rng, 30_000, 24), normal(rng, 3000, 24) * 1e4]
    )
    queries = data[-3100::60].repeat(20, axis=0) + 0.5
    result = nm.knn(data, queries, device=device, path="sieve")
    assert 20 <= result.stats.direct_queries < len(queries)
    assert_exact(result, data, queries)


@pytest.mark.large
def test_a_sieve_that_does_not_pay_is_dropped_for_later_batches(device, rng):
    data = np.repeat(normal(rng, 6, 12) * 1e5, 8000, axis=0) + normal(rng, 48_000, 12)
    result = nm.knn(data, data, 3, device=device, path="sieve")
    assert (result.stats.path, result.stats.direct_queries) == ("direct", len(data))
    assert_exact([part[::200] for part in result], data, data[::200])


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_zero_queries_get_the_lowest_ids_cheaply(device, metric, rng):
    result = nm.knn(
        normal(rng, 50_000, 8),
        np.zeros((50, 8), "f4"),
        4,
        metric=metric,
        device=device,
        path="sieve",
    )
    assert result.ids.tolist() == [[0, 1, 2, 3]] * 50
    assert (result.distances == (metric == "cosine")).all()
    assert result.stats.rows_measured < 50 * 5000


def test_results_do_not_depend_on_the_batch_or_the_index(variant, metric, rng):
    data, queries = normal(rng, 5000, 70), normal(rng, 300, 70)
    index = nm.ExactIndex(data, metric=metric, device=variant)
    whole = index.search(queries, path="sieve")
    assert_same_bits(whole, nm.knn(data, queries, metric=metric, device=variant, path="direct"))
    for piece in (slice(0, 1), slice(7, 20), slice(100, 300)):
        assert_same_bits([part[piece] for part in whole], index.search(queries[piece]))
    assert_same_bits([part[5] for part in whole], index.search(queries[5]))


def test_rows_are_searched_among_the_others(device, metric, path, rng):
    data = normal(rng, 600, 9)
    data[10] = data[3]
    data[20] = 0
    own = np.arange(len(data))
    others = nm.knn(data, k=6, metric=metric, device=device, path=path)
    assert_exact(others, data, data, metric, exclude=own)
    index = nm.ExactIndex(data, metric=metric, device=device)
    with_self = index.search(k=7, include_self=True, path=path)
    assert_same_bits(others, [part[:, 1:] for part in with_self])
    assert (with_self.ids[:, 0] == own).all()
    expected = {"dot": -(data.astype(float) ** 2).sum(1), "cosine": own == 20}.get(metric, 0)
    np.testing.assert_allclose(with_self.distances[:, 0], expected, rtol=2e-6)
    assert_same_bits([part[:, :1] for part in with_self], index.search(k=1, include_self=True))


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.int16])
def test_excluded_ids_are_never_returned(device, path, dtype, rng):
    data, queries = normal(rng, 2000, 10), normal(rng, 40, 10)
    exclude = nm.knn(data, queries, 60, device=device).ids.astype(dtype)[:, ::2]
    exclude[::3, 5:] = -1
    exclude[0, 0] = 9999
    result = nm.knn(data, queries, exclude=exclude, device=device, path=path)
    assert_exact(result, data, queries, exclude=exclude)


def test_exclude_may_be_very_wide(device, path, rng):
    line = np.arange(400_000, dtype=np.float32)[:, None]
    exclude = np.stack([rng.permutation(200_000), np.arange(200_000)[::-1] * 2])
    result = nm.knn(line, line[:2], 2, exclude=exclude, device=device, path=path)
    assert result.ids.tolist() == [[200_000, 200_001], [1, 3]]


def test_exclude_works_without_queries_and_for_one_query(device):
    line = np.arange(4, dtype=np.float32)[:, None]
    result = nm.knn(line, k=3, exclude=[[1], [-1], [3], [0]], device=device)
    assert result.ids.tolist() == [[2, 3, -1], [0, 2, 3], [1, 0, -1], [2, 1, -1]]
    assert nm.knn(line, [0], 2, exclude=[0, 2], device=device).ids.tolist() == [1, 3]
    assert nm.knn(line, [0], 2, exclude=[], device=device).ids.tolist() == [0, 1]


def test_no_queries_give_empty_results(device, rng):
    distances, ids = nm.knn(normal(rng, 50, 4), np.empty((0, 4), "f4"), 3, device=device)
    assert distances.shape == ids.shape == (0, 3)


def test_metric_names_ignore_case_and_have_aliases():
    for name, metric in {
        "L2": "euclidean",
        "IP": "dot",
        "inner_product": "dot",
        "Cosine": "cosine",
    }.items():
        assert nm.ExactIndex([[1.0]], metric=name).metric == metric


def test_a_result_is_a_tuple_that_pickles(device, rng):
    result = nm.knn(normal(rng, 50, 4), k=2, device=device)
    copy = pickle.loads(pickle.dumps(result))
    assert isinstance(copy, tuple)
    assert_same_bits((copy.distances, copy.ids), result)
    assert copy.stats == result.stats == nm.last_stats()


def test_an_index_copies_its_rows_unless_told_to_borrow(device, rng):
    data = normal(rng, 1000, 8)
    expected = nm.knn(data, data[:5], device=device)
    borrowing = nm.ExactIndex(data.copy(), copy=False, device=device)
    owning = nm.ExactIndex(data, device=device)
    queries = data[:5].copy()
    data[:] = 0
    assert_same_bits(owning.search(queries), expected)
    assert_same_bits(borrowing.search(queries), expected)
    assert (len(owning), owning.width, owning.device) == (1000, 8, device)


@pytest.mark.parametrize(("dtype", "width"), [("f4", 128), ("f2", 3), ("u1", 784)])
def test_an_index_takes_its_rows_a_code_and_32_bytes(device, metric, dtype, width, rng):
    data = rng.uniform(0, 9, (5000, width)).astype(dtype)
    extra = nm.ExactIndex(data, metric=metric, device=device).memory_bytes - data.nbytes
    assert len(data) * width < extra <= len(data) * (-(-width // 64) * 64 + 32) * 5120 / 5000


def test_upper_bounds_spare_most_measuring(variant, metric, rng):
    data, queries = np.split(curved(rng, 20_020, 48), [20_000])
    result = nm.knn(data, queries, 50, metric=metric, device=variant, path="sieve")
    assert_exact(result, data, queries, metric)
    assert result.stats.rows_measured < 3 * 50 * len(queries)


def test_zero_rows_do_not_pass_for_near_under_cosine(variant, path, rng):
    """Their codes put them at 1/2, nearer than any true neighbour here."""
    data, queries = normal(rng, 3000, 200), normal(rng, 20, 200)
    data[::3] = 0
    result = nm.knn(data, queries, 5, metric="cosine", device=variant, path=path)
    assert result.distances.min() > 0.6
    assert_exact(result, data, queries, "cosine")


@pytest.mark.parametrize("scale", [1e-30, 3e-23, 2e18, 1e30])
def test_squares_that_leave_float32_rule_nothing_out(variant, scale, rng):
    data, queries = np.split(normal(rng, 1540, 40) * np.float32(scale), [1500])
    assert_exact(nm.knn(data, queries, 3, device=variant, path="exhaustive"), data, queries)
    fit = nm.kmeans(data, 7, max_iter=2, device=variant, path="direct")
    gaps = queries[:, None].astype(float) - fit.centers
    np.testing.assert_array_equal(fit.predict(queries, device=variant), (gaps**2).sum(2).argmin(1))
