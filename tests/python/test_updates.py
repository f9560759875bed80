"""Ids, adding and removing."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact_among, assert_same_bits, recall_among
from strategies import curved


def test_hard_case_15_a_replaced_row_moves_and_a_removed_one_is_gone(kind, device):
    index = kind([[0.0], [1.0], [2.0]], device=device)
    assert index.remove([1, 1, 77]) == 1
    index.add([[5.0]], [0])
    distances, ids = index.search([0.0], 3)
    assert ids.tolist() == [2, 0, -1]
    assert distances.tolist() == [2, 5, np.inf]


def test_hard_case_8_an_index_may_start_or_end_empty(kind, device, rng):
    index = kind(np.empty((0, 20), "f4"), device=device)
    rows = rng.random((300, 20), "f4")
    for _ in range(2):
        distances, ids = index.search(np.ones((1000, 20), "f4"), 2)
        assert (ids == -1).all()
        assert (distances == np.inf).all()
        assert index.within(rows, 100).offsets.tolist() == [0] * 301
        added = index.add(rows)
        np.testing.assert_array_equal(index.search(rows, 1).ids[:, 0], added)
        assert index.remove(set(added.tolist())) == 300
    assert added[0] == 300


def test_automatic_ids_count_on_from_the_largest_ever(kind, device):
    index = kind(np.eye(2), [7, 2**63 - 3], device=device)
    index.remove(2**63 - 3)
    assert index.add(np.eye(2)).tolist() == [2**63 - 2, 2**63 - 1]
    assert index.search([0, 1], 1).ids.tolist() == [2**63 - 1]
    with pytest.raises(ValueError, match="automatic ones would pass"):
        index.add([1, 1])
    assert index.add([1, 1], 3).tolist() == [3]
    assert [id in index for id in (3, np.int8(7), 4, -1, "7", 2**70)] == [1, 1, 0, 0, 0, 0]
    assert index.get(3).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "text"),
    [
        (([[1, 1], [np.nan, 1]], [0, 9]), {}, ValueError, "row 1 of vectors has NaN"),
        ((np.float32([[1, 1], [np.inf, 1]]),), {}, ValueError, "row 1 of vectors has NaN"),
        (([[1, 1], [1, 0.1]],), {}, ValueError, "row 1 of vectors has 0.1.*float32 cannot hold"),
        ((np.ones((3, 2)), [5, 0, 5]), {}, ValueError, "ids has 5 more than once"),
        ((np.ones((2, 2)), [0, -4]), {}, ValueError, r"ids\[1\] is -4"),
        ((np.ones((2, 2)), [0]), {}, ValueError, r"ids has shape \(1,\)"),
        ((np.ones((1, 2)), [0.0]), {}, TypeError, "ids holds float64"),
        ((np.ones((1, 2)), np.uint64([2**63])), {}, ValueError, "above 2\\^63"),
        ((np.ones((1, 3)),), {}, ValueError, "widths must be equal"),
        ((np.ones((1, 2)),), {"groups": 1}, ValueError, "rows have none"),
    ],
)
def test_hard_case_9_a_bad_add_changes_nothing(kind, device, arguments, options, error, text):
    index = kind(np.eye(2, dtype="f4"), device=device)
    with pytest.raises(error, match=text):
        index.add(*arguments, **options)
    assert index.get(index.ids).tolist() == [[1, 0], [0, 1]]
    assert index.add([2, 2]).tolist() == [2]


def test_bad_ids_are_named(kind, device):
    with pytest.raises(ValueError, match="ids has 4 more than once"):
        kind(np.eye(3), [4, 1, 4], device=device)
    index = kind(np.eye(3), groups=5, device=device)
    with pytest.raises(ValueError, match="ids has 3, which is not in the index"):
        index.get([0, 3])
    with pytest.raises(TypeError, match="ids holds bool"):
        index.remove([True, False, True])
    with pytest.raises(ValueError, match="groups is not given"):
        index.add(np.eye(3))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8, np.uint8])
def test_a_wider_add_keeps_every_value_that_fits(device, dtype):
    values = np.arange(256 ** np.dtype(dtype).itemsize, dtype=f"u{np.dtype(dtype).itemsize}")
    with np.errstate(invalid="ignore"):
        values = values.view(dtype).astype("f8")
    values = values[np.isfinite(values), None]
    index = nm.ExactIndex(np.empty((0, 1), dtype), device=device)
    np.testing.assert_array_equal(index.get(index.add(values)), values)
    for value in (2049.5, 1e300, 2.0**-140):
        with pytest.raises(ValueError, match="cannot hold"):
            index.add([value])


def test_borrowed_rows_are_never_written(kind, device, rng):
    whole = rng.random((400, 6), "f4")
    before = whole.copy()
    index = kind(whole[:200, :5], copy=False, device=device)
    index.add(np.zeros((100, 5), "f4"), np.arange(100))
    np.testing.assert_array_equal(whole, before)
    np.testing.assert_array_equal(index.get(np.arange(100, 200)), whole[100:200, :5])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hamming"])
def test_ties_go_to_the_lower_id_wherever_its_row_is(variant, rng, metric):
    data = np.concatenate([np.ones((3000, 9)), rng.integers(2, 5, (500, 9))]).astype("f4")
    ids = rng.permutation(len(data))
    index = nm.ExactIndex(data, ids, metric=metric, device=variant)
    queries = np.concatenate([data[:30], np.zeros((2, 9), "f4")])
    gone = np.sort(ids[:3000])[:300]
    for admitted in (True, ~np.isin(ids, gone)):
        for path in ("auto", "direct"):
            result = index.search(queries, 5, path=path)
            assert_exact_among(result, data, ids, queries, admitted, metric)
            exhaustive = index.search(queries, 5, path="exhaustive")
            assert_same_bits(result, exhaustive)
        index.remove(gone)


@pytest.mark.large
def test_the_room_of_removed_rows_is_used_again(kind, device, rng):
    index = kind(rng.random((2000, 32), "f4"), device=device)
    start = index.memory_bytes
    for _ in range(40):
        index.remove(index.ids[:200])
        index.add(rng.random((200, 32), "f4"))
        assert index.memory_bytes < 1.7 * start


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.large
def test_a_graph_is_as_good_as_new_after_half_is_replaced(device, rng, metric):
    data, queries = np.split(curved(rng, 12_500, 48), [12_000])
    data *= np.exp(rng.normal(0, 0.5, (12_000, 1))).astype("f4") if metric == "dot" else 1
    index = nm.GraphIndex(data, metric=metric, device=device)
    for ids in np.split(rng.permutation(12_000)[:6000], 5):
        data[ids] = curved(rng, len(ids), 48) * (
            np.abs(data[ids]).max(1, keepdims=True) if metric == "dot" else 1
        )
        index.add(data[ids], ids)
    fresh = nm.GraphIndex(data, metric=metric, device=device)
    results = [each.search(queries, ef=24) for each in (index, fresh)]
    recalls = [recall_among(r, data, np.arange(12_000), queries, True, metric) for r in results]
    assert recalls[0] > recalls[1] - 0.01
    assert results[0].stats.rows_compared < 1.2 * results[1].stats.rows_compared


@pytest.mark.long
@pytest.mark.parametrize("batch", [1, 3000])
def test_rows_far_from_the_old_ones_are_found(device, rng, batch):
    old, far, queries = np.split(curved(rng, 23_300, 32), [20_000, 23_000])
    far, queries = far * 30 + 5000, queries * 30 + 5000
    index = nm.GraphIndex(old, device=device)
    for first in range(0, len(far), batch):
        index.add(far[first : first + batch])
    for asked in (queries, old[:300] + 0.01):
        for effort in ({"recall": 0.95}, {"ef": 24}):
            result = index.search(asked, **effort)
            assert recall_among(result, np.concatenate([old, far]), index.ids, asked) >= 0.95


def test_a_graph_is_mended_around_a_region_that_was_removed(device, rng):
    data = curved(rng, 15_000, 24, latent=4)
    index = nm.GraphIndex(data, device=device)
    gone = nm.knn(data, data[0], 3000).ids
    for some in np.split(gone, 10):
        index.remove(some)
        admitted = np.isin(np.arange(len(data)), index.ids)
        result = index.search(data[gone[::20]], ef=32)
        assert recall_among(result, data, np.arange(len(data)), data[gone[::20]], admitted) > 0.97


def test_hard_case_13_added_copies_hide_no_row(device, rng):
    data = rng.standard_normal((4000, 8), "f4")
    index = nm.GraphIndex(data, device=device)
    for _ in range(4):
        copies = index.add(np.repeat(data[:1], 500, 0))
    index.remove([0])
    index.add(rng.standard_normal((1600, 8), "f4"))
    assert (index.search(data[1:], 1, ef=32).distances == 0).all()
    assert (index.search(data[0], 1500, ef=1500).distances == 0).all()
    assert index.search(data[0], 1, ef=16, entry=copies[7]).distances == 0


def test_a_graph_from_given_links_can_be_updated(device, rng):
    line = np.arange(400, dtype="f4")[:, None]
    index = nm.GraphIndex.from_csr(
        line, np.arange(401), (np.arange(400) + 1) % 400, ids=np.arange(400) * 2, device=device
    )
    index.remove(20)
    assert index.add([10.25], 1).tolist() == [1]
    assert index.search([10.0], 3, ef=8).ids.tolist() == [1, 18, 22]
    assert index.search([10.0], 3, ef=8, entry=1).ids.tolist() == [1, 18, 22]
    assert pickle.loads(pickle.dumps(index)).search([10.0], 2, ef=8).ids.tolist() == [1, 18]
    index.add(line + 0.5)
    assert index.search([300.25], 2, ef=8).distances.tolist() == [0.25, 0.25]


def test_a_copy_keeps_its_variant(variant):
    index = nm.ExactIndex(np.eye(3, dtype="f4"), device=variant)
    for other in (copy.copy(index), copy.deepcopy(index), pickle.loads(pickle.dumps(index))):
        assert f"{other.stats.device}/{other.stats.variant}" == variant


@pytest.mark.long
def test_an_interrupted_update_changes_nothing(kind, device, rng):
    data = rng.random((30_000, 24), "f4")
    index = kind(data[:20_000], device=device)
    before = index.search(data[:50])

    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.add(data[22_000:], np.arange(8000), progress=stop)
    with pytest.raises(KeyboardInterrupt):
        index.remove(np.arange(6000), progress=stop)
    with pytest.raises(ValueError, match="progress callback of its own update"):
        index.add(data[0], progress=lambda done, total: index.remove([5]))
    assert_same_bits(index.search(data[:50]), before)
    assert index.add(data[0]).tolist() == [20_000]


def test_a_search_beside_updates_sees_each_whole_or_not_at_all(kind, device, rng):
    """Every update moves all of the first ten ids to one new place."""
    index = kind(rng.random((3000, 20), "f4") + 1000, device=device)
    index.add(np.zeros((10, 20), "f4"), np.arange(10))
    done = threading.Event()

    def search():
        while not done.is_set():
            distances, ids = index.search(np.zeros(20, "f4"), 10)
            assert ids.tolist() == list(range(10))
            assert len(set(distances.tolist())) == 1

    def update(offset):
        for step in range(100):
            index.add(np.full((10, 20), step + offset, "f4"), np.arange(10))

    with ThreadPoolExecutor(4) as pool:
        searches = [pool.submit(search) for _ in range(2)]
        try:
            list(pool.map(update, (0, 0.5)))
        finally:
            done.set()
        for each in searches:
            each.result()
    assert len(index) == 3000


@pytest.mark.parametrize(("metric", "factor"), [("dot", 10), ("dot", 1000), ("euclidean", 0.01)])
@pytest.mark.large
def test_recall_holds_after_a_few_rows_that_matter_to_every_query(device, rng, metric, factor):
    data, queries = np.split(curved(rng, 41_800, 32), [41_300])
    data[40_000 : 40_030 if metric == "dot" else None] *= factor
    index = nm.GraphIndex(data[:40_000], metric=metric, device=device)
    index.search(queries)
    index.add(data[40_000:])
    assert recall_among(index.search(queries), data, index.ids, queries, True, metric) >= 0.95


def test_copies_of_an_index_are_independent(kind, device):
    index = kind(np.eye(3), device=device)
    index.note = ["mine"]
    for other in (copy.copy(index), copy.deepcopy(index), pickle.loads(pickle.dumps(index))):
        assert (other.remove(0), len(index), other.note, other.device) == (1, 3, ["mine"], device)
