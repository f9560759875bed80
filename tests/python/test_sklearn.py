"""What all the scikit-learn estimators share: conventions, inputs, pickling and imports."""

import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import nearmost as nm
import numpy as np
import pytest
from nearmost.sklearn import KMeans, KNeighborsTransformer, NearestNeighbors
from scipy import sparse
from sklearn import cluster, neighbors
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

ORIGINALS = {
    NearestNeighbors: neighbors.NearestNeighbors,
    KNeighborsTransformer: neighbors.KNeighborsTransformer,
    KMeans: cluster.KMeans,
}
X = np.random.default_rng(0).standard_normal((60, 4))


@pytest.fixture(params=ORIGINALS)
def estimator(request):
    return request.param(**({"random_state": 0} if request.param is KMeans else {}))


def answer(estimator, rows):
    return estimator.transform(rows) if type(estimator) is KMeans else estimator.kneighbors(rows)[0]


def inapplicable(estimator):
    """scikit-learn's own KMeans fails it too. With given centres, the equivalence is tested."""
    reason = "random seeding draws other rows once they are shuffled and repeated"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@estimator_checks.parametrize_with_checks(
    [
        NearestNeighbors(),
        NearestNeighbors(metric="jaccard"),
        KNeighborsTransformer(),
        KNeighborsTransformer(mode="connectivity", metric="cosine"),
        KMeans(),
        KMeans(2, init="random"),
    ],
    expected_failed_checks=inapplicable,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_recorded_and_checked(estimator):
    pytest.importorskip("pandas")
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("transformer", [KMeans(), KNeighborsTransformer()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_outputs_are_named(transformer, check):
    if "pandas" in check:
        pytest.importorskip("pandas")
    getattr(estimator_checks, check)(type(transformer).__name__, transformer)


@pytest.mark.parametrize(("ours", "theirs"), ORIGINALS.items())
def test_signatures_are_scikit_learns_with_a_device(ours, theirs):
    def parameters(function):
        listed = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in listed]

    assert parameters(ours) == [
        *parameters(theirs),
        ("device", inspect.Parameter.KEYWORD_ONLY, None),
    ]
    for name, method in inspect.getmembers(theirs, inspect.isfunction):
        if not name.startswith("_"):
            assert parameters(getattr(ours, name)) == parameters(method)


def test_fitted_attributes_are_scikit_learns(estimator):
    def attributes(fitted):
        return {name: type(value) for name, value in vars(fitted).items() if name.endswith("_")}

    assert attributes(estimator.fit(X)) == attributes(ORIGINALS[type(estimator)]().fit(X))


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, lambda rows: rows.astype(object), nm.asarray],
    ids=["list", "fortran", "object", "nearmost"],
)
def test_other_containers_give_the_same_answers(estimator, convert):
    expected = answer(clone(estimator).fit(X), X)
    np.testing.assert_array_equal(answer(estimator.fit(convert(X)), convert(X)), expected)


def test_a_fit_survives_pickling_and_changes_to_x(estimator, device):
    rows, queries = X.astype("f4"), X[:9].astype("f4")
    estimator = clone(estimator.set_params(device=nm.device(device))).fit(rows)
    expected = answer(estimator, queries)
    assert nm.last_stats().device == device
    np.testing.assert_array_equal(rows, X.astype("f4"))
    rows[:] = 0
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        np.testing.assert_array_equal(answer(each, queries), expected)


def test_an_unknown_device_is_an_error(estimator):
    with pytest.raises((ValueError, nm.DeviceError), match="abacus"):
        estimator.set_params(device="abacus").fit(X)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_input_is_refused(estimator, kind):
    with pytest.raises(TypeError, match=r"(?i)sparse.*toarray"):
        estimator.fit(kind(X))
    with pytest.raises(TypeError, match=r"(?i)sparse.*toarray"):
        answer(estimator.fit(X), kind(X))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_row_is_named_and_changes_nothing(estimator, value):
    bad = X.copy()
    bad[7, 1] = value
    with pytest.raises(ValueError, match="row 7 of X has NaN or infinity"):
        estimator.fit(bad)
    with pytest.raises(NotFittedError):
        answer(estimator, X)

    expected = answer(estimator.fit(X), X)
    with pytest.raises(ValueError, match="row 7 of X"):
        estimator.fit(bad[:, :2])
    np.testing.assert_array_equal(answer(estimator, X), expected)
    for name in ("kneighbors", "radius_neighbors", "predict", "transform", "score"):
        if hasattr(estimator, name):
            with pytest.raises(ValueError, match="row 7 of X"):
                getattr(estimator, name)(bad)


@pytest.mark.parametrize(
    ("rows", "text"),
    [(X[0], "2D"), (X[None], "dim 3"), (X[:0], "0 sample"), (X[:, :3], "3 features")],
)
def test_queries_of_the_wrong_shape_are_refused(estimator, rows, text):
    with pytest.raises(ValueError, match=text):
        answer(estimator.fit(X), rows)


def test_parameters_are_checked_by_fit(estimator):
    with pytest.raises(ValueError, match=r"'algorithm'.*'quick'"):
        estimator.set_params(algorithm="quick").fit(X)


def run_python(*arguments):
    settings = os.environ | {"OMP_NUM_THREADS": "1"}  # threads spin when the cores are busy
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, env=settings)


def test_scikit_learn_is_imported_only_on_request_and_named_if_missing():
    script = (
        "import sys, nearmost; assert 'sklearn' not in sys.modules; "
        "sys.modules['sklearn'] = None; import nearmost.sklearn"
    )
    last_line = run_python("-c", script).stderr.splitlines()[-1]
    assert last_line.startswith("ModuleNotFoundError")
    assert last_line.endswith("pip install 'nearmost[sklearn]'")


def test_the_example_agrees_with_scikit_learn():
    done = run_python(Path(__file__).parents[2] / "examples" / "sklearn_digits.py", "--rows", "400")
    assert done.returncode == 0, done.stdout + done.stderr
