"""Under a memory limit that the rows do not fit, a call gives the bits that it gives without."""

import gc
import mmap
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_distances, assert_exact, assert_fit, assert_same_bits, recall_among
from places import is_software

WIDTH = 256
COUNT = 24_000


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    mixed = rng.standard_normal((COUNT, 12)) @ rng.standard_normal((12, WIDTH))
    rows = (mixed + 0.1 * rng.standard_normal((COUNT, WIDTH))).astype("f4")
    rows[[5000, 23_999]] = rows[3]
    rows[17_000] = 0
    rows.flags.writeable = False
    return rows


@pytest.fixture(scope="module")
def queries(data):
    return np.vstack([data[[3, 17_000]], data[100:118] + 0.5])


@pytest.fixture
def limited(memory, data):
    @contextmanager
    def to(share=1 / 8):
        gc.collect()
        memory.trim()
        before = memory.stats()
        memory.limit = before.in_use + int(data.nbytes * share)
        yield
        assert memory.stats().peak <= max(before.peak, memory.limit)
        memory.limit = None

    return to


def fields(fit):
    return [
        np.asarray(getattr(fit, name))
        for name in ("centers", "labels", "distances", "counts", "inertia", "iterations")
    ]


@pytest.mark.parametrize(
    ("metric", "path"),
    [
        ("euclidean", "sieve"),
        ("euclidean", "direct"),
        ("cosine", "exhaustive"),
        ("cosine", "sieve"),
        ("dot", "auto"),
        ("manhattan", "auto"),
    ],
)
def test_knn(device, limited, data, queries, metric, path):
    exclude = np.tile([5000, -1], (len(queries), 1))
    options = {"metric": metric, "path": path, "exclude": exclude, "device": device}
    with limited():
        result = nm.knn(data, queries, 7, **options)
    assert_exact(result, data, queries, metric, exclude)
    assert_same_bits(result, nm.knn(data, queries, 7, **options))


@pytest.mark.parametrize("layout", ["fortran", "reversed", "int16", "map"])
def test_rows_of_any_layout_pass_through(device, limited, data, queries, layout, tmp_path):
    np.save(tmp_path / "rows.npy", data)
    rows = {
        "fortran": lambda: np.asfortranarray(data),
        "reversed": lambda: data[::-1],
        "int16": lambda: (100 * data).astype("i2"),
        "map": lambda: np.load(tmp_path / "rows.npy", mmap_mode="r"),
    }[layout]()
    with limited():
        assert_exact(nm.knn(rows, queries, device=device), rows, queries)
        index = nm.ExactIndex(rows, copy=False, device=device)
        assert_exact(index.search(queries), rows, queries)


@pytest.mark.long
def test_queries_and_results_need_not_fit_either(device, limited, data):
    rows, exclude = data[:200], np.arange(COUNT).reshape(-1, 1) % 200
    groups, wanted = np.arange(200) % 3, np.arange(COUNT) // 9000

    def answers():
        index = nm.ExactIndex(rows, groups=groups, device=device)
        return (
            nm.knn(rows, data, 3, exclude=exclude, device=device),
            index.search(data, 2, group=wanted),
            index.within(data[:9000], 45.0),
        )

    with limited():
        results = answers()
    for result, expected in zip(results, answers(), strict=True):
        assert_same_bits(result, expected)


@pytest.mark.long
def test_rows_are_searched_among_themselves(device, limited, data):
    rows = data[:2500]

    def answers():
        index = nm.ExactIndex(rows, 5 * np.arange(2500)[::-1], device=device)
        index.remove([0, 55, 9000])
        return nm.knn(rows, include_self=True, device=device), index.search(include_self=True)

    with limited():
        results = answers()
    assert_exact((results[0].distances[4:], results[0].ids[4:]), rows, rows[4:])
    for result, expected in zip(results, answers(), strict=True):
        assert_same_bits(result, expected)


def test_queries_that_overflow_are_searched_again(device, limited, data, rng):
    rows = (data / 30).reshape(-1, 32) + 1000 * rng.standard_normal((2, 32), "f4").repeat(
        4 * COUNT, 0
    )
    rows = rng.permutation(rows)
    with limited(0.8):
        result = nm.knn(rows, rows[:20], path="sieve", device=device)
        index = nm.ExactIndex(rows, device=device)
        assert_same_bits(index.search(rows[:20], path="sieve"), result)
    assert result.stats.direct_queries > 0
    assert_exact(result, rows, rows[:20])


def test_threads_share_a_limit(device, limited, data, queries):
    with limited(), ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: nm.knn(data, queries, device=device), range(4)))
    for result in results:
        assert_exact(result, data, queries)


@pytest.mark.long
@pytest.mark.parametrize("share", [1 / 8, 0.45])
def test_an_index_does_all_that_it_does_without_a_limit(
    device, limited, data, queries, share, tmp_path
):
    ids, groups = 3 * np.arange(COUNT)[::-1], np.arange(COUNT) % 7

    def answers():
        index = nm.ExactIndex(data[:500], ids[:500], groups=groups[:500], device=device)
        for first, end in ((500, 20_000), (20_000, COUNT - 5), (COUNT - 5, COUNT)):
            index.add(data[first:end], ids[first:end], groups=groups[first:end])
        index.remove(ids[::100])
        found = [
            index.search(queries),
            index.search(queries, allow=ids[::50], path="exhaustive"),
            index.search(queries, allow=ids[::50]),
            index.search(queries, group=np.arange(len(queries)) % 7),
            index.within(queries, 30.0),
            [index.get(ids[1:90])],
        ]
        index.remove(ids[: COUNT // 3])
        found.append(index.search(queries))
        index.save(tmp_path / "index")
        del index
        found.append(nm.load(tmp_path / "index", device=device).search(queries))
        found.append(nm.load(tmp_path / "index", mmap=True, device=device).search(queries))
        return found

    with limited(share):
        results = answers()
    for result, expected in zip(results, answers(), strict=True):
        assert_same_bits(result, expected)


def test_codes_that_fit_stay_and_only_survivors_travel(gpu, data, queries):
    memory = nm.device(gpu).memory
    memory.limit = memory.stats().in_use + int(0.4 * data.nbytes)
    try:
        index = nm.ExactIndex(data, device=gpu)
        before = memory.stats().uploaded
        result = index.search(queries, path="sieve")
        assert memory.stats().uploaded - before < data.nbytes / 4
        assert data.nbytes / 4 < index.memory_bytes < data.nbytes / 3
    finally:
        memory.limit = None
    assert_exact(result, data, queries)


@pytest.mark.parametrize("copy", [True, False], ids=["pinned", "borrowed"])
def test_many_survivors_are_read_from_the_host(cuda, copy, rng):
    rows = rng.random((200_000, 101), "f4")
    expected = nm.knn(rows, rows[:3000] + 0.1, 30, device=cuda)
    memory = nm.device(cuda).memory
    memory.limit = memory.stats().in_use + int(0.8 * rows.nbytes)
    try:
        index = nm.ExactIndex(rows, copy=copy, device=cuda)
        assert_same_bits(index.search(rows[:3000] + 0.1, 30), expected)
    finally:
        memory.limit = None


@pytest.mark.long
@pytest.mark.parametrize("share", [0.55, 0.8])
def test_a_graph_keeps_its_codes_and_links_on_the_device(device, memory, share, rng):
    count = 3000 if is_software(device) else 30_000
    basis = rng.standard_normal((8, 1024))
    rows = (rng.standard_normal((count + 400, 8)) @ basis).astype("f4")
    rows[7] = rows[1]
    asked = np.vstack([rows[:40] + 0.1, 1e4 * rows[:1]])
    ids = np.arange(len(rows))

    expected = nm.GraphIndex(rows[:count], degree=12, device=device).search(asked, ef=32)
    memory.limit = memory.stats().in_use + int(share * rows.nbytes)
    graph = nm.GraphIndex(rows[:count], degree=12, device=device)
    result = graph.search(asked, ef=32)
    assert_same_bits([part[:40] for part in result], [part[:40] for part in expected])
    assert recall_among(result, rows[:count], ids[:count], asked) > 0.9

    graph.add(rows[count : count + 20])
    assert graph.search(rows[count + 3], 1, ef=32).ids == count + 3
    graph.add(rows[count + 20 :])
    graph.remove(ids[:20])
    assert recall_among(graph.search(asked, recall=0.95), rows[20:], ids[20:], asked) > 0.9


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine", "weighted": True, "n_init": 2},
        {"init": "random", "weighted": True, "max_samples": 9000},
        {"init": "same", "metric": "sqeuclidean"},
    ],
    ids=["plain", "cosine", "sampled", "reseeded"],
)
def test_kmeans(device, limited, data, options, rng):
    options = options | {"max_iter": 3, "device": device}
    if options.pop("weighted", False):
        options["weights"] = rng.integers(0, 4, COUNT)
    if options.get("init") == "same":
        options["init"] = np.tile(data[0], (6, 1))
    with limited():
        fit = nm.kmeans(data, 6, **options)
        np.testing.assert_array_equal(fit.predict(data, device=device), fit.labels)
    assert_fit(fit, data, fit.metric, options.get("weights"))
    assert_same_bits(fields(fit), fields(nm.kmeans(data, 6, **options)))


@pytest.mark.parametrize("problems", [2, 40])
def test_a_batch_of_problems(device, limited, data, problems):
    batch = data.reshape(problems, -1, WIDTH)
    options = {"max_iter": 2, "init": "random", "device": device}
    with limited():
        fit = nm.kmeans(batch, 3, **options)
        np.testing.assert_array_equal(fit.predict(batch, device=device), fit.labels)
    assert_same_bits(fields(fit), fields(nm.kmeans(batch, 3, **options)))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev"])
@pytest.mark.parametrize("shape", ["tall", "wide", "square"])
def test_pairwise(device, limited, data, shape, metric):
    a, b = {"tall": (data, data[:100]), "wide": (data[:9], data), "square": (data[:2100], None)}[
        shape
    ]
    with limited():
        result = nm.pairwise(a, b, metric=metric, device=device)
    assert_distances(result[-9:], a[-9:], a if b is None else b, metric)
    np.testing.assert_array_equal(result, nm.pairwise(a, b, metric=metric, device=device))


@pytest.mark.parametrize("shape", [(129, 3000, 64), (513, 1025, 100), (200, 600, 1500)])
def test_a_product_has_the_same_bits_in_any_blocks(native, shape, rng):
    """Some blocks have one row, or few tiles, where the whole has more."""
    a, b = (rng.standard_normal((count, shape[2]), np.float32) for count in shape[:2])
    calls = [
        lambda: nm.pairwise(a, b, metric="dot", device=native),
        lambda: nm.matmul(a, np.ascontiguousarray(b.T), device=native),
    ]
    memory = nm.device(native).memory
    _unrelated = nm.empty((1 << 24,), device=native)
    for call in calls:
        with nm.using(threads=1):
            expected = call()
        np.testing.assert_array_equal(call(), expected)
        gc.collect()
        memory.limit = memory.stats().in_use + a.nbytes + 2 * b.nbytes + (4 << 20)
        try:
            np.testing.assert_array_equal(call(), expected)
        finally:
            memory.limit = None


def test_a_result_within_a_radius_may_be_larger_than_the_limit(device, limited, data):
    rows = data[:3000, :8]
    with limited():
        found = nm.ExactIndex(rows, device=device).within(rows[:200], np.inf)
    assert len(found.ids) == 200 * len(rows)


def test_pairwise_starts_again_if_a_late_row_needs_wider_sums(device, limited, data):
    rows = data.copy()
    rows[-1] *= 1e25
    with limited():
        result = nm.pairwise(rows, data[:20], device=device)
    assert_distances(result[-3:], rows[-3:], data[:20])
    np.testing.assert_array_equal(result, nm.pairwise(rows, data[:20], device=device))


def test_a_bad_row_is_named_by_its_number_in_the_whole(device, limited, data, queries):
    bad = data.copy()
    bad[21_003, 5] = np.nan
    out = np.zeros((COUNT, len(queries)), "f4")
    calls = [
        lambda: nm.knn(bad, queries, device=device),
        lambda: nm.knn(bad, queries[0], device=device),
        lambda: nm.knn(bad, queries, metric="chebyshev", device=device),
        lambda: nm.knn(queries, bad, device=device),
        lambda: nm.ExactIndex(bad, device=device),
        lambda: nm.kmeans(bad, 3, device=device),
        lambda: nm.kmeans(queries, 2, device=device).predict(bad, device=device),
        lambda: nm.pairwise(queries, bad, device=device),
        lambda: nm.pairwise(bad, queries, out=out, device=device),
    ]
    with limited():
        for call in calls:
            with pytest.raises(ValueError, match="row 21003 of"):
                call()
    assert not out.any()


def test_a_search_that_is_stopped_leaves_nothing_behind(device, limited, memory, data):
    def stop(done, total):
        raise KeyboardInterrupt

    before = memory.stats().in_use
    with limited(), pytest.raises(KeyboardInterrupt):
        nm.knn(data, progress=stop, device=device)
    assert memory.stats().in_use == before


SCRIPT = """
import resource, sys
import nearmost as nm, numpy as np

rows = np.load(sys.argv[1], mmap_mode="r")
memory = nm.device("cpu").memory
memory.limit = rows.nbytes // 8
with nm.using("cpu"):
    nm.kmeans(rows[:5000], 2)
    used = int(open("/proc/self/statm").read().split()[5]) * {page}
    resource.setrlimit(resource.RLIMIT_DATA, (used + rows.nbytes // 3,) * 2)
    assert nm.knn(rows, rows[-50:], 1).ids[-1] == len(rows) - 1
    assert nm.ExactIndex(rows).search(rows[-1], 1).ids == len(rows) - 1
    assert nm.kmeans(rows, 4, max_iter=1).counts.sum() == len(rows)
    assert nm.pairwise(rows[:2], rows)[1, 1] == 0
assert 0 < memory.stats().peak <= memory.limit
"""


def test_a_map_is_used_by_a_process_that_could_not_hold_it(tmp_path, rng):
    np.save(tmp_path / "rows.npy", rng.random((200_000, WIDTH), "f4"))
    script = SCRIPT.format(page=mmap.PAGESIZE)
    subprocess.run([sys.executable, "-c", script, tmp_path / "rows.npy"], check=True)


def test_rows_that_fit_nowhere_are_an_os_error(data, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    memory = nm.device("cpu").memory
    memory.limit = memory.stats().in_use + data.nbytes // 8
    try:
        with pytest.raises(OSError, match="No such file"):
            nm.ExactIndex(data, device="cpu")
    finally:
        memory.limit = None
