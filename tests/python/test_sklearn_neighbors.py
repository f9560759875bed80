"""The neighbour estimators, against scikit-learn's and SciPy's distances in float64."""

import pickle

import nearmost as nm
import numpy as np
import pytest
import sklearn
from nearmost.sklearn import KNeighborsTransformer, NearestNeighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.metrics.pairwise import haversine_distances
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

RNG = np.random.default_rng(0)
X, QUERIES = np.split(RNG.standard_normal((230, 6)) @ RNG.standard_normal((6, 6)), [200])
WEIGHTS = np.array([0.5, 2, 0, 1, 7, 0.1])
COVARIANCE = np.cov(X.T)

METRICS = [
    *({"metric": name} for name in ("euclidean", "l2", "sqeuclidean", "cosine", "correlation")),
    *({"metric": name} for name in ("manhattan", "l1", "cityblock", "chebyshev", "infinity")),
    *({"p": p} for p in (1, 1.5, 2, 3, np.inf)),
    *({"p": p, "metric_params": {"w": WEIGHTS}} for p in (1, 2, 3)),
    {"p": None, "metric_params": {"p": 3}},
    {"metric": "manhattan", "p": 3},
    {"metric": "p", "p": 3},
    {"metric": "p", "p": None, "metric_params": {"p": 3}},
    {"metric": "seuclidean", "metric_params": {"V": X.var(0)}},
    {"metric": "mahalanobis", "metric_params": {"V": COVARIANCE}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(COVARIANCE)}},
]


def label(options):
    return str(options.get("metric", options.get("p")))


def both(rows=X, name="NearestNeighbors", **options):
    return [getattr(module, name)(**options).fit(rows) for module in (nm.sklearn, neighbors)]


def assert_same_lists(ours, theirs, rtol=1e-9):
    """Of `radius_neighbors`, whose order among ties is not fixed."""
    for part, other in zip(ours, theirs, strict=True):
        assert (part.dtype, part.shape) == (other.dtype, other.shape)
    for distances, indices, true_distances, true_indices in zip(*ours, *theirs, strict=True):
        assert (distances.dtype, indices.dtype) == (np.float64, true_indices.dtype)
        assert (np.diff(distances) >= 0).all()
        order, true_order = np.argsort(indices), np.argsort(true_indices)
        assert_array_equal(indices[order], true_indices[true_order])
        assert_allclose(distances[order], true_distances[true_order], rtol)


def assert_same_graph(ours, theirs):
    assert (type(ours), ours.shape, ours.dtype) == (type(theirs), theirs.shape, theirs.dtype)
    ours, theirs = ours.sorted_indices(), theirs.sorted_indices()
    assert_array_equal(ours.indptr, theirs.indptr)
    assert_array_equal(ours.indices, theirs.indices)
    assert_allclose(ours.data, theirs.data, 1e-9)


@pytest.mark.parametrize("options", METRICS, ids=label)
@pytest.mark.parametrize("queries", [QUERIES, None], ids=["queries", "self"])
def test_metrics_mean_what_they_do_in_scikit_learn(options, queries):
    ours, theirs = both(**options)
    ours = pickle.loads(pickle.dumps(ours))
    assert ours.effective_metric_ == theirs.effective_metric_
    np.testing.assert_equal(ours.effective_metric_params_, theirs.effective_metric_params_)
    distances, indices = theirs.kneighbors(queries)
    assert_allclose(ours.kneighbors(queries)[0], distances, 1e-9, strict=True)
    assert_array_equal(ours.kneighbors(queries, return_distance=False), indices, strict=True)
    radius = distances.mean()
    assert_same_lists(*(each.radius_neighbors(queries, radius) for each in (ours, theirs)))


@pytest.mark.parametrize("options", METRICS, ids=label)
def test_a_row_is_at_zero_from_itself_in_any_batch(options):
    fitted = NearestNeighbors(n_neighbors=1, **options).fit(X)
    for rows in (X, X[:1], X[5:12]):
        assert not fitted.kneighbors(rows)[0].any()


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("dtype", [bool, "i1", "i8", "f4"])
@pytest.mark.parametrize("radius", [0, 0.2, 0.3, 1 / 3, 0.6, 0.7, 1])
def test_fractions_are_exact_even_at_the_radius(rng, metric, dtype, radius):
    rows = (rng.integers(-2, 3, (80, 10)) * (rng.random((80, 10)) < 0.7)).astype(dtype)
    rows[:2] = 0
    ours, theirs = both(rows, metric=metric, radius=radius, algorithm="ball_tree")
    assert_array_equal(ours.kneighbors(rows)[0], theirs.kneighbors(rows)[0], strict=True)
    truth = cdist(*[rows != 0 if metric == "jaccard" else rows] * 2, metric)
    assert_array_equal(ours.radius_neighbors_graph(rows).toarray(), truth <= radius)


@pytest.mark.parametrize("radius", [1e-3, 0.3, 3.1, 4, np.inf])
def test_haversine(rng, radius):
    places = rng.uniform(-1, 1, (150, 2)) * [np.pi / 2, np.pi]
    places[:50] = places[0] + rng.normal(0, 1e-3, (50, 2))
    ours, theirs = both(places, metric="haversine", radius=radius)
    assert_allclose(ours.kneighbors()[0], theirs.kneighbors()[0], 1e-9)
    within = haversine_distances(places) <= radius
    assert_array_equal(ours.radius_neighbors_graph(places).toarray(), within)


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        ("seuclidean", {"V": X.var(0)}),
        ("minkowski", {"p": np.inf, "w": WEIGHTS}),
        ("mahalanobis", {"VI": np.linalg.pinv(np.cov(X[:4].T))}),
        ("mahalanobis", {"VI": np.linalg.inv(COVARIANCE) * np.outer(*[1e3 ** np.arange(6)] * 2)}),
    ],
    ids=["variances", "infinite power", "singular", "badly scaled"],
)
def test_mapped_rows_keep_their_digits_far_from_the_origin(metric, parameters):
    rows, queries = X + 1e10, QUERIES + 1e10
    fitted = NearestNeighbors(metric=metric, metric_params=parameters).fit(rows)
    truth = np.sort(cdist(queries, rows, metric, **parameters))[:, :5]
    assert_allclose(fitted.kneighbors(queries)[0], truth, 1e-9)


def test_a_constant_row_has_no_correlation():
    fitted = NearestNeighbors(metric="correlation").fit(X)
    assert (fitted.kneighbors(np.full((1, 6), 0.1))[0] == 1).all()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i2", "i8"])
@pytest.mark.parametrize("squared_radius", [1, 2, 5, 13])
def test_every_type_gives_float64_and_keeps_rows_at_the_radius(dtype, squared_radius):
    grid = np.indices((8, 8)).reshape(2, -1).T.astype(dtype)
    radius, truth = np.sqrt(squared_radius), cdist(grid, grid)
    fitted = NearestNeighbors(radius=radius).fit(grid)
    assert_allclose(fitted.kneighbors(grid)[0], np.sort(truth)[:, :5], 2e-6, strict=True)
    assert_array_equal(fitted.radius_neighbors_graph(grid).toarray(), truth <= radius)
    assert fitted.radius_neighbors_graph(mode="distance").data.max() <= radius


def test_rows_just_beyond_the_radius_are_left_out():
    fitted = NearestNeighbors().fit([[0], [1], [np.nextafter(1, 2)]])
    assert fitted.radius_neighbors([[0]], return_distance=False)[0].tolist() == [0, 1]


def test_on_every_device(device):
    rows, queries = X.astype("f4"), QUERIES.astype("f4")
    ours, theirs = NearestNeighbors(device=device).fit(rows), neighbors.NearestNeighbors().fit(rows)
    assert_array_equal(ours.kneighbors(queries)[1], theirs.kneighbors(queries)[1])
    assert_same_lists(*(each.radius_neighbors(queries, 3) for each in (ours, theirs)), 2e-6)


def test_a_row_is_not_its_own_neighbour_but_its_duplicates_are():
    fitted = NearestNeighbors(n_neighbors=2, radius=0).fit(np.repeat(X[:2], 4, axis=0))
    others = [[j for j in range(8) if j != i and j // 4 == i // 4] for i in range(8)]
    assert fitted.kneighbors()[1].tolist() == [line[:2] for line in others]
    assert [line.tolist() for line in fitted.radius_neighbors()[1]] == others
    assert fitted.kneighbors_graph(mode="distance").nnz == 16  # zeros are stored
    assert fitted.radius_neighbors_graph(mode="distance").nnz == 24


@pytest.mark.parametrize(
    "radius", [0, 1e300, np.linspace(0, 4, len(QUERIES))], ids=["none", "all", "each"]
)
def test_lists_stay_ragged_and_each_query_may_have_a_radius(radius):
    ours, theirs = both()
    found = ours.radius_neighbors(QUERIES, radius, sort_results=True)
    assert_same_lists(found, theirs.radius_neighbors(QUERIES, radius))
    assert_array_equal(
        np.hstack(ours.radius_neighbors(QUERIES, radius, False)), np.hstack(found[1])
    )


@pytest.mark.parametrize("method", ["kneighbors_graph", "radius_neighbors_graph"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("queries", [QUERIES, X, None], ids=["queries", "fitted", "self"])
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_graphs(method, mode, queries, interface):
    with sklearn.config_context(sparse_interface=interface):
        assert_same_graph(*(getattr(each, method)(queries, mode=mode) for each in both(radius=2)))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_transformer(mode):
    ours, theirs = both(name="KNeighborsTransformer", mode=mode, n_neighbors=7, p=1)
    assert_same_graph(ours.transform(QUERIES), theirs.transform(QUERIES))
    assert_same_graph(ours.fit_transform(X[:50]), theirs.fit_transform(X[:50]))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("function", [neighbors.kneighbors_graph, neighbors.radius_neighbors_graph])
@pytest.mark.parametrize(
    "options", [{}, {"metric": "seuclidean", "metric_params": {"V": WEIGHTS + 1}}]
)
@pytest.mark.parametrize("include_self", [False, True])
def test_scikit_learns_functions_take_a_fitted_estimator(function, options, include_self):
    assert_same_graph(
        *(function(each, 3, include_self=include_self, **options) for each in both(**options))
    )


@pytest.mark.parametrize(
    "consumer",
    [
        DBSCAN(eps=1.5, min_samples=4, metric="precomputed"),
        TSNE(perplexity=5, metric="precomputed", init="random", max_iter=250, random_state=0),
        Isomap(n_neighbors=20, metric="precomputed", eigen_solver="dense"),
    ],
    ids=["DBSCAN", "TSNE", "Isomap"],
)
def test_the_transformer_feeds_other_estimators(consumer):
    def result(transformer):
        pipeline = make_pipeline(transformer(n_neighbors=25), consumer)
        return (pipeline.fit_predict if type(consumer) is DBSCAN else pipeline.fit_transform)(X)

    with threadpool_limits(1):  # OpenMP's threads spin when the cores are busy
        assert_allclose(
            result(KNeighborsTransformer), result(neighbors.KNeighborsTransformer), atol=1e-6
        )


def test_a_grid_search_scores_as_with_scikit_learns():
    rows, classes = make_blobs(120, 5, cluster_std=6, random_state=0)

    def scores(transformer):
        classifier = neighbors.KNeighborsClassifier(metric="precomputed")
        grid = {"kneighborstransformer__metric": ["cosine", "l1"]}
        search = GridSearchCV(make_pipeline(transformer(), classifier), grid, error_score="raise")
        return search.fit(rows, classes).cv_results_["mean_test_score"]

    assert_array_equal(scores(KNeighborsTransformer), scores(neighbors.KNeighborsTransformer))


@pytest.mark.parametrize(
    "options",
    [{"n_jobs": 1}, {"n_jobs": -1}, {"n_jobs": 64}, {"algorithm": "kd_tree", "leaf_size": 2}],
)
def test_options_for_speed_change_no_answer(options):
    assert_array_equal(*(NearestNeighbors(**each).fit(X).kneighbors() for each in (options, {})))


def test_n_neighbors_may_reach_the_rows_but_not_pass_them():
    fitted = NearestNeighbors().fit(X[:5])
    assert fitted.kneighbors(QUERIES)[1].shape == (30, 5)
    assert fitted.kneighbors(n_neighbors=np.int8(4))[1].shape == (5, 4)
    for call in (fitted.kneighbors, lambda: fitted.kneighbors_graph(QUERIES, 6)):
        with pytest.raises(ValueError, match=r"n_neighbors is \d but n_samples_fit is 5"):
            call()


@pytest.mark.parametrize(
    ("method", "options", "error", "text"),
    [
        ("kneighbors", {"n_neighbors": 0}, ValueError, "n_neighbors is 0"),
        ("kneighbors", {"n_neighbors": 2.0}, TypeError, "n_neighbors is 2.0"),
        ("radius_neighbors", {"radius": -1}, ValueError, "radius holds -1"),
        ("radius_neighbors", {"radius": np.nan}, ValueError, "radius holds nan"),
        ("radius_neighbors", {"radius": "1"}, TypeError, "radius is '1'"),
        ("radius_neighbors", {"radius": [1, 2]}, ValueError, r"radius has shape \(2,\)"),
        ("radius_neighbors", {"sort_results": True, "return_distance": False}, ValueError, "sort_"),
        ("radius_neighbors_graph", {"mode": "near"}, ValueError, "mode is 'near'"),
    ],
)
def test_bad_arguments_are_named(method, options, error, text):
    with pytest.raises(error, match=text):
        getattr(NearestNeighbors().fit(X), method)(**options)


@pytest.mark.parametrize("metric", ["precomputed", "nan_euclidean", "canberra", "dice", np.dot])
def test_other_metrics_are_refused_with_a_remedy(metric):
    with pytest.raises(ValueError, match=r"metric is .* use sklearn\.neighbors"):
        NearestNeighbors(metric=metric).fit(X)


@pytest.mark.parametrize(
    ("metric", "parameters", "text"),
    [
        ("minkowski", {"p": 0.5}, "p is 0.5"),
        ("minkowski", {"w": -WEIGHTS}, r"\['w'\] holds -7"),
        ("minkowski", {"w": [1, 2]}, r"\['w'\] has shape \(2,\); pass \(6,\)"),
        ("minkowski", {"w": WEIGHTS * np.nan}, r"\['w'\] contains NaN"),
        ("hamming", {"w": WEIGHTS}, r"\['w'\], which hamming does not take"),
        ("seuclidean", None, "has no 'V'"),
        ("seuclidean", {"V": WEIGHTS}, r"\['V'\] holds 0"),
        ("mahalanobis", None, "has no 'VI'"),
        ("mahalanobis", {"VI": -COVARIANCE}, "not positive definite"),
        ("mahalanobis", {"V": np.diag(WEIGHTS)}, "not positive definite"),
        ("haversine", None, "6 columns"),
    ],
)
def test_bad_metric_parameters_are_named(metric, parameters, text):
    with pytest.raises(ValueError, match=text):
        NearestNeighbors(metric=metric, metric_params=parameters).fit(X)


def test_nan_is_not_taken_for_a_member_of_a_set():
    with pytest.raises(ValueError, match="X contains NaN"):
        NearestNeighbors(metric="jaccard").fit([[1, np.nan]])
