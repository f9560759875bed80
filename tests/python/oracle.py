"""The direct formulas in float64, and what it means for a result to agree with them."""

import numpy as np
from scipy.spatial.distance import cdist


def true_distances(data, queries, metric, p=None):
    """The distance of every pair, and the size to which its error is relative."""
    if metric.startswith("bit_"):
        return true_distances(np.unpackbits(data, 1), np.unpackbits(queries, 1), metric[4:])
    data, queries = np.asarray(data, np.float64), np.asarray(queries, np.float64)
    if metric == "dot":
        return -(queries @ data.T), np.abs(queries) @ np.abs(data).T
    if metric == "jaccard":  # SciPy's is for sets. This is 1 - sum(min) / sum(max).
        union = np.array([np.maximum(query, data).sum(1) for query in queries])
        distances = cdist(queries, data, "cityblock") / np.where(union > 0, union, 1)
        return distances, distances
    if metric != "cosine":
        name = "cityblock" if metric == "manhattan" else metric
        distances = cdist(queries, data, name, **({"p": p} if metric == "minkowski" else {}))
        distances = np.rint(distances * data.shape[1]) if metric == "hamming" else distances
        return distances, distances
    norms = [np.linalg.norm(rows, axis=1, keepdims=True) for rows in (queries, data)]
    units = [rows / np.where(n > 0, n, 1) for rows, n in zip((queries, data), norms, strict=True)]
    distances = np.where((norms[0] > 0) & (norms[1].T > 0), cdist(*units, "sqeuclidean") / 2, 1)
    return distances, distances


def assert_exact(result, data, queries, metric="euclidean", exclude=None, p=None):
    """Right distances, in order, ties by id, and nothing nearer left out."""
    distances, ids = (np.asarray(part) for part in result)
    truth, size = true_distances(data, queries, metric, p)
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


def as_rows(result, ids):
    """The result with each id as its place in `ids`, which ascend."""
    found = np.asarray(result.ids)
    assert np.isin(found[found >= 0], ids).all()
    return result.distances, np.where(found >= 0, np.searchsorted(ids, found), -1)


def assert_exact_among(result, data, ids, queries, admitted=True, metric="euclidean"):
    """As `assert_exact`, for rows with ids, of which each query may return those `admitted`."""
    order = np.argsort(ids)
    admitted = np.broadcast_to(admitted, (len(queries), len(ids)))[:, order]
    hidden = [np.flatnonzero(~line) for line in admitted]
    assert_exact(as_rows(result, ids[order]), data[order], queries, metric, hidden)


def recall_among(result, data, ids, queries, admitted=True, metric="euclidean"):
    """Judged by distance. Every place is filled if it can be, with an admitted row."""
    order = np.argsort(ids)
    distances, rows = as_rows(result, ids[order])
    truth, size = true_distances(data, queries, metric)
    truth = np.where(admitted, truth, np.inf)[:, order]
    best = np.sort(truth, axis=1)[:, : rows.shape[1]]
    filled = np.isfinite(best)
    np.testing.assert_array_equal(rows[:, : best.shape[1]] >= 0, filled)
    rows, distances = rows[:, : best.shape[1]], distances[:, : best.shape[1]]
    found = np.take_along_axis(truth, rows, 1)
    np.testing.assert_allclose(distances[filled], found[filled], atol=2e-6 * size.max(initial=0))
    assert all(len(set(line[line >= 0])) == (line >= 0).sum() for line in rows)
    last = np.where(filled, best, -np.inf).max(1, initial=-np.inf, keepdims=True)
    return (found <= last)[filled].mean() if filled.any() else 1


def assert_same_bits(result, other):
    for part, other_part in zip(result, other, strict=True):
        assert part.dtype == other_part.dtype
        np.testing.assert_array_equal(part, other_part)


def assert_close(result, truth, size=None):
    """Within the stated accuracy, relative to `size` or else to the truth itself."""
    result = np.asarray(result)
    assert result.shape == np.shape(truth)
    accuracy = 1e-12 if result.dtype == np.float64 else 1e-5
    excess = np.abs(result - truth) - accuracy * np.abs(truth if size is None else size)
    assert (excess <= np.finfo(result.dtype).smallest_subnormal).all(), np.max(excess)


def assert_distances(result, a, b, metric="euclidean", p=None):
    truth, size = true_distances(b, a, metric, p)
    assert_close(result, truth, 1 if metric == "cosine" else size)
    if metric != "dot":
        assert (result >= 0).all()
        assert not result[(truth == 0) & (true_distances(b, a, "hamming")[0] == 0)].any()


def true_means(data, labels, k, metric="euclidean", weights=None):
    """Each cluster's centre, NaN if it is empty, and the size to which its error is relative."""
    rows = np.asarray(data, np.float64)
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)
    if metric == "cosine":
        norms = np.linalg.norm(rows, axis=1)
        rows, weights = rows / np.where(norms > 0, norms, 1)[:, None], weights * (norms > 0)
    members = (labels == np.arange(k)[:, None]) * weights
    with np.errstate(invalid="ignore", divide="ignore"):
        members /= members.sum(1, keepdims=True)
        means = members @ rows
        if metric == "cosine":
            lengths = np.linalg.norm(means, axis=1, keepdims=True)
            return means / lengths, 1 / lengths
    return means, members @ np.abs(rows)


def assert_fit(fit, data, metric="euclidean", weights=None):
    """Labels, distances, counts and inertia all belong to the centres returned."""
    centers, labels, distances = map(np.asarray, (fit.centers, fit.labels, fit.distances))
    assert np.isfinite(centers).all()
    assert labels.dtype == np.int64
    truth, _ = true_distances(centers, data, metric)
    own = truth[np.arange(len(truth)), labels]
    noise = 1e-12 if metric == "cosine" else 0
    accuracy = 1e-12 if centers.dtype == np.float64 else 2e-6
    assert (own <= truth.min(1) * (1 + accuracy) + noise).all()
    assert (np.abs(distances - own) <= own * accuracy + noise).all()
    np.testing.assert_array_equal(fit.counts, np.bincount(labels, minlength=len(centers)))
    weights = np.ones(len(own)) if weights is None else np.asarray(weights, np.float64)
    inertia = weights @ (own**2 if metric == "euclidean" else own)
    assert abs(fit.inertia - inertia) <= 1e-11 * inertia + noise * weights.sum()
    if metric == "cosine":
        np.testing.assert_allclose(np.linalg.norm(centers.astype("f8"), axis=1), 1, rtol=accuracy)
