"""scikit-learn's metrics, each as one of nearmost's over rows that may first be mapped."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from nearmost._arguments import real
from nearmost._ops import matmul
from nearmost.sklearn._estimator import Array

# Rows from which to take a median. It only has to lie among the data.
_ORIGIN_SAMPLE = 256
# An inverse that was computed may have eigenvalues this far below 0, relative to its largest.
_EIGENVALUE_NOISE = 1e-8

_NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_NATIVE = {
    **{name: name for name in ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine")},
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
}
_PARAMETERS = {
    **dict.fromkeys([*_NATIVE, "correlation", "hamming", "haversine", "jaccard"], ()),
    **dict.fromkeys(["minkowski", "p"], ("p", "w")),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
}


class Metric:
    """One that means the same in both libraries. Subclasses convert those that do not."""

    def __init__(self, name: str, p: float | None = None) -> None:
        self.name = name
        self.p = p

    def rows(self, X: Array) -> Array:
        """What is searched in place of X."""
        return X

    def distances(self, found: Array) -> Array:
        """scikit-learn's, from nearmost's. It keeps their order."""
        return found

    def radius(self, radius: float) -> float:
        """The inverse of `distances`."""
        return radius


class _Hamming(Metric):
    def __init__(self, width: int) -> None:
        super().__init__("hamming")
        self._width = width

    def distances(self, found: Array) -> Array:
        return found.astype(np.float64) / self._width

    def radius(self, radius: float) -> float:
        return radius * self._width


class _Mapped(Metric):
    def rows(self, X: Array) -> Array:
        assert_all_finite(X, input_name="X")  # a map could hide NaN from the library
        return self._map(X.astype(np.float64))

    def _map(self, rows: Array) -> Array:
        """May overwrite the rows."""
        raise NotImplementedError


class _Sets(_Mapped):
    """Packed bits would give float32, in which a distance of 1/5 is beyond a threshold of 0.2."""

    def _map(self, rows: Array) -> Array:
        np.not_equal(rows, 0, out=rows)
        return rows


class _Centred(_Mapped):
    def _map(self, rows: Array) -> Array:
        rows -= rows[:, :1].copy()  # so that a constant row becomes exactly zero
        rows -= rows.mean(axis=1, keepdims=True)
        return rows


class _Sphere(_Mapped):
    """Latitude and longitude as points in space, whose chords grow with their arcs."""

    def _map(self, rows: Array) -> Array:
        if rows.shape[1] != 2:
            raise ValueError(
                f"X has {rows.shape[1]} columns; haversine takes latitude and longitude, in radians"
            )
        cosines, sines = np.cos(rows.T), np.sin(rows.T)
        return np.column_stack([cosines[0] * cosines[1], cosines[0] * sines[1], sines[0]])

    def distances(self, found: Array) -> Array:
        return np.asarray(2 * np.arcsin(np.minimum(found / 2, 1)))

    def radius(self, radius: float) -> float:
        return float(2 * np.sin(min(radius, np.pi) / 2))


class _Stretched(_Mapped):
    """Rows times a factor for each column, or times a matrix."""

    def __init__(self, X: Array, factor: Array, name: str, p: float | None = None) -> None:
        super().__init__(name, p)
        self._factor = factor
        # Products of rows far from the origin would lose the digits in which they differ.
        self._origin = np.median(X[:: 1 + len(X) // _ORIGIN_SAMPLE].astype(np.float64), axis=0)

    def _map(self, rows: Array) -> Array:
        rows -= self._origin
        if self._factor.ndim == 2:
            return np.asarray(matmul(rows, self._factor, device="cpu"))
        rows *= self._factor
        return rows


def effective(metric: Any, p: Any, parameters: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
    """The name and the parameters that scikit-learn reports for these arguments."""
    parameters = dict(parameters or {})
    if metric != "minkowski":
        return metric, parameters
    p, weights = real("p", parameters.pop("p", p)), parameters.pop("w", None)
    if weights is None and p in _NAMED_POWERS:
        return _NAMED_POWERS[p], parameters
    return metric, parameters | {"p": p, "w": weights}


def metric_for(name: Any, parameters: dict[str, Any], X: Array) -> Metric:
    """From what `effective` gives, and the rows being fitted."""
    if callable(name) or name not in _PARAMETERS:
        raise ValueError(
            f"metric is {name!r}, which nearmost does not compute; use sklearn.neighbors for it, "
            f"or one of {', '.join(sorted(_PARAMETERS))}"
        )
    if unknown := [key for key in parameters if key not in _PARAMETERS[name]]:
        raise ValueError(f"metric_params has {unknown}, which {name} does not take; remove that")
    width = X.shape[1]
    match name:
        case "minkowski" | "p":
            return _minkowski(parameters, X)
        case "seuclidean":
            variances = _parameter(parameters, "V", (width,))
            if variances.min() <= 0:
                raise ValueError(f"metric_params['V'] holds {variances.min()}; pass values above 0")
            return _Stretched(X, variances**-0.5, "euclidean")
        case "mahalanobis":
            return _Stretched(X, _whitening(parameters, width), "euclidean")
        case "correlation":
            return _Centred("cosine")
        case "hamming":
            return _Hamming(width)
        case "haversine":
            return _Sphere("euclidean")
        case "jaccard":
            return _Sets("jaccard")
    return Metric(_NATIVE[name])


def _minkowski(parameters: dict[str, Any], X: Array) -> Metric:
    p = real("p", parameters.get("p", 2))
    if not p >= 1:
        raise ValueError(f"p is {p}; pass at least 1, or use sklearn.neighbors")
    formula = (_NAMED_POWERS[p], None) if p in _NAMED_POWERS else ("minkowski", p)
    if parameters.get("w") is None:
        return Metric(*formula)
    weights = _parameter(parameters, "w", X.shape[1:])
    if weights.min() < 0:
        raise ValueError(f"metric_params['w'] holds {weights.min()}; pass weights of 0 or more")
    return _Stretched(X, np.where(weights > 0, weights ** (1 / p), 0), *formula)


def _whitening(parameters: dict[str, Any], width: int) -> Array:
    """A matrix F such that F Fᵀ is the inverse covariance, which may be singular."""
    key = "V" if parameters.get("VI") is None and "V" in parameters else "VI"
    given = _parameter(parameters, key, (width, width))
    # With a unit diagonal, columns of very different scales keep their accuracy.
    scales = np.sqrt(np.where(given.diagonal() > 0, given.diagonal(), 1))[:, None]
    values, vectors = np.linalg.eigh((given + given.T) / (2 * scales * scales.T))
    if values[0] < -_EIGENVALUE_NOISE * values[-1] or (key == "V" and values[0] <= 0):
        raise ValueError(
            f"metric_params[{key!r}] is not positive definite; pass a covariance as V, or its "
            "inverse or pseudo-inverse as VI"
        )
    roots = scales * np.sqrt(np.maximum(values, 0))
    return np.asarray(vectors / roots if key == "V" else vectors * roots)


def _parameter(parameters: dict[str, Any], key: str, shape: tuple[int, ...]) -> Array:
    if parameters.get(key) is None:
        raise ValueError(f"metric_params has no {key!r}; pass an array of shape {shape}")
    values = np.asarray(parameters[key], np.float64)
    if values.shape != shape:
        raise ValueError(f"metric_params[{key!r}] has shape {values.shape}; pass {shape}")
    assert_all_finite(values, input_name=f"metric_params[{key!r}]")
    return values
