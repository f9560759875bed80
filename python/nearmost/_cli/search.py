"""The command `search`."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import nearmost as nm
from nearmost._cli import inputs, options, stored_ids
from nearmost._cli.hits import (
    HIT_ENDINGS,
    INT32_ENDINGS,
    TRUTH_ENDINGS,
    Hits,
    Searched,
    check_ids_fit,
    preview,
    write_hits,
)
from nearmost._cli.outputs import check_output, replacing
from nearmost._cli.recall import judge, read_truth, true_keys
from nearmost._progress import Callback, progress_bar
from nearmost._readers.dataset import Dataset, Values
from nearmost._readers.formats import is_index

_K = 10


def search(
    data: Annotated[
        Path,
        typer.Argument(help=f"An index of nearmost, hnswlib or FAISS, or rows: {options.FORMATS}"),
    ],
    queries: Annotated[
        Path | None,
        typer.Argument(
            help="Rows, in any of those formats. By default each row, among the others."
        ),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option("-k", min=1, help=f"Neighbours for each query: {_K}, or all within --radius."),
    ] = None,
    radius: Annotated[
        float | None, typer.Option(help="Find only rows at most this far away, exactly.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help=f"{options.METRICS} By default the file's, or euclidean.")
    ] = None,
    p: options.Power = None,
    recall: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The share of neighbours for a graph to find: 0.95."),
    ] = None,
    device: options.Device = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A .csv, .parquet or .npz file, or ground truth as .ivecs, .ibin or .hdf5. "
            "A pipe gets CSV without this.",
        ),
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(help="The true neighbours, against which to print the recall.")
    ] = None,
    columns: options.Columns = None,
    id_column: options.IdColumn = None,
    header: options.Header = None,
    ids: options.Ids = None,
    query_columns: Annotated[str | None, typer.Option(help="If not as --columns.")] = None,
    query_id_column: Annotated[str | None, typer.Option(help="If not as --id-column.")] = None,
    query_header: Annotated[options.Answer | None, typer.Option(help="If not as --header.")] = None,
) -> None:
    """Find each query's nearest rows."""
    check_output("-o", output, HIT_ENDINGS, (data, queries, truth, ids))
    ending = output.suffix.lower() if output else ""
    if radius is None:
        k = k or _K
    elif truth or recall is not None or ending in TRUTH_ENDINGS:
        raise ValueError(
            "--radius finds another number of rows for each query, exactly; leave out --truth "
            "and --recall, and write .csv, .parquet or .npz"
        )
    if ending in TRUTH_ENDINGS and recall is None and truth is None:
        recall = 1  # what is written as ground truth must be true

    with replacing(output) if output else nullcontext() as draft:
        choice = options.choice_of(columns, id_column, header)
        rows = None if is_index(data) else inputs.read_rows(data, choice, ids)
        own = options.choice_of(query_columns, query_id_column, query_header, "queries")
        asked = inputs.read_queries(queries, own, choice, rows) if queries else None
        if asked is None:
            choice.refuse_unused(rows, data)
            if unused := own.unused_by(None):
                raise ValueError(f"there are no queries; leave out {own.spell(unused[0])}")
        known = read_truth(truth) if truth else None
        if rows is None:
            searched, summary = _index_to_search(data, metric, p, device, ids)
        else:
            formula = inputs.formula_for(metric, p, rows, known, asked)
            searched, summary = Searched(rows.vectors, rows.ids, *formula), rows.summary
        if asked:
            _check_width(searched, asked, summary)
        count = len(asked.vectors if asked else searched.rows)
        if output:
            check_ids_fit(searched, output)
        if truth and known and k:
            expected = true_keys(known.vectors, truth, searched, count, k)

        with progress_bar("Searching", transient=True) as progress:
            start = time.perf_counter()
            vectors = asked.vectors if asked else None
            result = _search(searched, vectors, k, radius, recall, device, progress)
            seconds = time.perf_counter() - start
        offsets = result.offsets if isinstance(result, nm.RangeResult) else None
        hits = Hits(searched, asked, result.distances, result.ids, offsets)
        lines = [
            summary,
            asked.summary if asked else "each row is searched among the others",
            f"{count:,} {'query' if count == 1 else 'queries'} among {len(searched.rows):,} rows "
            f"on {result.stats.device} ({result.stats.variant}), {searched.metric}, in "
            f"{seconds:.3g} s: {count / seconds:,.0f} queries a second",
        ]
        if radius is not None:
            lines.append(f"{hits.keys.size:,} found within {radius:g}")
        if truth:
            lines.append(judge(hits, expected, truth))
        if ending in INT32_ENDINGS and searched.has_text_ids:
            lines.append(f"{output} holds row numbers, since it cannot hold text ids")
        if draft is None and sys.stdout.isatty():
            preview(hits)
        else:
            write_hits(hits, draft)
    typer.echo("\n".join(lines), err=True)


def _index_to_search(
    path: Path, metric: str | None, p: float | None, device: str | None, ids: Path | None
) -> tuple[Searched, str]:
    index, labels = inputs.open_index(path, metric, p, device, ids)
    summary = f"{path}: an index of {len(index):,} x {index.width} {index.dtype}"
    if labels is not None:
        summary += f"; ids from {ids or stored_ids.path_for(path)}"
    return Searched(index, labels, index.metric), summary


def _check_width(searched: Searched, queries: Dataset, summary: str) -> None:
    """The library would refuse it too, but cannot say which columns were taken."""
    if queries.vectors.shape[1:] != (searched.width,):
        raise ValueError(
            f"the queries are not rows as wide as the data's ({summary}) ({queries.summary})"
        )


def _search(
    searched: Searched,
    queries: Values | None,
    k: int | None,
    radius: float | None,
    recall: float | None,
    device: str | None,
    progress: Callback,
) -> nm.SearchResult | nm.RangeResult:
    rows, metric, p = searched.rows, searched.metric, searched.p
    if radius is not None or k is None:
        if isinstance(rows, np.ndarray):
            rows = nm.ExactIndex(rows, metric=metric, p=p, copy=False, device=device)
        return rows.within(queries, radius, limit=k, progress=progress)
    if isinstance(rows, nm.GraphIndex):
        return rows.search(queries, k, recall=recall, progress=progress)
    if isinstance(rows, nm.ExactIndex):
        return rows.search(queries, k, progress=progress)
    return nm.knn(rows, queries, k, metric=metric, p=p, device=device, progress=progress)
