"""The direct formulas in float64, and what it means for a result to agree with them."""

import numpy as np
from scipy.spatial.distance import cdist


def true_distances(data, queries, metric):
    """The distance of every pair, and the size to which its error is relative."""
    data, queries = np.asarray(data, np.float64), np.asarray(queries, np.float64)
    if metric == "dot":
        return -(queries @ data.T), np.abs(queries) @ np.abs(data).T
    if metric != "cosine":
        distances = cdist(queries, data, metric)
        return distances, distances
    norms = [np.linalg.norm(rows, axis=1, keepdims=True) for rows in (queries, data)]
    units = [rows / np.where(n > 0, n, 1) for rows, n in zip((queries, data), norms, strict=True)]
    distances = np.where((norms[0] > 0) & (norms[1].T > 0), cdist(*units, "sqeuclidean") / 2, 1)
    return distances, distances


def assert_exact(result, data, queries, metric="euclidean", exclude=None):
    """Right distances, in order, ties by id, and nothing nearer left out."""
    distances, ids = (np.asarray(part) for part in result)
    truth, size = true_distances(data, queries, metric)
    tolerance = size * (1e-12 if distances.dtype == np.float64 else 2e-6)
    tolerance += 1e-12 if metric == "cosine" else 0
    assert ids.dtype == np.int64
    assert distances.shape == ids.shape == (len(truth), ids.shape[1])

    for query, (found, rows) in enumerate(zip(distances, ids, strict=True)):
        allowed = np.ones(truth.shape[1], bool)
        if exclude is not None:
            allowed &= ~np.isin(np.arange(len(allowed)), exclude[query])
        count = min(len(rows), allowed.sum())
        assert (rows[count:] == -1).all()
        assert (found[count:] == np.inf).all()
        found, rows = found[:count], rows[:count]
        if count == 0:
            continue
        assert rows.min() >= 0
        assert len(set(rows.tolist())) == count
        assert allowed[rows].all()
        assert (np.abs(found - truth[query, rows]) <= tolerance[query, rows]).all()
        assert (np.lexsort((rows, found)) == np.arange(count)).all()
        allowed[rows] = False
        assert (truth[query] + tolerance[query] >= found[-1])[allowed].all()


def assert_same_bits(result, other):
    for part, other_part in zip(result, other, strict=True):
        assert part.dtype == other_part.dtype
        np.testing.assert_array_equal(part, other_part)
