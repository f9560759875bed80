"""The k-means estimator, over `kmeans`."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state

from nearmost._cluster import KMeansFit, kmeans
from nearmost._device_name import DeviceLike
from nearmost._ops import pairwise
from nearmost.sklearn._estimator import FLOATS, Array, Estimator, native

# What n_init="auto" means for random rows and for a function, which vary more than k-means++.
_AUTO_STARTS = 10


class KMeans(Estimator, cluster.KMeans):  # type: ignore[misc]
    """Lloyd's algorithm, with the parameters and attributes of scikit-learn's estimator.

    Args:
        random_state: An integer is `nearmost.kmeans`'s seed. Otherwise a seed is drawn from it.
        verbose: Draws a progress bar on standard error.
        copy_x, algorithm: Checked and ignored. X is never changed, and they change no answer.
        device: As for `nearmost.kmeans`.
    """

    _types = FLOATS

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        device: DeviceLike = None,
    ) -> None:
        super().__init__(
            n_clusters,
            init=init,
            n_init=n_init,
            max_iter=max_iter,
            tol=tol,
            verbose=verbose,
            random_state=random_state,
            copy_x=copy_x,
            algorithm=algorithm,
        )
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Clusters X, which is [samples, features]. `y` is ignored."""
        self._validate_params()
        rows = self._rows(X)
        if self.n_clusters > len(rows):
            raise ValueError(
                f"n_clusters is {self.n_clusters} but X has n_samples={len(rows)}; "
                "ask for no more clusters than samples"
            )
        with native():
            fit = self._best_fit(rows, _weights(sample_weight, len(rows)))
        if (filled := np.count_nonzero(fit.counts)) < self.n_clusters:
            warnings.warn(
                f"n_clusters is {self.n_clusters} but only {filled} distinct clusters were found; "
                "X may have too few distinct rows, so ask for fewer",
                ConvergenceWarning,
                stacklevel=2,
            )
        self._record_columns(X)
        self.cluster_centers_, self.labels_ = fit.centers, fit.labels.astype(np.int32)
        self.inertia_, self.n_iter_ = fit.inertia, fit.iterations
        self._n_features_out = self.n_clusters
        self._fit = replace(fit, labels=None, distances=None)  # `predict` needs neither
        return self

    def predict(self, X: Any) -> Array:
        """Each row's nearest of `cluster_centers_`, the lowest of any that tie."""
        rows = self._queries(X)
        fit = replace(self._fit, centers=self.cluster_centers_)  # callers may reorder them
        with native():
            return np.asarray(fit.predict(rows, device=self.device), np.int32)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        rows = self._queries(X)
        with native():
            return pairwise(rows, self.cluster_centers_, device=self.device)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `transform`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the rows' squared distances to their nearest centres."""
        rows = self._queries(X)
        weights, centres = _weights(sample_weight, len(rows)), np.asarray(self.cluster_centers_)
        # A fit of no iterations is the quickest way there. It rounds the centres to the rows' type,
        # and needs a row for each, which may weigh nothing.
        rows = rows.astype(np.result_type(rows, centres), copy=False)
        if (spare := len(centres) - len(rows)) > 0:
            weights = np.pad(np.ones(len(rows)) if weights is None else weights, (0, spare))
            rows = np.concatenate([rows, centres[:spare]])
        with native():
            fit = kmeans(
                rows, len(centres), init=centres, weights=weights, max_iter=0, device=self.device
            )
        return -float(fit.inertia)

    def _best_fit(self, rows: Array, weights: Array | None) -> KMeansFit:
        run = partial(
            kmeans,
            rows,
            self.n_clusters,
            weights=weights,
            max_iter=self.max_iter,
            tol=self.tol,
            seed=_seed(self.random_state),
            device=self.device,
            progress=bool(self.verbose),
        )
        centres = partial(check_array, dtype=rows.dtype, input_name="init")
        starts = _AUTO_STARTS if self.n_init == "auto" else self.n_init
        if isinstance(self.init, str):
            is_single = (self.init, self.n_init) == ("k-means++", "auto")
            return run(init=self.init, n_init=1 if is_single else starts)
        if callable(self.init):
            random_state = check_random_state(self.random_state)
            draw = partial(self.init, rows, self.n_clusters, random_state=random_state)
            fits = (run(init=centres(draw())) for _ in range(starts))
            return min(fits, key=lambda fit: fit.inertia)
        if self.n_init not in ("auto", 1):
            warnings.warn(
                f"n_init is {self.n_init} but init is an array, so there is one start; pass 1",
                RuntimeWarning,
                stacklevel=3,
            )
        return run(init=centres(self.init))


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))


def _weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    given = np.full(rows, sample_weight) if isinstance(sample_weight, Real) else sample_weight
    options = {"ensure_2d": False, "ensure_non_negative": True, "input_name": "sample_weight"}
    weights: Array = check_array(given, dtype=FLOATS, **options)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; pass ({rows},)")
    if not weights.any():
        raise ValueError("sample_weight is all zero; give some row a weight")
    return weights
