"""The k-means estimator, against scikit-learn's in float64."""

import nearmost as nm
import numpy as np
import pytest
import sklearn
from nearmost.sklearn import KMeans
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

X, QUERIES = np.split(make_blobs(440, 5, centers=9, cluster_std=3, random_state=0)[0], [400])
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X))


@pytest.fixture(autouse=True, scope="module")
def one_openmp_thread():
    """scikit-learn's threads spin when the cores are busy, which makes a small fit take seconds."""
    with threadpool_limits(1):
        yield


def some_rows(rows, n_clusters, random_state):
    return rows[random_state.permutation(len(rows))[:n_clusters]]


def assert_same_fit(ours, theirs):
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11, strict=True)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, 1e-11)
    assert ours.n_iter_ == theirs.n_iter_


@pytest.mark.parametrize(
    "options",
    [{}, {"tol": 0}, {"tol": 0.05}, {"max_iter": 2}, {"algorithm": "elkan", "copy_x": False}],
    ids=str,
)
@pytest.mark.parametrize("weights", [None, WEIGHTS, 2.5], ids=["plain", "weights", "scalar"])
def test_from_given_centres_everything_is_as_in_scikit_learn(options, weights):
    ours, theirs = (kind(6, init=X[:6].tolist(), **options) for kind in (KMeans, cluster.KMeans))
    for call in (
        lambda each: each.fit_predict(X.copy(), sample_weight=weights),
        lambda each: each.fit_transform(X.copy(), sample_weight=weights),
        lambda each: each.predict(QUERIES[:1]),
        lambda each: each.predict(QUERIES),
        lambda each: each.transform(QUERIES),
        lambda each: each.score(QUERIES),
        lambda each: each.score(QUERIES[:1]),
        lambda each: each.score(QUERIES[:2], sample_weight=[0.5, 3]),
        lambda each: each.score(X, sample_weight=weights),
    ):
        assert_allclose(call(ours), call(theirs), 1e-10, strict=True)
    assert_same_fit(ours, theirs)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_a_weight_is_as_good_as_repeating_a_row():
    weighted = KMeans(6, init=X[:6], tol=0).fit(X, sample_weight=WEIGHTS)
    repeated = KMeans(6, init=X[:6], tol=0).fit(X.repeat(WEIGHTS, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-11)


@pytest.mark.parametrize("fitted", ["f2", "f4", "f8", "i1", "i8"])
def test_result_types(fitted):
    rows = X.astype(fitted)
    ours, theirs = (kind(3, random_state=0).fit(rows) for kind in (KMeans, cluster.KMeans))
    assert ours.cluster_centers_.dtype == theirs.cluster_centers_.dtype
    for queries in (rows, QUERIES, QUERIES.astype("f4")):
        assert ours.transform(queries).dtype == theirs.transform(queries).dtype
        truth = cdist(queries, ours.cluster_centers_, "sqeuclidean")
        assert_array_equal(ours.predict(queries), truth.argmin(1))
        assert ours.score(queries) == pytest.approx(-truth.min(1).sum(), 1e-11)


def test_on_every_device(device):
    rows = X.astype("f4")
    fitted = KMeans(6, random_state=0, device=device).fit(rows)
    truth = cdist(rows, fitted.cluster_centers_)
    assert_array_equal([fitted.labels_, fitted.predict(rows)], [truth.argmin(1)] * 2)
    assert_allclose([fitted.inertia_, -fitted.score(rows)], (truth.min(1) ** 2).sum(), 1e-6)


@pytest.mark.parametrize(
    ("init", "n_init", "starts"),
    [("k-means++", "auto", 1), ("k-means++", 4, 4), ("random", "auto", 10), ("random", 2, 2)],
)
def test_an_integer_state_is_the_native_seed(init, n_init, starts):
    fitted = KMeans(12, init=init, n_init=n_init, random_state=7).fit(X)
    iterations = nm.last_stats().iterations
    fit = nm.kmeans(X, 12, init=init, n_init=starts, seed=7)
    assert_array_equal(fitted.cluster_centers_, fit.centers)
    assert iterations == fit.stats.iterations


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_fits_are_as_good_as_scikit_learns(init):
    ours, theirs = (
        np.mean([kind(9, init=init, random_state=seed).fit(X).inertia_ for seed in range(20)])
        for kind in (KMeans, cluster.KMeans)
    )
    assert ours < 1.03 * theirs


def test_a_random_state_moves_on_and_none_is_numpys():
    state = np.random.RandomState(0)
    first, second = (KMeans(12, random_state=state).fit(X).inertia_ for _ in range(2))
    assert first != second
    np.random.seed(0)  # noqa: NPY002
    assert [KMeans(12).fit(X).inertia_ for _ in range(2)] == [first, second]


@pytest.mark.parametrize("n_init", ["auto", 1, 3])
def test_a_function_gives_each_start(n_init):
    options = {"init": some_rows, "n_init": n_init, "random_state": 3}
    assert_same_fit(*(kind(12, **options).fit(X) for kind in (KMeans, cluster.KMeans)))


def test_centres_may_be_replaced_after_a_fit():
    fitted = KMeans(6, random_state=0).fit(X)
    fitted.cluster_centers_ = fitted.cluster_centers_[::-1]
    assert_array_equal(fitted.predict(X), 5 - fitted.labels_)


def test_weights_are_routed_through_a_pipeline():
    def scores(kind):
        model = kind(6, init=X[:6] / X.std(0) / 2).set_fit_request(sample_weight=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, model.set_score_request(sample_weight=True))
        search = GridSearchCV(pipeline, {"kmeans__max_iter": [1, 50]}, cv=2, error_score="raise")
        return search.fit(X, sample_weight=WEIGHTS).cv_results_["mean_test_score"]

    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(scores(KMeans), scores(cluster.KMeans), 1e-10)


def test_warnings_point_at_the_caller():
    with pytest.warns(ConvergenceWarning, match="only 3 distinct clusters") as few:
        assert KMeans(5, random_state=0).fit(X[:3].repeat(4, axis=0)).inertia_ == 0
    with pytest.warns(RuntimeWarning, match="n_init is 4") as starts:
        KMeans(3, init=X[:3], n_init=4).fit(X)
    assert few[0].filename == starts[0].filename == __file__


@pytest.mark.parametrize("verbose", [0, 1])
def test_only_verbose_prints(capfd, verbose):
    KMeans(3, verbose=verbose, random_state=0).fit(X)
    out, err = capfd.readouterr()
    assert (out, bool(err)) == ("", verbose)


@pytest.mark.parametrize(
    ("options", "weights", "text"),
    [
        ({"n_clusters": 401}, None, "n_clusters is 401 but X has n_samples=400"),
        ({"init": X[:3]}, None, r"init has shape \(3, 5\); pass \(8, 5\)"),
        ({"init": lambda rows, k, random_state: rows[:k, :2]}, None, r"init has shape \(8, 2\)"),
        ({"init": X[:8] * np.nan}, None, "init contains NaN"),
        ({"max_iter": 0}, None, "max_iter"),
        ({}, -WEIGHTS, "Negative.*sample_weight"),
        ({}, WEIGHTS * np.nan, "sample_weight contains NaN"),
        ({}, WEIGHTS[:3], r"sample_weight has shape \(3,\)"),
        ({}, 0, "sample_weight is all zero"),
    ],
)
def test_bad_input_is_named(options, weights, text):
    with pytest.raises(ValueError, match=text):
        KMeans(**options).fit(X, sample_weight=weights)
