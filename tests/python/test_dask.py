"""nearmost.dask against one machine: on Dask's local default, and on worker processes."""

import json
import os
import signal
import time

import dask.array as da
import nearmost as nm
import nearmost.dask as nd
import numpy as np
import pytest
from distributed import Client, LocalCluster, futures_of
from oracle import assert_exact, assert_fit, assert_same_bits, recall_among

UNEVEN = (700, 0, 1, 1299, 0, 3, 997, *[100] * 10)
COUNT = sum(UNEVEN)


@pytest.fixture(scope="module")
def workers():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["local", "workers"])
def where(request):
    client = request.getfixturevalue("workers") if request.param == "workers" else None
    return {"client": client, "device": "cpu"}


@pytest.fixture(scope="module")
def data():
    """On a grid, so that many distances tie across chunks."""
    return np.random.default_rng(0).integers(0, 4, (COUNT, 20)).astype("f4")


def spread(array, lengths=UNEVEN):
    return da.from_array(array, (lengths, *[(7, 13)][: array.ndim - 1]))


def computed(arrays, client):
    return [
        each.compute(scheduler=client) if isinstance(each, da.Array) else each for each in arrays
    ]


def fields(fit, client=None):
    names = ("centers", "labels", "distances", "counts", "iterations", "converged")
    return [np.asarray(each) for each in computed([getattr(fit, it) for it in names], client)]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot", "hamming"])
def test_knn_gives_one_machines_neighbours(where, data, metric, rng):
    queries, exclude = data[:30] + 1, rng.integers(-1, COUNT, (30, 400))
    result = nd.knn(spread(data), queries, 12, metric=metric, exclude=exclude, **where)
    assert_exact(result, data, queries, metric, exclude)
    assert_same_bits(result, nm.knn(data, queries, 12, metric=metric, exclude=exclude))
    assert (result.stats.device, result.stats.rows_measured > 0) == ("cpu", True)


def test_queries_may_be_one_row_a_dask_array_or_the_rows(where, data):
    rows, client = spread(data[:900], (500, 0, 399, 1)), where["client"]
    assert_same_bits(nd.knn(rows, data[5], 1000, **where), nm.knn(data[:900], data[5], 1000))
    result = nd.knn(rows, spread(data[:50], (20, 0, 30)), **where)
    assert result.ids.chunks == ((20, 30), (10,))
    assert_same_bits(computed(result, client), nm.knn(data[:900], data[:50]))
    for options in ({}, {"include_self": True, "metric": "dot"}):
        result = nd.knn(rows, **options, **where)
        assert_same_bits(computed(result, client), nm.knn(data[:900], **options))


def test_no_rows_unknown_lengths_and_plain_arrays(data):
    assert (nd.knn(da.from_array(data[:0]), data[:3], 2).ids == -1).all()
    assert_same_bits(nd.knn(data, data[:3]), nm.knn(data, data[:3]))
    chosen = spread(data)[spread(data)[:, 0] > 1]
    assert_same_bits(nd.knn(chosen, data[:3]), nm.knn(data[data[:, 0] > 1], data[:3]))


def test_a_sharded_index_does_what_one_index_does(where, data, rng, tmp_path):
    ids, groups, queries = rng.permutation(10 * COUNT)[:COUNT], np.arange(COUNT) % 3, data[:20]
    one = nm.ExactIndex(data, ids, groups=groups)
    many = nd.ShardedIndex(spread(data), spread(ids, (COUNT,)), groups=groups, **where)

    def compare(index):
        assert len(index) == len(one)
        np.testing.assert_array_equal(index.ids, one.ids)
        for filters in ({}, {"allow": ids[::9], "group": np.arange(20) % 3}):
            assert_same_bits(index.search(queries, **filters), one.search(queries, **filters))
            for limit in (None, 3):
                arguments = {"radius": 5.0, "limit": limit} | filters
                assert_same_bits(
                    index.within(queries, **arguments), one.within(queries, **arguments)
                )

    compare(many)
    assert many.remove({ids[0], ids[700], -5}) == one.remove([ids[0], ids[700]])
    for labels in (ids[5:8], None):
        added = many.add(data[:3], labels, groups=1)
        np.testing.assert_array_equal(added, one.add(data[:3], labels, groups=1))
    for labels, rows in (
        (None, data[:2].astype("f8").tolist()),
        (ids[9:11], spread(data[:2], (1, 1))),
    ):
        np.testing.assert_array_equal(
            many.add(rows, labels, groups=2), one.add(data[:2], labels, groups=2)
        )
    compare(many)
    assert (ids[0] in many, ids[1] in many) == (False, True)
    np.testing.assert_array_equal(many.get(ids[[3000, 5, 1]]), one.get(ids[[3000, 5, 1]]))
    many.save(tmp_path / "index")
    loaded = nd.ShardedIndex.load(tmp_path / "index", **where)
    loaded.save(tmp_path / "index")
    compare(loaded)
    assert len(list((tmp_path / "index").iterdir())) == len(loaded.shards) + 1


def test_a_sharded_index_searches_its_own_rows(data):
    index = nd.ShardedIndex(spread(data[:300], (100, 200)), 7 * np.arange(300), device="cpu")
    expected = nm.ExactIndex(data[:300], 7 * np.arange(300)).search(include_self=True)
    assert_same_bits(computed(index.search(include_self=True), None), expected)


def test_sharded_graphs_reach_the_recall(where, rng, tmp_path):
    rows = rng.standard_normal((9000, 20), "f4")
    index = nd.ShardedIndex(spread(rows, (4000, 0, 4990, 10)), kind="graph", degree=16, **where)
    result = index.search(rows[:200] + 0.1, ef=64)
    assert result.stats.hops > 0
    assert recall_among(result, rows, np.arange(9000), rows[:200] + 0.1) > 0.95
    index.save(tmp_path / "graph")
    loaded = nd.ShardedIndex.load(tmp_path / "graph", mmap=True, client=where["client"])
    assert_same_bits(loaded.search(rows[:200] + 0.1, ef=64), result)


def test_shards_stay_on_their_workers(workers, rng):
    rows = da.random.default_rng(0).random((80_000, 64), chunks=(20_000, 64), dtype="f4")
    index = nd.ShardedIndex(rows, client=workers, device="cpu")
    holders = dict(workers.who_has(futures_of(index.shards)))
    for _ in range(5):
        index.search(rng.random((100, 64), "f4"))
    assert dict(workers.who_has(futures_of(index.shards))) == holders
    assert len({each for addresses in holders.values() for each in addresses}) == 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine", "weighted": True, "n_init": 2},
        {"init": "random", "weighted": True, "metric": "sqeuclidean"},
        {"init": np.zeros((9, 20))},
    ],
    ids=["plain", "cosine", "random", "reseeded"],
)
def test_kmeans_gives_one_machines_clusters(where, data, options, rng):
    options = options | {"max_iter": 5}
    if options.pop("weighted", False):
        options["weights"] = rng.integers(0, 3, COUNT)
    fit, expected = nd.kmeans(spread(data), 9, **options, **where), nm.kmeans(data, 9, **options)
    assert_same_bits(fields(fit, where["client"]), fields(expected))
    assert fit.inertia == pytest.approx(expected.inertia, rel=1e-12)
    assert_fit(expected, data, fit.metric, options.get("weights"))


def test_kmeans_on_a_sample_labels_every_row(data):
    weights = np.arange(COUNT) % 100 == 0
    for size in (20, 500):
        fit = nd.kmeans(spread(data), 4, weights=weights, max_samples=size, device="cpu")
        assert_fit(fit, data, weights=weights)
    np.testing.assert_array_equal(fit.predict(spread(data)), fit.predict(data))


@pytest.mark.large
def test_workers_may_use_any_device(device, data):
    rows = spread(data, (3000, 1000))
    assert_same_bits(nd.knn(rows, data[:9], device=device), nm.knn(data, data[:9]))
    fit = nd.kmeans(rows, 9, init=data[:9], max_iter=5, device=device)
    assert_same_bits(fields(fit), fields(nm.kmeans(data, 9, init=data[:9], max_iter=5)))


def kill_one(client):
    address, process = min(client.run(os.getpid).items())
    os.kill(process, signal.SIGKILL)
    while address in client.scheduler_info()["workers"]:
        time.sleep(0.01)


def test_kmeans_survives_workers_that_are_killed(workers, data):
    """The first dies while centres are seeded, and the second among the iterations."""
    kills = []

    def progress(done, total):
        if len(kills) < 2 and done >= 3 * len(kills):
            workers.wait_for_workers(2)
            kills.append(kill_one(workers))

    options = {"max_iter": 8, "tol": 0, "device": "cpu"}
    fit = nd.kmeans(spread(data), 300, client=workers, progress=progress, **options)
    assert len(kills) == 2
    assert_same_bits(fields(fit, workers), fields(nm.kmeans(data, 300, **options)))
    workers.wait_for_workers(2)


def test_a_search_survives_a_worker_that_is_killed(workers, data):
    rows = workers.persist(spread(data))
    index = nd.ShardedIndex(rows, client=workers, device="cpu")

    def progress(done, total):
        assert total > 2
        if done == 1:
            kill_one(workers)

    result = index.search(spread(data), progress=progress)
    assert_same_bits(computed(result, workers), nm.knn(data, data))
    workers.wait_for_workers(2)


def test_errors_name_rows_of_the_whole(where, data):
    bad = data.copy()
    bad[2500, 3] = np.inf
    for call in (
        lambda: nd.knn(spread(bad), data[:2], **where),
        lambda: nd.knn(spread(bad, (2000, 2000)), **where),
        lambda: nd.ShardedIndex(spread(bad), **where),
        lambda: nd.kmeans(spread(bad), 2, **where),
    ):
        with pytest.raises(ValueError, match="row 2500 of data has NaN"):
            call()
    with pytest.raises(ValueError, match="row 2500 of queries"):
        nd.knn(spread(data[:9], (9,)), spread(bad), **where)
    with pytest.raises(ValueError, match="ids has 0 more than once"):
        nd.ShardedIndex(spread(data), np.arange(COUNT) % 2000, **where)
    with pytest.raises(ValueError, match="float32, but data is said to have 20 of float64"):
        nd.kmeans(spread(data).map_blocks(np.copy, dtype="f8"), 2, **where)
    with pytest.raises(ValueError, match=r"weights has shape \(3,\)"):
        nd.kmeans(spread(data), 2, weights=[1, 2, 3], **where)


def test_a_save_that_fails_leaves_the_old_index(data, tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    nd.ShardedIndex(data[:10]).save(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        nd.ShardedIndex(spread(data)).save(tmp_path, progress=stop)
    assert len(nd.ShardedIndex.load(tmp_path)) == 10

    contents = json.loads((tmp_path / "shards.json").read_text())
    for change, words in (({"version": 2}, "later"), ({"shards": ["../other"]}, "damaged")):
        (tmp_path / "shards.json").write_text(json.dumps(contents | change))
        with pytest.raises(nm.FormatError, match=words):
            nd.ShardedIndex.load(tmp_path)
