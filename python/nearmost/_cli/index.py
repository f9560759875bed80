"""The command `index`."""

import time
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import nearmost as nm
from nearmost._cli import inputs, options, stored_ids
from nearmost._cli.outputs import check_output, replacing
from nearmost._progress import Callback, progress_bar
from nearmost._readers.dataset import Values
from nearmost._readers.formats import is_index


class Kind(StrEnum):
    graph = "graph"
    exact = "exact"


def index(
    data: Annotated[
        Path, typer.Argument(help=f"Another library's index to convert, or rows: {options.FORMATS}")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The index file.")],
    kind: Annotated[
        Kind | None, typer.Option(help="By default a graph, or what the other library's is.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help=f"{options.METRICS} By default the file's, or euclidean.")
    ] = None,
    p: options.Power = None,
    degree: Annotated[int | None, typer.Option(help="A graph's links from each row: 32.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same graph.")] = 0,
    device: options.Device = None,
    columns: options.Columns = None,
    id_column: options.IdColumn = None,
    header: options.Header = None,
    ids: options.Ids = None,
) -> None:
    """Build an index, and save it. Text ids are saved beside it, as INDEX.ids.json."""
    for file in (output, stored_ids.path_for(output)):
        check_output("-o", file, (), (data, stored_ids.path_for(data), ids))
    stored_ids.check_replaceable(output)
    choice, lines = options.choice_of(columns, id_column, header), []
    start = time.perf_counter()
    with progress_bar("Indexing", transient=True) as progress:
        if is_index(data):
            built, texts = inputs.open_index(data, metric, p, device, None)
            is_reshaped = degree is not None or kind not in (None, _kind_of(built))
            if is_reshaped or ids or choice.unused_by(None):
                raise ValueError(f"{data} is an index, which keeps its kind, ids, rows and links")
        else:
            rows = inputs.read_only_rows(data, choice, ids)
            lines.append(rows.summary)
            is_text = rows.ids is not None and rows.ids.dtype == object
            numbers, texts = (None, rows.ids) if is_text else (rows.ids, None)
            metric, p = inputs.formula_for(metric, p, rows)
            build = (
                nm.ExactIndex
                if kind is Kind.exact
                else partial(nm.GraphIndex, degree=32 if degree is None else degree, seed=seed)
            )
            built = build(
                rows.vectors, numbers, metric=metric, p=p, device=device, progress=progress
            )
        _save(built, texts, output, progress)
    seconds, size = time.perf_counter() - start, output.stat().st_size
    lines.append(
        f"{_kind_of(built).value} index of {len(built):,} x {built.width}, {built.metric}, on "
        f"{built.device} in {seconds:.3g} s: {size / 1e6:,.1f} MB"
    )
    if texts is not None:
        lines.append(f"its text ids are in {stored_ids.path_for(output)}; keep the two together")
    typer.echo("\n".join(lines), err=True)


def _save(built: inputs.Index, texts: Values | None, output: Path, progress: Callback) -> None:
    beside = stored_ids.path_for(output)
    if texts is None:
        built.save(output, progress=progress)
        beside.unlink(missing_ok=True)  # they were those of the index that is now gone
        return
    # The ids land first: if the index then does not, they are seen to be another's.
    with replacing(output) as draft, replacing(beside) as ids_draft:
        built.save(draft, progress=progress)
        stored_ids.write(texts, draft, ids_draft)


def _kind_of(built: inputs.Index) -> Kind:
    return Kind.graph if isinstance(built, nm.GraphIndex) else Kind.exact
