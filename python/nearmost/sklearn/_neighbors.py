"""The neighbour estimators, over an `ExactIndex`."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config, neighbors
from sklearn.utils.validation import check_is_fitted

from nearmost._arguments import integer
from nearmost._device_name import DeviceLike
from nearmost._index import ExactIndex
from nearmost.sklearn._estimator import Array, Estimator, native
from nearmost.sklearn._metrics import effective, metric_for

# Widens a radius by more than converting it, or rounding a distance to float32, can move either.
_RADIUS_MARGIN = 1 + 2**-22


class _Neighbors(Estimator):
    """`kneighbors_graph` and `transform` are scikit-learn's own, and call `kneighbors`."""

    device: DeviceLike

    def fit(self, X: Any, y: Any = None) -> Self:
        """Builds an index of a copy of X, which is [samples, features]. `y` is ignored."""
        self._validate_params()
        rows = self._rows(X)
        name, parameters = effective(self.metric, self.p, self.metric_params)
        metric = metric_for(name, parameters, rows)
        with native(self.n_jobs):
            searched = metric.rows(rows)
            index = ExactIndex(
                searched, metric=metric.name, p=metric.p, copy=searched is rows, device=self.device
            )
        self._record_columns(X)
        self._index, self._metric = index, metric
        self._unmapped = None if searched is rows else rows.copy()
        self.effective_metric_, self.effective_metric_params_ = name, parameters
        self.n_samples_fit_ = len(rows)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The nearest fitted rows to each row of X, nearest first. Ties go to the lower index.

        Args:
            X: [queries, features]. With None, each fitted row is searched among the others.
            n_neighbors: By default, the estimator's.
            return_distance: Whether to return `(distances, indices)`, or only the indices.
        """
        queries = self._searched(X)
        k = integer("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        if k < 1:
            raise ValueError(f"n_neighbors is {k}; pass at least 1")
        if k > (most := self.n_samples_fit_ - (X is None)):
            raise ValueError(
                f"n_neighbors is {k} but n_samples_fit is {self.n_samples_fit_}, so a query has "
                f"only {most} neighbours; ask for fewer, or fit more rows"
            )
        with native(self.n_jobs):
            found, indices = self._index.search(queries, k)
        if not return_distance:
            return indices
        return self._metric.distances(found).astype(np.float64, copy=False), indices

    @property
    def _fit_X(self) -> Any:
        """The fitted rows, which `sklearn.neighbors.kneighbors_graph` reads from an estimator."""
        return self._index.get(self._index.ids) if self._unmapped is None else self._unmapped

    def _searched(self, X: Any) -> Array | None:
        if X is None:
            check_is_fitted(self)
            return None
        rows = self._queries(X)  # first, since an unfitted estimator has no metric
        return self._metric.rows(rows)


class NearestNeighbors(_Neighbors, neighbors.NearestNeighbors):  # type: ignore[misc]
    """Exact neighbours, with the parameters and attributes of scikit-learn's estimator.

    Args:
        algorithm, leaf_size: Checked and ignored, since they change no answer.
        n_jobs: The CPU's threads. With None, as many as any other call uses.
        device: Where the fitted rows are kept and searched, as for `nearmost.ExactIndex`.
    """

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: DeviceLike = None,
    ) -> None:
        super().__init__(
            n_neighbors=n_neighbors,
            radius=radius,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The fitted rows within `radius` of each row of X, as object arrays of arrays.

        Args:
            X, return_distance: As for `kneighbors`.
            radius: One for all queries, or one for each. By default, the estimator's.
            sort_results: They are nearest first in any case.
        """
        if sort_results and not return_distance:
            raise ValueError("sort_results is True but return_distance is False; change either")
        offsets, distances, indices = self._within(X, radius)
        if not return_distance:
            return _ragged(indices, offsets)
        return _ragged(distances, offsets), _ragged(indices, offsets)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of ones, or with `mode="distance"` of distances."""
        if mode not in ("connectivity", "distance"):
            raise ValueError(f"mode is {mode!r}; pass 'connectivity' or 'distance'")
        offsets, values, indices = self._within(X, radius)
        if mode == "connectivity":
            values.fill(1)
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        return kind((values, indices, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))

    def _within(self, X: Any, radius: Any) -> tuple[Array, Array, Array]:
        queries = self._searched(X)
        count = self.n_samples_fit_ if queries is None else len(queries)
        radii = _radii(self.radius if radius is None else radius, count)
        reach = self._metric.radius(float(radii.max())) * _RADIUS_MARGIN
        with native(self.n_jobs):
            offsets, found, indices = self._index.within(queries, reach)
        distances = self._metric.distances(found)
        limits = np.repeat(radii, np.diff(offsets)) if radii.ndim else radii
        # Rounded alike, a row that is exactly at the radius is within it.
        with np.errstate(over="ignore"):
            beyond = np.flatnonzero(distances > limits.astype(distances.dtype))
        distances = np.minimum(distances, limits, dtype=np.float64)
        if len(beyond) == 0:
            return offsets, distances, indices
        offsets -= np.searchsorted(beyond, offsets)
        return offsets, np.delete(distances, beyond), np.delete(indices, beyond)


class KNeighborsTransformer(_Neighbors, neighbors.KNeighborsTransformer):  # type: ignore[misc]
    """Turns rows into a sparse graph of their exact neighbours, as scikit-learn's does.

    Args:
        algorithm, leaf_size, n_jobs, device: As for `NearestNeighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: DeviceLike = None,
    ) -> None:
        super().__init__(
            mode=mode,
            n_neighbors=n_neighbors,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


def _radii(radius: Any, queries: int) -> Array:
    radii = np.asarray(radius)
    if radii.dtype.kind not in "fiu":
        raise TypeError(f"radius is {radius!r}; pass a real number")
    if radii.shape not in ((), (queries,)):
        raise ValueError(f"radius has shape {radii.shape}; pass one number, or {queries}")
    if not (least := radii.min()) >= 0:
        raise ValueError(f"radius holds {least}; pass a distance of 0 or more")
    return radii.astype(np.float64)


def _ragged(values: Array, offsets: Array) -> Array:
    parts = (values[start:end] for start, end in pairwise(offsets.tolist()))
    return np.fromiter(parts, object, len(offsets) - 1)
