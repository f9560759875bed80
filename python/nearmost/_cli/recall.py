"""Judges a search against a file of ground truth."""

from pathlib import Path

import numpy as np

import nearmost as nm
from nearmost._cli.hits import Hits, Searched
from nearmost._cli.inputs import read
from nearmost._cli.writers import inert
from nearmost._readers.dataset import Choice, Dataset, Values, quoted

# Two distances that are equal may each be off by the accuracy of a search, on either side.
_TIE = 4e-6
_COSINE_NOISE = 2e-12


def read_truth(argument: Path) -> Dataset:
    """Its vectors are the ids of each query's neighbours. A table is one that `search` wrote."""
    truth = read(argument, Choice("truth", columns="rank", id_column="id", prefix="--"))
    ids = np.atleast_2d(truth.vectors)
    if truth.columns and truth.ids is not None:
        ranks = truth.vectors.ravel()
        k = int(ranks.max())
        if k < 1 or len(ranks) % k or (ranks != np.arange(len(ranks)) % k + 1).any():
            raise ValueError(f"the ranks in {argument} do not run from 1 to {k} for each query")
        ids = truth.ids.astype(str).reshape(-1, k)
    elif ids.ndim != 2 or ids.dtype.kind not in "iuU":
        raise ValueError(
            f"{argument} holds {ids.dtype.name} of shape {ids.shape}; "
            "ground truth is ids, as [queries, k]"
        )
    elif truth.ids is not None:
        if ids.max(initial=0) >= len(truth.ids):
            raise ValueError(f"{argument} has the neighbour {ids.max()}, which is not a row of it")
        ids = np.append(truth.ids.astype(str), "")[ids]
    return Dataset(ids, metric=truth.metric, p=truth.p)


def true_keys(truth: Values, name: Path, searched: Searched, count: int, k: int) -> Values:
    """The keys of each query's k true neighbours, with -1 where it has fewer."""
    if len(truth) != count:
        raise ValueError(f"{name} is for {len(truth):,} queries, and there are {count:,}")
    if truth.shape[1] < min(k, len(searched.rows)):
        raise ValueError(f"{name} has {truth.shape[1]} neighbours a query; pass a -k of no more")
    truth, keys = truth[:, :k], searched.keys
    if truth.dtype.kind == "U":
        texts = list(map(str, searched.ids_for(keys).tolist()))
        known = np.array([*texts, *map(inert, texts)], str)
        # Among text, an id that is spelled as another's escape is still itself.
        keys, is_gap = np.tile(keys, 2), (truth == "") | (truth == "-1") & ("-1" not in texts)
    else:
        known, is_gap = searched.numbers_for(keys), truth < 0
    if searched.ids is not None and _repeats(known[: len(searched.rows)]):
        raise ValueError(f"some rows share an id, so {name} cannot name them; use --id-column none")
    is_unknown = ~(np.isin(truth, known) | is_gap)
    if is_unknown.any():
        raise ValueError(
            f"{name} has the id {quoted(truth[is_unknown][0])}, which the data has not; it is for "
            "other data" + ", or needs --id-column none" * (searched.ids is not None)
        )
    order = np.argsort(known, kind="stable")
    found = np.full(truth.shape, -1)
    found[~is_gap] = keys[order[np.searchsorted(known, truth[~is_gap], sorter=order)]]
    return found


def judge(hits: Hits, truth: Values, name: Path) -> str:
    """A hit counts if it is true, or as far as the last true one.

    That one is measured here, since files differ in whether theirs are squared, negated or absent.
    A hit that is nearer still, yet not listed, proves the file wrong, and so it is not credited:
    otherwise the truth of any other data would give a recall of 1.
    """
    right = wanted = nearer = 0
    noise = _COSINE_NOISE if hits.searched.metric == "cosine" else 0
    for query, keys, distances, true in zip(
        hits.query_rows(), hits.keys, hits.distances, truth, strict=True
    ):
        listed = set(true.tolist()) - {-1}
        unlisted = [i for i, key in enumerate(keys.tolist()) if key not in listed and key >= 0]
        count = int((keys >= 0).sum()) - len(unlisted)
        if unlisted and listed:
            last = _farthest(hits.searched, query, list(listed))
            is_tie = np.isclose(distances[unlisted], last, rtol=_TIE, atol=noise)
            count += int(is_tie.sum())
            nearer += int(((distances[unlisted] < last) & ~is_tie).sum())
        right, wanted = right + min(count, len(listed)), wanted + len(listed)
    if not wanted:
        raise ValueError(f"{name} lists no neighbours")
    # Rounded down, so that 1.0000 means all of them.
    recall = right * 10_000 // wanted / 10_000
    report = f"recall@{hits.keys.shape[1]} {recall:.4f}: {right:,} of {wanted:,} in {name}"
    if nearer:
        report += (
            f"; it lacks {nearer:,} hits that are nearer than some that it has, so it is inexact, "
            f"or for other data or another metric than {hits.searched.metric}"
        )
    return report


def _farthest(searched: Searched, query: Values, keys: list[int]) -> float:
    if isinstance(searched.rows, np.ndarray):
        rows, metric, p = searched.rows[keys], searched.metric, searched.p
        distances = nm.knn(rows, query, len(keys), metric=metric, p=p, device="cpu").distances
    else:
        distances = searched.rows.within(query, np.inf, allow=keys).distances
    return float(distances[-1])


def _repeats(values: Values) -> bool:
    return len(np.unique(values)) < len(values)
