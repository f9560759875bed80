"""allow, group and exclude; range search; merging results."""

import pickle

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact, assert_exact_among, assert_same_bits, recall_among
from strategies import curved


@pytest.fixture(scope="module")
def large(device):
    rng = np.random.default_rng(0)
    data, queries = np.split(curved(rng, 60_200, 96), [60_000])
    ids = rng.permutation(len(data)) * 3
    # Half the rows are in group 0, a quarter in group 1, and so on.
    groups = rng.geometric(0.5, len(data)) - 1
    return nm.GraphIndex(data, ids, groups=groups, device=device), data, ids, groups, queries


@pytest.mark.long
@pytest.mark.parametrize("effort", [{}, {"ef": 16}])
def test_hard_case_14_the_allowed_rows_are_far_from_the_query(device, effort):
    index = nm.GraphIndex(np.arange(10_000.0)[:, None], device=device)
    assert index.search([0], 3, allow=range(9990, 10_000), **effort).ids.tolist() == [
        9990,
        9991,
        9992,
    ]
    assert index.search([0], 3, allow=range(2000, 10_000), **effort).ids.tolist() == [
        2000,
        2001,
        2002,
    ]


@pytest.mark.parametrize("share", [0.9, 0.5, 0.1, 0.001])
@pytest.mark.parametrize("is_a_region", [False, True])
@pytest.mark.large
def test_a_graph_keeps_its_recall_at_any_selectivity(large, rng, share, is_a_region):
    index, data, ids, _, queries = large
    scores = data[:, 0] if is_a_region else rng.random(len(data))
    admitted = scores < np.quantile(scores, share)
    for effort in ({"recall": 0.95}, {"ef": 20}):
        result = index.search(queries, allow=ids[admitted], **effort)
        assert recall_among(result, data, ids, queries, admitted) >= 0.95
        if share == 0.001:
            assert result.stats.hops == 0
            assert_exact_among(result, data, ids, queries, admitted)
    if index.device == "cpu" and share == 0.9:
        assert result.stats.hops > 0


@pytest.mark.long
def test_each_query_keeps_to_its_own_group(large, rng):
    index, data, ids, groups, queries = large
    wanted = rng.integers(0, 18, len(queries)) * rng.integers(0, 2, len(queries))
    exclude = index.search(queries, 4, group=wanted, recall=1).ids
    admitted = (groups == wanted[:, None]) & (ids != exclude[..., None]).all(1)
    options = {"group": wanted, "exclude": exclude}
    assert recall_among(index.search(queries, **options), data, ids, queries, admitted) >= 0.95
    assert_exact_among(index.search(queries, recall=1, **options), data, ids, queries, admitted)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot", "manhattan"])
@pytest.mark.parametrize("queries", [1, 700])
def test_every_way_to_filter_gives_the_same_bits(variant, rng, metric, queries):
    data, asked = np.split(rng.standard_normal((5000 + queries, 19), "f4"), [5000])
    ids, groups = rng.permutation(5000), rng.geometric(0.5, 5000)
    index = nm.ExactIndex(data, ids, metric=metric, groups=groups, device=variant)
    index.remove(ids[:500])
    options = {"allow": ids[:4000], "group": rng.integers(1, 9, queries)}
    admitted = (groups == options["group"][:, None]) & np.isin(ids, ids[500:4000])
    result = index.search(asked, **options)
    assert_exact_among(result, data, ids, asked, admitted, metric)
    for path in ["direct", "exhaustive"] + ["sieve"] * (metric != "manhattan"):
        assert_same_bits(index.search(asked, path=path, **options), result)


def test_filters_at_their_edges(kind, device):
    index = kind(np.eye(4), groups=[1, 1, 2, -(2**63)], device=device)
    assert index.search(np.ones(4), 2, allow=[]).ids.tolist() == [-1, -1]
    assert index.search(np.ones(4), 3, allow={3, 99, -1, 1}).ids.tolist() == [1, 3, -1]
    assert index.search(np.ones(4), 2, allow=[2, 2], group=2).ids.tolist() == [2, -1]
    assert index.search(None, 1, group=index.groups).ids.tolist() == [[1], [0], [-1], [-1]]
    assert index.search(np.empty((0, 4)), 2, allow=[1], group=1).ids.shape == (0, 2)
    with pytest.raises(TypeError, match="allow holds bool"):
        index.search(np.ones(4), allow=np.ones(4, bool))
    with pytest.raises(ValueError, match=r"group has shape \(2,\)"):
        index.search(np.eye(4), group=[1, 2])
    with pytest.raises(ValueError, match="row 1 of queries has NaN"):
        index.search(np.eye(4) * [[1], [np.nan], [np.nan], [1]], group=[2, 1, 2, 2])
    with pytest.raises(ValueError, match="include_self is set with allow"):
        index.search(None, include_self=True, allow=[1])
    with pytest.raises(ValueError, match="the index has no groups"):
        kind(np.eye(4), device=device).search(np.ones(4), group=0)


def test_include_self_gives_the_rows_own_id(kind, device):
    index = kind([[0.0], [1.0], [3.0], [7.0]], [40, 30, 20, 10], device=device)
    index.remove(30)
    assert index.search(None, 2, include_self=True).ids.tolist() == [[40, 20], [20, 40], [10, 20]]


def inside(every, radius, limit=None):
    kept = (every.distances.astype("f8") <= radius) & (every.ids >= 0)
    kept[:, limit or len(kept[0]) :] = False
    return np.append(0, kept.sum(1).cumsum()), every.distances[kept], every.ids[kept]


@pytest.mark.long
@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cosine", "dot", "manhattan", "hamming"]
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_hard_case_28_a_returned_distance_is_within_itself(variant, rng, metric, dtype):
    data, queries = np.split(rng.integers(0, 4, (3040, 12)).astype(dtype) / 3, [3000])
    index = nm.ExactIndex(data, metric=metric, device=variant)
    every = index.search(queries, len(data))
    assert_exact(every, data, queries, metric)
    for k in (0, 9, 2500):
        radius = float(every.distances[0, k])
        assert_same_bits(index.within(queries, radius), inside(every, radius))
        below = np.nextafter(radius, -np.inf)
        assert_same_bits(index.within(queries, below, limit=300), inside(every, below, 300))


@pytest.mark.long
def test_a_self_join_finds_duplicates(kind, device, rng):
    data = rng.standard_normal((5000, 24), "f4")
    data[4000:4600] = data[7]
    data[4999] = data[3]
    index = kind(data, np.arange(5000)[::-1], device=device)
    result = index.within(None, 0)
    counts = np.zeros(5000)
    counts[[3, 4999]], counts[7], counts[4000:4600] = 1, 600, 600
    np.testing.assert_array_equal(np.diff(result.offsets), counts)
    assert result.ids[:601].tolist() == [0, *range(400, 1000)]
    assert not result.distances.any()
    assert_same_bits(pickle.loads(pickle.dumps(result)), result)


def test_radii_at_their_edges(device):
    index = nm.ExactIndex(
        np.float32([[0], [1e-30], [3e38], [-3e38]]), metric="sqeuclidean", device=device
    )
    query = np.zeros(1, "f4")
    assert index.within(query, 0).ids.tolist() == [0, 1]
    assert index.within(query, 1e300).ids.tolist() == [0, 1]
    assert index.within(query, np.inf).ids.tolist() == [0, 1, 2, 3]
    assert index.within(query, -1).offsets.tolist() == [0, 0]
    with pytest.raises(ValueError, match="radius is NaN"):
        index.within(query, np.nan)
    with pytest.raises(TypeError, match="radius is None"):
        index.within(query)
    with pytest.raises(ValueError, match="limit is 0"):
        index.within(query, 1, limit=0)


@pytest.mark.large
def test_a_result_too_large_for_memory_is_refused(device, rng):
    index = nm.ExactIndex(rng.random((2_000_000, 2), "f4"), device=device)
    with pytest.raises(ValueError, match="GB is free; pass a smaller radius"):
        index.within(None, 10)


def test_merged_shards_give_the_bits_of_one_index(device, rng):
    data, queries = np.split(rng.integers(0, 3, (330, 6)).astype("f4"), [300])
    shards = [np.arange(0, 5), np.arange(5, 200), np.arange(150, 300), np.arange(0)]
    results = [nm.ExactIndex(data[ids], ids, device=device).search(queries, 20) for ids in shards]
    assert_same_bits(nm.merge(results, 20, device=device), nm.knn(data, queries, 20, device=device))
    one = nm.merge([([1.0, np.inf], [4, 9]), (np.float32([1, np.inf]), [2, -1])], 4, device=device)
    assert one.ids.tolist() == [2, 4, 9, -1]
    assert one.distances.dtype == np.float64
    tied = nm.merge([([1.0, 1.0], [7, 2]), ([1.0, 1.0], [2, 7])], 3, device=device)
    assert tied.ids.tolist() == [2, 7, -1]


@pytest.mark.parametrize(
    ("results", "error", "text"),
    [
        ([], ValueError, "results is empty"),
        ([np.ones((2, 3))], TypeError, r"results\[0\] is not a pair"),
        ([([1], [2.0])], TypeError, "has ids of float64"),
        ([([[1.0]], [[2]]), ([[1.0], [2.0]], [[1], [2]])], ValueError, "the same queries"),
        (
            [([1.0], [2]), ([2.0, 1.0], [0, 1])],
            ValueError,
            r"query 0 of results\[1\] has NaN or is not",
        ),
    ],
)
def test_bad_results_are_not_merged(device, results, error, text):
    with pytest.raises(error, match=text):
        nm.merge(results, 2, device=device)
