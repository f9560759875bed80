"""An index that is searched much takes to shorter codes, and its answers stay the same."""

from concurrent.futures import ThreadPoolExecutor

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact, assert_exact_among, assert_same_bits
from places import FOUND
from strategies import curved

ROWS, WIDTH = 17_000, 390


@pytest.fixture(scope="module")
def data():
    return curved(np.random.default_rng(0), ROWS, WIDTH) + np.float32(0.25)


@pytest.fixture
def queries(rng):
    return curved(rng, 12, WIDTH) + np.float32(0.25)


def wear_in(index, data):
    """Single queries read all the codes, and so count for most."""
    for row in data[:4000]:
        if index.search(row, 1).stats.path == "sketch":
            return index
    raise AssertionError("no sketch was made")


@pytest.mark.parametrize("kernels", FOUND["cpu"].variants)
def test_every_variant_is_exact_on_sketches(kernels, metric, data, queries):
    index = nm.ExactIndex(data, metric=metric, device=f"cpu/{kernels}")
    before, held = index.search(queries, 3), index.memory_bytes
    after = wear_in(index, data).search(queries, 3)
    assert (before.stats.path, after.stats.path) == ("sieve", "sketch")
    assert_exact(after, data, queries, metric)
    assert_same_bits(after, before)
    assert 64 * ROWS < index.memory_bytes - held < WIDTH * ROWS * 0.6


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int8])
def test_every_type_is_sketched(dtype, data, queries):
    data, queries = ((80 * rows).astype(dtype) for rows in (data, queries))
    result = wear_in(nm.ExactIndex(data, device="cpu"), data).search(queries, 2)
    assert result.stats.path == "sketch"
    assert_exact(result, data, queries)


def test_queries_unlike_the_rows_fall_back_on_the_whole_codes(metric, data, queries, rng):
    index = wear_in(nm.ExactIndex(data, metric=metric, device="cpu"), data)
    odd = rng.standard_normal((3, WIDTH), np.float32) * np.float32([[5], [1e15], [0]])
    mixed = np.vstack([queries[:6], odd, queries[6:]])
    result = index.search(mixed, 2)
    assert result.stats.path == "sketch"
    assert_same_bits(result, index.search(mixed, 2, path="exhaustive"))

    noise = 5 * rng.standard_normal((20, WIDTH), np.float32)
    assert_exact(index.search(noise, 2), data, noise, metric)


def test_sketches_outlast_updates_and_serve_filters(data, queries, rng):
    ids = rng.permutation(ROWS + 300)
    index = wear_in(nm.ExactIndex(data, ids=ids[:ROWS], device="cpu"), data)
    rows = np.vstack([data, curved(rng, 300, WIDTH)])
    index.add(rows[ROWS:], ids=ids[ROWS:])
    nearest = index.search(queries, 1).ids
    index.remove(np.unique(nearest))
    kept = ~np.isin(ids, nearest)

    result = index.search(queries, 2)
    assert result.stats.path == "sketch"
    assert_exact_among(result, rows, ids, queries, kept)
    allowed = kept & (ids % 10 != 0)
    result = index.search(queries, 2, allow=ids[allowed])
    assert result.stats.path == "sketch"
    assert_exact_among(result, rows, ids, queries, allowed)
    found = index.within(queries[0], np.inf, limit=2)
    np.testing.assert_array_equal(found.ids, index.search(queries[0], 2).ids)


def test_threads_search_while_one_sketches(data, queries):
    index = nm.ExactIndex(data, device="cpu")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: wear_in(index, data).search(queries, 2), range(4)))
    for result in results:
        assert_exact(result, data, queries)


def test_none_is_kept_for_independent_columns(rng):
    data = rng.standard_normal((ROWS, 128), np.float32)
    index = nm.ExactIndex(data, device="cpu")
    held = index.memory_bytes
    assert {index.search(row, 1).stats.path for row in data[:1500]} == {"sieve"}
    assert index.memory_bytes == held


def test_none_is_made_under_a_memory_limit(data):
    index, memory = nm.ExactIndex(data, device="cpu"), nm.device("cpu").memory
    memory.limit = 1 << 40
    try:
        with pytest.raises(AssertionError, match="no sketch"):
            wear_in(index, data)
    finally:
        memory.limit = None


def test_knn_makes_one_only_where_that_call_repays_it(data):
    assert nm.knn(data, data[:100], 1, device="cpu").stats.path == "sieve"
    queries = np.tile(data[:50], (1000, 1))
    result = nm.knn(data, queries, 1, device="cpu")
    assert result.stats.path == "sketch"
    np.testing.assert_array_equal(result.ids[:, 0], np.arange(len(queries)) % 50)
