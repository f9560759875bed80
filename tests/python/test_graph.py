"""Graph search against float64."""

import heapq
from concurrent.futures import ThreadPoolExecutor

import nearmost as nm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_exact, assert_same_bits, true_distances
from places import is_slow
from strategies import METRICS, QUICK, arrays, awkward_rows, curved, options_for, rows_for


def recall_of(result, data, queries, metric="euclidean", p=None, without_own=False):
    """Judged by distance. The rows must be distinct and in order, with their true distances."""
    distances, ids = result
    truth, size = true_distances(data, queries, metric, p)
    tolerance = 2e-6 * np.take_along_axis(size, ids, 1) + (1e-12 if metric == "cosine" else 0)
    assert ids.min() >= 0
    assert (np.abs(distances - np.take_along_axis(truth, ids, 1)) <= tolerance).all()
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(ids)) > 0).all()
    if without_own:
        assert (ids != np.arange(len(ids))[:, None]).all()
        np.fill_diagonal(truth, np.inf)
    farthest = np.partition(truth, ids.shape[1] - 1)[:, ids.shape[1] - 1, None]
    return (distances <= farthest + tolerance).mean()


@pytest.fixture(scope="session")
def large(device):
    """Enough rows for the CPU to build in partitions, and for a walk to beat exact search."""
    rows = curved(np.random.default_rng(0), 60_300 if is_slow(device) else 600_300, 256)
    return nm.GraphIndex(rows[300:], device=device), rows[300:], rows[:300]


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric(variant, metric, rng):
    data, queries = np.split(rows_for(metric, rng, 1560, 20), [1500])
    options = options_for(metric)
    result = nm.GraphIndex(data, device=variant, **options).search(queries, 5, ef=80)
    assert result.stats.path == "graph"
    assert recall_of(result, data, queries, **options) > 0.97


@pytest.mark.long
@QUICK
@given(
    draw=st.data(), count=st.sampled_from([1, 2, 9, 150]), width=st.sampled_from([1, 3, 19, 130])
)
def test_a_beam_as_wide_as_the_index_finds_everything(device, draw, count, width):
    data, queries = draw.draw(arrays((count, width))), draw.draw(arrays((4, width)))
    metric = draw.draw(st.sampled_from(["euclidean", "cosine", "dot", "manhattan"]))
    index = nm.GraphIndex(
        data, metric=metric, degree=draw.draw(st.sampled_from([5, 32, 128])), device=device
    )
    assert_exact(index.search(queries, count + 2, ef=2000), data, queries, metric)


@pytest.mark.long
@settings(QUICK, max_examples=25)
@given(rows=awkward_rows(), metric=st.sampled_from(["euclidean", "cosine", "dot"]))
def test_every_row_can_be_reached(device, rows, metric):
    data, queries = rows
    index = nm.GraphIndex(data, metric=metric, degree=8, device=device)
    ids = index.search(queries[:2], len(data), ef=4096).ids
    np.testing.assert_array_equal(np.sort(ids), [np.arange(len(data))] * 2)


@pytest.mark.parametrize("k", [1, 10, 30])
@pytest.mark.parametrize("recall", [0.9, 0.95, 0.99])
@pytest.mark.large
def test_the_recall_asked_is_reached(large, recall, k):
    index, data, queries = large
    many = curved(np.random.default_rng(5), 3000, 256)
    result = index.search(many, k, recall=recall)
    assert result.stats.path == "graph"
    # The exact engine has tests of its own, and float64 checks a few queries here too.
    farthest = index.search(many, k, recall=1).distances[:, -1:]
    assert recall - 0.01 <= (result.distances <= farthest).mean()
    assert recall_of(index.search(queries[:20], k, ef=result.stats.ef), data, queries[:20]) > 0.7


@pytest.mark.parametrize("metric", ["manhattan", "jaccard", "hamming", "bit_hamming"])
@pytest.mark.large
def test_the_other_metrics_reach_the_recall_asked(device, metric, rng):
    rows = curved(rng, 18_000 if is_slow(device) else 200_000, 128, 16)
    made = {"manhattan": rows, "jaccard": rows + 1, "hamming": rows > 0}
    queries, data = np.split(made.get(metric, np.packbits(rows > 0, 1)), [1000])
    index = nm.GraphIndex(data, metric=metric, degree=12, device=device)
    result = index.search(queries, recall=0.95)
    assert share_found(result, index, queries) >= 0.94
    assert result.stats.path == "graph" or metric == "bit_hamming"


@pytest.mark.long
def test_stats_say_how_it_was_found(large, device):
    _, data, queries = large
    index = large[0].to(device)  # other tests' searches may have left that one a sketch
    narrow, wide = (index.search(queries, ef=ef).stats for ef in (10, 100))
    assert (wide.path, wide.ef, wide.resident, wide.device) == ("graph", 100, True, device)
    assert 10 * 300 <= narrow.hops < wide.hops < wide.rows_compared < 300 * 4000
    assert 10 * 300 <= wide.rows_measured < 40 * 300
    exact = index.search(queries[:5], recall=1)
    assert (exact.stats.path, exact.stats.hops) == ("sieve", 0)
    assert_exact(exact, data, queries[:5])
    assert nm.GraphIndex(data[:500], device=device).search(queries).stats.path != "graph"
    assert index.memory_bytes < data.nbytes + len(data) * (2 * 256 + 16 + 4 * 32 + 8)


@pytest.mark.large
def test_sample_queries_calibrate_for_queries_unlike_the_rows(large, device, rng):
    index = large[0].to(device)
    unlike = 0.3 * curved(rng, 3000, 256)
    if device == "cpu":  # a GPU walks so small a batch more widely
        assert share_found(index.search(unlike), index, unlike) < 0.93
    index.calibrate(unlike[:1000])
    for each in (index, index.to("cpu")):
        result = each.search(unlike[1000:], recall=0.95)
        assert (result.distances <= each.search(unlike[1000:], recall=1)[0][:, -1:]).mean() >= 0.94


@pytest.mark.large
def test_many_threads_calibrate_and_search(large, device):
    index, queries = large[0].to(device), large[2]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda k: index.search(queries, k), [3, 4, 5] * 4))
    for result in results:
        assert_same_bits(result, large[0].search(queries, result.ids.shape[1]))


@pytest.mark.long
def test_a_seed_gives_one_graph_which_any_device_walks(device, rng):
    data, queries = curved(rng, 25_000, 24), curved(rng, 200, 24)
    first, second = (nm.GraphIndex(data, seed=3, device=device) for _ in range(2))
    assert_same_bits(first.search(queries, ef=10), second.search(queries, ef=10))
    moved = first.to("cpu")
    assert (moved.device, len(moved), moved.metric) == ("cpu", 25_000, "euclidean")
    assert recall_of(moved.search(queries, ef=40), data, queries) > 0.98
    assert_same_bits(moved.to(device).search(queries, ef=10), first.search(queries, ef=10))


def test_rows_among_themselves(device, rng):
    data = curved(rng, 3000, 24)
    data[2000:2100] = data[:100]
    index = nm.GraphIndex(data, device=device)
    assert recall_of(index.search(k=8, ef=16), data, data, without_own=True) > 0.99
    result = index.search(k=8, ef=16, include_self=True)
    np.testing.assert_array_equal(result.ids[:, 0], np.arange(3000))
    assert recall_of(result, data, data) > 0.99


@pytest.mark.long
def test_excluded_rows_leave_room_for_others(large):
    index, _, queries = large
    nearest = index.search(queries, 30, recall=1)
    for effort in ({"ef": 100}, {"recall": 0.95}):
        result = index.search(queries, 10, exclude=nearest.ids[:, :20], **effort)
        assert (result.distances >= nearest.distances[:, 20:21]).all()
        assert (result.distances <= nearest.distances[:, -1:]).mean() > 0.94


def test_rows_far_from_the_origin_are_told_apart(device):
    index = nm.GraphIndex(np.float32([[1000, 0], [1001, 0]]), device=device)
    for effort in ({}, {"ef": 2}):
        distances, ids = index.search(np.float32([1000, 0]), 2, **effort)
        assert (distances.tolist(), ids.tolist()) == ([0, 1], [0, 1])


@pytest.mark.parametrize("equal", [0, 1, 30])
def test_copies_hide_no_other_row(device, equal, rng):
    data = np.concatenate([np.full((500, 8), equal), rng.standard_normal((500, 8))]).astype("f4")
    index = nm.GraphIndex(data, device=device)
    for effort in ({}, {"ef": 32}):
        np.testing.assert_array_equal(
            index.search(data[500:], 1, **effort).ids[:, 0], np.arange(500, 1000)
        )
        assert index.search(data[77], 200, **effort).ids.tolist() == list(range(200))
    assert index.search(data[0], 3, ef=8, entry=77).ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("clusters", "width"), [(100, 32), (400, 3), (30, 128), (550, 32)])
@pytest.mark.large
def test_tight_clusters_far_apart_are_all_found(device, clusters, width, rng):
    centers = rng.normal(0, 1000, (clusters, width))
    rows = centers[np.arange(30_400) % clusters] + rng.standard_normal((30_400, width))
    data, queries = np.split(rows.astype("f4"), [30_000])
    index = nm.GraphIndex(data, device=device)
    result = index.search(queries, ef=100)
    assert result.distances.max() < 30
    assert recall_of(result, data, queries) > 0.98
    assert recall_of(index.search(queries, recall=0.95), data, queries) >= 0.94


def share_found(result, index, queries):
    exact = index.search(queries, result.ids.shape[1], recall=1)
    return (result.distances <= exact.distances[:, -1:]).mean()


@pytest.mark.long
def test_copies_fool_neither_calibration_nor_the_finalists(device, rng):
    index = nm.GraphIndex(rng.standard_normal((6000, 64), "f4").repeat(12, 0), device=device)
    queries = rng.standard_normal((1000, 64), "f4")
    assert share_found(index.search(queries, recall=0.95), index, queries) >= 0.94
    centers = rng.standard_normal((100, 64))
    data = (centers.repeat(20, 0) + rng.normal(0, 0.003, (2000, 64))).repeat(12, 0)
    index, queries = nm.GraphIndex(data, device=device), centers + rng.normal(0, 0.003, (100, 64))
    assert share_found(index.search(queries, ef=64), index, queries) > 0.98


@pytest.mark.long
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_that_seem_near_on_codes_push_none_out(device, metric, rng):
    data, queries = np.split(rng.standard_normal((4100, 64), "f4"), [4000])
    data[:31] *= 0.2 * (np.arange(31) < 30)[:, None]
    data[range(30), range(30)] = 100
    index = nm.GraphIndex(data, metric=metric, device=device)
    for k in (1, 10):
        assert share_found(index.search(queries, k, ef=2000), index, queries) > 0.995


def test_under_cosine_multiples_are_copies(device, rng):
    data = np.concatenate([np.outer(rng.uniform(1, 9, 500), np.ones(8)), rng.normal(size=(500, 8))])
    index = nm.GraphIndex(data, metric="cosine", device=device)
    assert index.search(data[500:], 1, ef=32).ids.ravel().tolist() == list(range(500, 1000))


def test_an_outlier_neither_coarsens_the_codes_nor_hides(device, rng):
    data, queries = curved(rng, 5000, 64), curved(rng, 200, 64)
    data[123] *= 1e6
    index = nm.GraphIndex(data, device=device)
    result = index.search(queries, ef=40)
    assert (recall_of(result, data, queries) > 0.99, result.stats.direct_queries) == (True, 0)
    assert index.search(data[123], 1, ef=40).ids.tolist() == [123]


@pytest.mark.long
@pytest.mark.parametrize("offset", [0, 2])
def test_dot_with_norms_that_differ_a_hundredfold(device, offset, rng):
    data = (offset + rng.standard_normal((12_000, 24), "f4")) * 100 ** rng.random((12_000, 1), "f4")
    queries = offset + rng.standard_normal((300, 24), "f4")
    index = nm.GraphIndex(data, metric="dot", device=device)
    assert recall_of(index.search(queries, ef=64), data, queries, "dot") > 0.97
    assert recall_of(index.search(queries, recall=0.99), data, queries, "dot") >= 0.98


def best_first(distances, links, entries, ef):
    seen, beam, frontier = set(), [], []
    nodes = entries
    while True:
        for node in set(nodes) - seen:
            seen.add(node)
            beam = sorted([*beam, (distances[node], node)])[:ef]
            heapq.heappush(frontier, (distances[node], node))
        if not frontier or frontier[0] > beam[-1]:
            return [node for _, node in beam]
        nodes = links[heapq.heappop(frontier)[1]]


def test_given_links_are_walked_best_first(variant, rng):
    data, queries = rng.random((400, 3)), rng.random((5000, 3))
    links = [rng.integers(0, 400, rng.choice([0, 2, 3, 5, 150])).tolist() for _ in range(400)]
    links[7] = [1, 2, 3, 7, 3]
    offsets = np.cumsum([0, *map(len, links)])
    index = nm.GraphIndex.from_csr(
        data, offsets, np.int32([n for run in links for n in run]), entry=7, device=variant
    )
    entries = rng.integers(-1, 400, (len(queries), 40))
    truth, _ = true_distances(data, queries[:60], "euclidean")
    for entry, used in (
        (None, [[7]] * 60),
        (entries, entries),
        (entries[:, 0] % 400, entries[:, :1] % 400),
    ):
        ids = index.search(queries, 8, ef=8, entry=entry).ids
        for found, distances, starts in zip(ids, truth, used, strict=False):
            assert found[found >= 0].tolist() == best_first(
                distances, links, [n for n in starts if n >= 0], 8
            )


def test_a_graph_that_cannot_reach_a_recall_is_searched_exactly(device, rng):
    data = rng.random((30_000, 4), np.float32)
    index = nm.GraphIndex.from_csr(data, np.zeros(30_001, int), [], device=device)
    assert index.search(data[5], 2, ef=10).ids.tolist() == [0, -1]
    assert_exact(index.search(data[:9], recall=0.5), data, data[:9])


def test_an_empty_index_and_no_queries(device):
    index = nm.GraphIndex(np.zeros((0, 20), "f4"), device=device).to(device)
    for effort in ({}, {"ef": 5}):
        distances, ids = index.search(np.ones((1000, 20), "f4"), 3, **effort)
        assert (set(distances.flat), set(ids.flat)) == ({np.inf}, {-1})
        assert nm.GraphIndex([[1.0]], device=device).search(
            np.zeros((0, 1)), **effort
        ).ids.shape == (0, 10)


def test_more_than_2_to_the_32_elements(cuda):
    torch = pytest.importorskip("torch")
    if nm.device(cuda).free_memory < 30 << 30:
        pytest.skip("it needs 30 GB of the GPU's memory")
    torch.manual_seed(0)
    data = torch.empty((2**22 + 1000, 1024), dtype=torch.uint8, device=cuda)
    mixing = torch.randn(8, 1024, device=cuda)
    for piece in data.split(2**18):
        piece.copy_(128 + 120 * torch.tanh(torch.randn(len(piece), 8, device=cuda) @ mixing / 4))
    result = nm.GraphIndex(data, copy=False).search(data[-500:], 1, ef=64)
    assert result.ids[:, 0].tolist() == list(range(len(data) - 500, len(data)))


ROWS = np.arange(8.0).reshape(4, 2)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"offsets": [0, 1, 2]}, r"offsets has shape \(3,\); pass \(5,\)"),
        ({"offsets": [1, 1, 2, 3, 4]}, r"offsets\[0\] is 1"),
        ({"offsets": [0, 3, 2, 1, 4]}, r"offsets\[2\] is 2"),
        ({"offsets": [0, 1, 9, 9, 9]}, r"offsets\[2\] is 9"),
        ({"offsets": [0, 1, 2, 3, 3]}, r"offsets\[4\] is 3; the last offset must be 4"),
        ({"offsets": [0.0, 1, 2, 3, 4]}, "offsets holds float64"),
        ({"neighbors": [1, 4, -1, 0]}, r"neighbors\[1\] is 4 but there are 4 rows"),
        ({"neighbors": [1, 2, -1, 0]}, r"neighbors\[2\] is -1"),
        ({"neighbors": [[1, 2], [3, 0]]}, r"neighbors has shape \(2, 2\)"),
        ({"entry": 4}, "entry is 4 but there are 4 rows"),
        ({"data": ROWS / [[1], [1], [np.nan], [1]]}, "row 2 of data has NaN"),
    ],
)
def test_bad_links_are_named(device, options, said):
    good = {"data": ROWS, "offsets": [0, 1, 2, 3, 4], "neighbors": [1, 2, 3, 0], "device": device}
    with pytest.raises((ValueError, TypeError), match=said):
        nm.GraphIndex.from_csr(**good | options)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"recall": 0.9, "ef": 10}, "recall and ef are both given"),
        ({"recall": 95}, "recall is 95"),
        ({"recall": np.nan}, "recall is nan"),
        ({"ef": 0}, "ef is 0"),
        ({"ef": 5000}, "ef is 5000; pass one from 1 to 4096"),
        ({"entry": 0}, "entry is given without ef"),
        ({"ef": 4, "entry": [0, 1, 2, 4]}, "element 3 of entry is 4"),
        ({"ef": 4, "entry": [0, 1]}, r"entry has shape \(2,\)"),
        ({"ef": 4, "queries": ROWS / [[1], [np.nan], [1], [1]]}, "row 1 of queries has NaN"),
    ],
)
def test_bad_searches_are_named(device, options, said):
    with pytest.raises(ValueError, match=said):
        nm.GraphIndex(ROWS, device=device).search(**{"queries": ROWS} | options)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="degree is 2; pass one from 4 to 128"):
        nm.GraphIndex(ROWS, degree=2)
    with pytest.raises(ValueError, match="queries has 4 rows; calibrating needs at least 100"):
        nm.GraphIndex(ROWS).calibrate(ROWS)
