"""What the estimators share: how they take X, and how they call the library."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nearmost._devices import using

Array = np.ndarray[Any, Any]

FLOATS = (np.float64, np.float32)
_NATIVE_NAMES_OF_X = re.compile(r"(?<=\d of )(data|queries|rows|a)\b")


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Stands before the scikit-learn class whose parameters and tags an estimator inherits."""

    _types: Any = "numeric"
    """The types in which X is kept, as `check_array` takes them."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = False
        return tags

    def _rows(self, X: Any) -> Array:
        """X as a dense matrix. The library finds NaN as it reads, which saves a pass here."""
        if _is_plain(X):
            return np.asarray(X)
        options = {"ensure_all_finite": False, "estimator": self, "input_name": "X"}
        return np.asarray(check_array(X, dtype=self._types, **options))

    def _record_columns(self, X: Any) -> None:
        """Comes after the work of a fit, so that one that fails leaves the estimator as it was."""
        validate_data(self, X, skip_check_array=True)

    def _queries(self, X: Any) -> Array:
        is_as_fitted = _is_plain(X) and X.shape[1] == getattr(self, "n_features_in_", None)
        if is_as_fitted and not hasattr(self, "feature_names_in_"):
            return np.asarray(X)
        check_is_fitted(self)
        rows = self._rows(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return rows


def _is_plain(X: Any) -> bool:
    """scikit-learn's checks would change nothing in it, and take longer than a small search."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in FLOATS


@contextmanager
def native(n_jobs: int | None = None) -> Iterator[None]:
    """Library calls within it use that many threads, and their errors call the rows X."""
    try:
        with nullcontext() if n_jobs is None else using(threads=effective_n_jobs(n_jobs)):
            yield
    except ValueError as error:
        error.args = (_NATIVE_NAMES_OF_X.sub("X", str(error)),)
        raise
