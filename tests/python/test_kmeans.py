"""k-means against Lloyd's algorithm in float64."""

import pickle

import nearmost as nm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_close, assert_fit, assert_same_bits, true_means
from places import FOUND
from sklearn.cluster import KMeans
from strategies import QUICK, arrays, awkward_rows, curved, result_type

METRICS = ["euclidean", "cosine"]


def parts(fit):
    return fit.centers, fit.labels, fit.distances, fit.counts, np.asarray(fit.inertia)


def blobs(rng, count, width, groups, spread=4):
    centers = rng.normal(0, spread, (groups, width))
    return (centers[np.arange(count) % groups] + rng.standard_normal((count, width))).astype("f4")


def assert_next_step(before, after, data, metric="euclidean", weights=None):
    means, size = true_means(data, before.labels, len(before.centers), metric, weights)
    filled = np.isfinite(means).all(1)
    assert_close(after.centers[filled], means[filled], size[filled])


@pytest.mark.long
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("width", "k"), [(2, 9), (7, 150), (16, 40), (33, 3), (130, 300), (600, 20)]
)
def test_each_step_is_that_of_float64(variant, width, k, metric, rng):
    data = blobs(rng, 2500, width, 12, 1)
    options = {"metric": metric, "init": data[:k], "tol": 0, "device": variant}
    options["path"] = "sieve" if width > 16 else "auto"
    before = nm.kmeans(data, k, max_iter=0, **options)
    for steps in range(1, 7):
        assert_fit(before, data, metric)
        after = nm.kmeans(data, k, max_iter=steps, **options)
        assert_next_step(before, after, data, metric)
        before = after


@pytest.mark.long
@QUICK
@given(
    rows=awkward_rows(),
    metric=st.sampled_from(METRICS),
    k=st.sampled_from([1, 2, 9, 70, 129]),
    power=st.sampled_from([0, 1, 30]),
)
def test_no_nearer_centre_is_ruled_out(variant, rows, metric, k, power):
    data, others = rows
    weights = np.random.default_rng(0).random(len(data)) ** power if power else None
    options = {"metric": metric, "weights": weights, "tol": 0, "device": variant}
    measured = nm.kmeans(data, k, max_iter=5, path="exhaustive", **options)
    for path in ("sieve", "direct"):
        assert_same_bits(
            parts(nm.kmeans(data, k, max_iter=5, path=path, **options)), parts(measured)
        )
    nearest = nm.knn(measured.centers, others, 1, metric=metric, device=variant).ids[:, 0]
    np.testing.assert_array_equal(measured.predict(others, device=variant), nearest)
    if (measured.distances[measured.distances != 0] > 1e-37).all():  # within float32's range
        assert_fit(measured, data, metric, weights)
    before = nm.kmeans(data, k, max_iter=measured.iterations - 1, **options)
    assert_next_step(before, measured, data, metric, weights)


@QUICK
@given(
    draw=st.data(),
    width=st.sampled_from([1, 3, 5, 19, 130]),
    path=st.sampled_from(["auto", "sieve"]),
)
def test_every_type_and_layout(device, draw, width, path):
    data = draw.draw(arrays((150, width)))
    weights = draw.draw(arrays((150,), is_signed=False))
    fit = nm.kmeans(data, 6, weights=weights, path=path, device=device)
    assert fit.centers.dtype == fit.distances.dtype == result_type(data)
    assert_fit(fit, data, weights=weights)
    plain = nm.kmeans(
        data.astype(fit.centers.dtype, "C"), 6, weights=weights.astype("f8"), device=device
    )
    assert_same_bits(parts(fit), parts(plain))


@pytest.mark.parametrize("width", [4, 48])
def test_a_long_run_owes_nothing_to_its_history(device, width, rng):
    """Sums kept up as rows move, and rows skipped by their bounds, against a fresh start."""
    data = blobs(rng, 30_000, width, 30, 1)
    whole = nm.kmeans(data, 40, max_iter=60, tol=0, device=device)
    most = nm.kmeans(data, 40, max_iter=whole.iterations - 1, tol=0, device=device)
    assert_same_bits(
        parts(nm.kmeans(data, 40, init=most.centers, max_iter=1, device=device)), parts(whole)
    )
    assert_fit(whole, data)
    assert whole.stats.iterations == whole.iterations > 20


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("max_iter", [3, 300])
def test_it_stops_when_scikit_learn_does(device, tol, max_iter, rng):
    data = blobs(rng, 4000, 5, 8, 1).astype("f8") * [1, 2, 3, 4, 5] + 50
    options = {"init": data[:11], "tol": tol, "max_iter": max_iter}
    fit, theirs = (
        nm.kmeans(data, 11, device=device, **options),
        KMeans(11, n_init=1, **options).fit(data),
    )
    assert (fit.iterations, fit.converged) == (theirs.n_iter_, max_iter == 300)
    np.testing.assert_array_equal(fit.labels, theirs.labels_)
    assert fit.inertia == pytest.approx(theirs.inertia_, rel=1e-9)


@pytest.mark.long
@pytest.mark.parametrize("k", [60, 2100])
def test_seeding_finds_every_separated_cluster(device, k, rng):
    data = blobs(rng, 12 * k, 20, k, 1000)
    for seed in range(3):
        assert (nm.kmeans(data, k, max_iter=0, seed=seed, device=device).counts == 12).all()


def test_seeding_is_as_good_as_scikit_learns(device, rng):
    data = blobs(rng, 6000, 12, 80, 2)
    ours = [nm.kmeans(data, 50, max_iter=1, seed=seed, device=device).inertia for seed in range(10)]
    theirs = [KMeans(50, max_iter=1, random_state=seed).fit(data).inertia_ for seed in range(10)]
    assert len(set(ours)) == 10
    assert np.mean(ours) < 1.02 * np.mean(theirs)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rows_that_weigh_nothing_shape_nothing(device, init, rng):
    data = np.concatenate([rng.random((40, 3)), 100 + rng.random((400, 3))])
    weights = np.arange(440) < 40
    for max_samples in (None, 50):
        fit = nm.kmeans(
            data, 30, init=init, weights=weights, max_samples=max_samples, device=device
        )
        assert fit.centers.max() < 1
        assert_fit(fit, data, weights=weights)


def test_a_weight_is_a_number_of_copies(device, rng):
    data, copies = blobs(rng, 500, 6, 4), rng.integers(1, 5, 500)
    options = {"init": data[:7], "tol": 0, "device": device}
    weighted, repeated = (
        nm.kmeans(data, 7, weights=copies, **options),
        nm.kmeans(data.repeat(copies, 0), 7, **options),
    )
    np.testing.assert_array_equal(weighted.centers, repeated.centers)
    assert weighted.inertia == pytest.approx(repeated.inertia, rel=1e-12)


def test_more_starts_are_no_worse_and_a_sample_still_labels_all(device, rng):
    data = blobs(rng, 3000, 20, 25)
    fits = [nm.kmeans(data, 25, init="random", n_init=n, device=device) for n in (1, 3, 8)]
    assert fits[0].inertia >= fits[1].inertia >= fits[2].inertia
    assert fits[0].inertia > fits[2].inertia
    sampled = nm.kmeans(data, 25, max_samples=600, n_init=3, device=device)
    assert sampled.inertia < 1.1 * 20 * len(data)
    for fit in (*fits, sampled):
        assert_fit(fit, data)


@pytest.mark.long
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("width", [8, 40])
def test_a_batch_is_its_problems(device, path, width, metric, rng):
    data = blobs(rng, 700, 5 * width, 9).reshape(700, 5, width).swapaxes(0, 1)
    data = data * np.float32([1, 1e-6, 1e6, 1, 1])[:, None, None]
    data[3] += 1000
    data[4] = data[4, np.arange(700) % 3]
    weights = rng.random((5, 700))
    options = {"metric": metric, "path": path, "device": device}
    seeded = nm.kmeans(data, 20, weights=weights, max_iter=0, **options)
    assert seeded.inertia[4] < 1e-9
    assert (seeded.counts[:4] > 0).all()
    fit = nm.kmeans(data, 20, weights=weights, init=seeded.centers, **options)
    assert len(set(fit.iterations.tolist())) > 1
    for problem, rows in enumerate(data):
        alone = nm.kmeans(
            rows, 20, weights=weights[problem], init=seeded.centers[problem], **options
        )
        assert_fit(alone, rows, metric, weights[problem])
        if problem < 4:
            assert_same_bits([part[problem] for part in parts(fit)], parts(alone))
            assert (fit.iterations[problem], fit.converged[problem]) == (alone.iterations, True)
    np.testing.assert_array_equal(fit.predict(data, device=device), fit.labels)


def test_empty_clusters_are_reseeded(device, path, rng):
    data = blobs(rng, 2000, 24, 10)
    for init in (np.zeros((50, 24)), 1000 + rng.random((50, 24))):
        fit = nm.kmeans(data, 50, init=init, path=path, device=device)
        assert fit.converged
        assert fit.counts.min() > 0
        assert_fit(fit, data)


def test_zero_zero_five(device):
    for init in ("k-means++", "random"):
        fit = nm.kmeans(np.float32([[0], [0], [5]]), 3, init=init, device=device)
        assert (fit.inertia, fit.iterations, fit.converged) == (0, 1, True)
        assert set(fit.centers.ravel().tolist()) == {0, 5}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_fewer_distinct_rows_than_clusters(device, dtype, init, metric, rng):
    data = rng.random((7, 20)).astype(dtype)[np.arange(3000) % 7]
    for weights in (None, rng.random(3000)):
        fit = nm.kmeans(data, 300, metric=metric, init=init, weights=weights, device=device)
        assert fit.converged
        assert fit.iterations <= 4
        assert fit.inertia <= (0 if weights is None and metric == "euclidean" else 1e-10)
        assert_fit(fit, data, metric, weights)


def test_spare_centres_cost_nothing(device):
    fit = nm.kmeans(np.arange(100_000, dtype="f4")[:, None] % 3, 10_000, device=device)
    assert (fit.inertia, fit.converged) == (0, True)
    assert fit.stats.rows_measured < 10**6
    for seed in range(20):  # a weighted mean of equal rows can move by a last bit
        rng = np.random.default_rng(seed)
        data, weights = rng.random((3, 17))[np.arange(30) % 3], rng.random(30)
        assert_fit(nm.kmeans(data, 9, weights=weights, device=device), data, weights=weights)


def test_rounding_neither_stalls_reseeding_nor_prevents_convergence(device, rng):
    for _ in range(20):
        data = rng.standard_normal((33, 16)) * 10.0 ** rng.uniform(-30, 30, (33, 1))
        fit = nm.kmeans(data, 33, init=0 * data, weights=rng.random(33), tol=0, device=device)
        assert (fit.counts == 1).all()
    parallel = 1 + 1e-8 * rng.standard_normal((500, 8))
    assert nm.kmeans(parallel, 10, metric="cos", device=device).iterations < 5


def test_problems_of_a_batch_may_differ_by_any_factor(device, rng):
    data = rng.uniform(1, 2, (2, 50, 3)) * [[[1e280]], [[1e-280]]]
    fit = nm.kmeans(data, 1, device=device)
    assert_close(fit.centers, data.mean(1, keepdims=True))


@pytest.mark.long
def test_one_seed_gives_the_same_bits_twice(device, rng):
    data = rng.standard_normal((40_000, 40), np.float32)
    first, second = (nm.kmeans(data, 200, max_iter=15, seed=5, device=device) for _ in range(2))
    assert_same_bits(parts(first), parts(second))


@pytest.mark.parametrize(("dtype", "sentinel"), [("f4", 3e38), ("f8", -1.7e308)])
def test_a_sentinel_costs_the_other_centres_nothing(device, path, dtype, sentinel, rng):
    data = (blobs(rng, 900, 20, 3) * 1e-3).astype(dtype)
    clean = nm.kmeans(data, 3, init=data[:3], tol=0, device=device)
    data = np.concatenate([data, np.zeros((2, 20), dtype)])
    data[-2:, 7] = sentinel
    fit = nm.kmeans(data, 4, init=data[[0, 1, 2, -1]], tol=0, path=path, device=device)
    assert_close(fit.centers, np.concatenate([clean.centers, data[-1:]]))
    assert fit.inertia == pytest.approx(clean.inertia, rel=1e-9)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_scale_changes_no_label(device, path, scale, metric, rng):
    data = blobs(rng, 600, 20, 5).astype("f8")
    options = {"metric": metric, "path": path, "device": device}
    fit, scaled = nm.kmeans(data, 8, **options), nm.kmeans(data * scale, 8, **options)
    np.testing.assert_array_equal(scaled.labels, fit.labels)
    assert_close(scaled.centers / (1 if metric == "cosine" else scale), fit.centers, 10)


def test_a_mean_of_millions_does_not_drift(device):
    data = np.tile(np.float32([[0.1], [0.3], [1e5 + 0.1], [1e5 + 0.3]]), (1_500_000, 1))
    fit = nm.kmeans(data, 2, init=[[0], [1e5]], device=device)
    np.testing.assert_array_equal(
        fit.centers.ravel(), data[:4].astype("f8").reshape(2, 2).mean(1).astype("f4")
    )


def test_zero_rows_under_cosine(device, path, rng):
    data = blobs(rng, 400, 20, 4)
    data[::3] = 0
    for init in ("k-means++", "random"):
        fit = nm.kmeans(data, 9, metric="cosine", init=init, path=path, device=device)
        assert_fit(fit, data, "cosine")
        assert not fit.labels[::3].any()
        assert (fit.distances[::3] == 1).all()
    assert nm.kmeans(0 * data, 2, metric="cosine", path=path, device=device).inertia == 400


def test_tight_clusters_far_apart_go_to_the_search_engine(device, rng):
    data = blobs(rng, 9000, 32, 2, 1000)
    fit = nm.kmeans(data, 3000, init="random", max_iter=2, device=device)
    assert (fit.stats.path, fit.stats.direct_queries > len(data)) == ("sieve", True)
    assert_fit(fit, data)


def test_the_sieve_measures_few_pairs(device, rng):
    data = blobs(rng, 50_000, 64, 300, 1)
    stats = nm.kmeans(data, 300, init="random", max_iter=10, tol=0, device=device).stats
    assert (stats.path, stats.device, stats.iterations) == ("sieve", device, 10)
    assert stats.rows_measured < 11 * len(data)
    assert stats.direct_queries < 200


def test_a_fit_predicts_and_pickles(device, rng):
    data = blobs(rng, 500, 20, 5)
    fit = pickle.loads(pickle.dumps(nm.kmeans(data, 5, metric="sqeuclidean", device=device)))
    assert_fit(fit, data, "sqeuclidean")
    for rows in (data, data.astype("f8"), data.tolist()):
        np.testing.assert_array_equal(fit.predict(rows, device=device), fit.labels)
    assert fit.predict(data[7], device=device).tolist() == fit.labels[7]
    assert fit.predict(data[:0], device=device).shape == (0,)
    wide = nm.kmeans([[1e9 + 1], [1e9 + 3]], 2, init=[[1e9 + 3], [1e9 + 1]], device=device)
    assert wide.predict(np.float32([[1e9]]), device=device).tolist() == [1]
    with pytest.raises(ValueError, match=r"rows has shape \(500, 3\).*pass \(m, 20\)"):
        fit.predict(data[:, :3])


def test_progress_counts_iterations(rng):
    reports = []
    data = rng.random((100_000, 32), np.float32)
    nm.kmeans(data, 500, max_iter=20, n_init=2, device="cpu", progress=lambda *r: reports.append(r))
    assert len(set(reports)) > 2
    assert reports == sorted(reports)
    assert reports[-1] == (41, 41)


ROWS = np.arange(12.0, dtype="f4").reshape(6, 2)
WITH_NAN = np.where(ROWS == 9, np.nan, ROWS)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"k": 7}, "k is 7 but data has 6 rows"),
        ({"k": 0}, "k is 0; ask for at least 1"),
        ({"k": 2.0}, "k is 2.0; pass an integer"),
        ({"data": ROWS[:0]}, "k is 2 but data has 0 rows"),
        ({"data": ROWS[0]}, r"data has shape \(2,\)"),
        ({"data": np.broadcast_to(ROWS[0], (3 * 10**9, 2))}, "pass at most 2000000000"),
        ({"data": WITH_NAN}, "row 4 of data has NaN"),
        ({"data": [ROWS, WITH_NAN]}, r"row 4 of data\[1\] has NaN"),
        ({"weights": [1, 1, -1, 1, 1, 1]}, "row 2 of weights has a negative value"),
        ({"weights": WITH_NAN[:, 1]}, "row 4 of weights has NaN"),
        ({"weights": np.zeros(6)}, "weights are all 0"),
        ({"weights": ROWS}, r"weights has shape \(6, 2\); pass \(6,\)"),
        ({"init": ROWS[:3]}, r"init has shape \(3, 2\); pass \(2, 2\)"),
        ({"init": WITH_NAN[3:5]}, "row 1 of init has NaN"),
        ({"init": [[0, 0], [1e300, 0]]}, "beyond float32"),
        ({"init": [[1, 0], [0, 0]], "metric": "cosine"}, "row 1 of init is zero"),
        ({"init": "best"}, r"init 'best' is unknown; use k-means\+\+ or random"),
        ({"init": None}, "init is None"),
        ({"metric": "dot"}, "use euclidean, sqeuclidean or cosine"),
        ({"max_samples": 1}, "max_samples is 1 but k is 2"),
        ({"n_init": 0}, "n_init is 0"),
        ({"max_iter": -1}, "max_iter is -1"),
        ({"tol": np.nan}, "tol is nan"),
    ],
)
def test_bad_input_is_named(device, options, said):
    with pytest.raises((ValueError, TypeError), match=said):
        nm.kmeans(**{"data": ROWS, "k": 2, "device": device} | options)


@pytest.mark.parametrize("kernels", FOUND["cpu"].variants)
@pytest.mark.parametrize(
    ("metric", "latent", "outlier"),
    [("euclidean", 3, 1e15), ("cosine", 4, 0), ("euclidean", 40, 1)],
)
def test_passing_over_groups_of_centres_changes_no_bit(kernels, metric, latent, outlier, rng):
    data = curved(rng, 6400, 258, latent)
    data[-1] *= outlier
    options = {"metric": metric, "max_iter": 8, "tol": 0, "device": f"cpu/{kernels}"}
    fit = nm.kmeans(data, 395, init=data[:395], **options)
    assert fit.stats.path == "sieve"
    assert_same_bits(
        parts(fit), parts(nm.kmeans(data, 395, init=data[:395], path="direct", **options))
    )
    assert_fit(fit, data, metric)
