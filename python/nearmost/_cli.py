"""The command line."""

import errno
import json
import os
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import nearmost as nm
from nearmost import _bench
from nearmost._plots import PLOT_FORMATS, draw_clusters, draw_speed_ups, new_figure
from nearmost._progress import progress_bar
from nearmost._readers import is_index, read_vectors
from nearmost._writers import FIT_WRITERS, HIT_WRITERS, replacing, write_hits_csv, write_labels_csv

_METRICS = "euclidean, cosine, dot, manhattan, hamming and others."
_PREVIEW_QUERIES = 5
_PREVIEW_HITS = 5
_PREVIEW_CLUSTERS = 10
# Typer does not export the base class of its usage errors.
_UsageError: Any = typer.BadParameter.__base__

_Device = Annotated[
    str | None, typer.Option(help="cpu, gpu, or a name from `devices`. By default auto.")
]

app = typer.Typer(
    help="Nearest-neighbour search and k-means on GPUs and CPUs.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command(epilog="Example: nearmost search data.npy queries.npy --metric cosine -o hits.csv")
def search(
    data: Annotated[
        Path, typer.Argument(help="The rows, or an index of nearmost, hnswlib or FAISS.")
    ],
    queries: Annotated[Path, typer.Argument(help="Like the rows: .npy or IDX, plain or gzipped.")],
    k: Annotated[int, typer.Option("-k", min=1, help="Neighbours for each query.")] = 10,
    metric: Annotated[
        str | None, typer.Option(help=f"{_METRICS} By default the index's, or euclidean.")
    ] = None,
    p: Annotated[float | None, typer.Option("-p", help="The power of minkowski.")] = None,
    recall: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The share of neighbours for a graph to find: 0.95."),
    ] = None,
    device: _Device = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv or .npz file. A pipe gets CSV without this."),
    ] = None,
) -> None:
    """Find each query's nearest rows."""
    if output is not None:
        _check_output("-o", output, HIT_WRITERS, (data, queries))
    with ExitStack() as stack:
        file = stack.enter_context(replacing(output)) if output else None
        rows = _open_index(data, metric, p, device) if is_index(data) else read_vectors(data)
        asked = read_vectors(queries)
        with progress_bar("Searching", transient=True) as progress:
            start = time.perf_counter()
            if isinstance(rows, nm.GraphIndex):
                result = rows.search(asked, k, recall=recall, progress=progress)
            elif isinstance(rows, nm.ExactIndex):
                result = rows.search(asked, k, progress=progress)
            else:
                metric = metric or "euclidean"
                result = nm.knn(
                    rows, asked, k, metric=metric, p=p, device=device, progress=progress
                )
            seconds = time.perf_counter() - start
        if output and file:
            HIT_WRITERS[output.suffix.lower()](result, file)
        elif sys.stdout.isatty():
            _preview(result)
        else:
            write_hits_csv(result, sys.stdout.buffer)
            sys.stdout.flush()
    count = len(np.atleast_2d(result.ids))
    typer.echo(
        f"{count:,} {'query' if count == 1 else 'queries'} among {len(rows):,} rows on "
        f"{result.stats.device} ({result.stats.variant}) in {seconds:.3g} s: "
        f"{count / seconds:,.0f} queries a second",
        err=True,
    )


class _Kind(StrEnum):
    graph = "graph"
    exact = "exact"


@app.command(epilog="Example: nearmost index data.npy --metric cosine -o data.index")
def index(
    data: Annotated[Path, typer.Argument(help="The rows, or another library's index to convert.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The index file.")],
    kind: Annotated[
        _Kind | None, typer.Option(help="By default a graph, or what the other library's is.")
    ] = None,
    metric: Annotated[str | None, typer.Option(help=f"{_METRICS} By default euclidean.")] = None,
    p: Annotated[float | None, typer.Option("-p", help="The power of minkowski.")] = None,
    ids: Annotated[Path | None, typer.Option(help="A .npy file of an id for each row.")] = None,
    degree: Annotated[int | None, typer.Option(help="A graph's links from each row: 32.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same graph.")] = 0,
    device: _Device = None,
) -> None:
    """Build an index, and save it."""
    _check_output("-o", output, None, (data, ids or data))
    start = time.perf_counter()
    with progress_bar("Indexing", transient=True) as progress:
        if is_index(data):
            built = _open_index(data, metric, p, device)
            if ids or degree is not None or kind not in (None, _kind_of(built)):
                raise ValueError(f"{data} is an index, which keeps its kind, ids and links")
        else:
            rows, labels = read_vectors(data), ids and read_vectors(ids)
            build = (
                nm.ExactIndex
                if kind is _Kind.exact
                else partial(nm.GraphIndex, degree=32 if degree is None else degree, seed=seed)
            )
            built = build(
                rows, labels, metric=metric or "euclidean", p=p, device=device, progress=progress
            )
        built.save(output, progress=progress)
    seconds, size = time.perf_counter() - start, output.stat().st_size
    typer.echo(
        f"{_kind_of(built).value} index of {len(built):,} x {built.width}, {built.metric}, on "
        f"{built.device} in {seconds:.3g} s: {size / 1e6:,.1f} MB",
        err=True,
    )


@app.command(epilog="Example: nearmost cluster data.npy -k 100 -o labels.csv --plot clusters.png")
def cluster(
    data: Annotated[Path, typer.Argument(help="The rows: .npy or IDX, plain or gzipped.")],
    k: Annotated[int, typer.Option("-k", min=1, help="How many clusters.")],
    metric: Annotated[str, typer.Option(help="euclidean, sqeuclidean or cosine.")] = "euclidean",
    init: Annotated[str, typer.Option(help="k-means++ or random.")] = "k-means++",
    n_init: Annotated[int, typer.Option(min=1, help="Starts, of which the best is kept.")] = 1,
    max_iter: Annotated[int, typer.Option(min=0, help="The most iterations of a start.")] = 300,
    tol: Annotated[float, typer.Option(min=0, help="Stop at shifts this small.")] = 1e-4,
    max_samples: Annotated[
        int | None, typer.Option(min=1, help="Train on this many rows, and label them all.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same clusters.")] = 0,
    device: _Device = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv or .npz file. A pipe gets CSV without this."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the clusters, to a .png, .svg or .pdf file.")
    ] = None,
) -> None:
    """Group the rows by k-means."""
    if output is not None:
        _check_output("-o", output, FIT_WRITERS, (data,))
    if plot is not None:
        _check_output("--plot", plot, PLOT_FORMATS, (data,))
    figure = new_figure() if plot else None
    with ExitStack() as pictures:
        picture = pictures.enter_context(replacing(plot)) if plot else None
        with ExitStack() as files:
            file = files.enter_context(replacing(output)) if output else None
            rows = _read_rows(data)
            with progress_bar("Clustering", transient=True) as progress:
                start = time.perf_counter()
                fit = nm.kmeans(
                    rows,
                    k,
                    metric=metric,
                    init=init,
                    max_samples=max_samples,
                    n_init=n_init,
                    max_iter=max_iter,
                    tol=tol,
                    seed=seed,
                    device=device,
                    progress=progress,
                )
                seconds = time.perf_counter() - start
            if output and file:
                FIT_WRITERS[output.suffix.lower()](fit, file)
        if plot and picture and figure:
            draw_clusters(figure, rows, fit, data.name)
            figure.savefig(picture, format=plot.suffix.lower()[1:])
    if output is None and sys.stdout.isatty():
        _preview_clusters(fit)
    elif output is None:
        write_labels_csv(fit, sys.stdout.buffer)
        sys.stdout.flush()
    typer.echo(
        f"{len(rows):,} rows in {k:,} {'cluster' if k == 1 else 'clusters'} on {fit.stats.device} "
        f"({fit.stats.variant}) in {seconds:.3g} s: inertia {fit.inertia:.7g}, "
        f"{'converged' if fit.converged else 'not converged'} at iteration {fit.iterations}",
        err=True,
    )


@app.command()
def devices(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the devices, and say why any back end has none."""
    found, absent = nm.devices(), nm.absent_backends()
    if as_json:
        typer.echo(json.dumps({"devices": [asdict(d) for d in found], "absent": absent}, indent=2))
        return
    for device in found:
        typer.echo(f"{device.name:8}{device.summary()}")
    for backend, reason in absent.items():
        typer.echo(f"{backend:8}absent: {reason}")


@app.command(epilog="Example: nearmost bench data.npy --plot speed.png")
def bench(
    data: Annotated[
        Path | None, typer.Argument(help="Rows to use in place of built-in ones.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the speed-ups, to a .png, .svg or .pdf file.")
    ] = None,
) -> None:
    """Time every device against the CPU, and check that their answers agree."""
    if plot is not None:
        _check_output("--plot", plot, PLOT_FORMATS, (data,) if data else ())
    figure = new_figure() if plot else None
    rows = _read_rows(data) if data else _bench.built_in_rows()
    if rows.size == 0:
        raise ValueError(f"{data} has shape {rows.shape}; there is nothing to time")
    found = [each for each in nm.devices() if "software" not in each.features]
    tasks = _bench.tasks_for(rows)
    timings: list[_bench.Timing] = []
    with progress_bar("Timing", transient=True) as progress:
        for done, task in enumerate(tasks):
            progress(done, len(tasks))
            timings += _bench.time_task(task, found)
    label = data.name if data else "Built-in data"
    title = f"{label}: {len(rows):,} x {rows.shape[1]} {rows.dtype.name}"
    named = "\n".join(f"{device.name:8}{device.summary()}" for device in found)
    typer.echo(
        "\n\n".join([title, named, _bench.table_of(timings), "\n".join(_bench.advice_for(timings))])
    )
    if plot and figure:
        draw_speed_ups(figure, timings, title)
        with replacing(plot) as picture:
            figure.savefig(picture, format=plot.suffix.lower()[1:])
    if not all(timing.agrees for timing in timings):
        raise ValueError("the devices' answers differ")


def _read_rows(path: Path) -> np.ndarray[Any, Any]:
    rows = read_vectors(path)
    if rows.ndim != 2:
        raise ValueError(f"{path} has shape {rows.shape}; pass [rows, width]")
    return rows


def _open_index(
    path: Path, metric: str | None, p: float | None, device: str | None
) -> nm.ExactIndex | nm.GraphIndex:
    if p is not None:
        raise ValueError(f"{path} is an index, which has its own p; leave out -p")
    return nm.load(path, metric=metric, device=device)


def _kind_of(index: nm.ExactIndex | nm.GraphIndex) -> _Kind:
    return _Kind.graph if isinstance(index, nm.GraphIndex) else _Kind.exact


def _check_output(
    option: str, output: Path, endings: Collection[str] | None, inputs: tuple[Path, ...]
) -> None:
    if endings and output.suffix.lower() not in endings:
        raise typer.BadParameter(f"{output} must end in {' or '.join(endings)}", param_hint=option)
    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file")
    if not output.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(output))
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input; name another file")


def _preview(result: nm.SearchResult) -> None:
    distances, ids = np.atleast_2d(result.distances), np.atleast_2d(result.ids)
    typer.echo("query  nearest first: id (distance)")
    for query in range(min(len(ids), _PREVIEW_QUERIES)):
        hits = zip(ids[query, :_PREVIEW_HITS], distances[query], strict=False)
        typer.echo(f"{query:5}  " + "  ".join(f"{row} ({distance:.5g})" for row, distance in hits))
    if len(ids) > _PREVIEW_QUERIES or ids.shape[1] > _PREVIEW_HITS:
        typer.echo("  ...  Add -o hits.csv to keep them all.")


def _preview_clusters(fit: nm.KMeansFit) -> None:
    typer.echo("label        rows  mean distance")
    totals = np.bincount(fit.labels, fit.distances, len(fit.counts))
    for label in np.argsort(-fit.counts, kind="stable")[:_PREVIEW_CLUSTERS]:
        count = fit.counts[label]
        typer.echo(f"{label:5}{count:12,}  {totals[label] / max(count, 1):.5g}")
    typer.echo("Add -o labels.csv to keep each row's label.")


def main() -> None:
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="nearmost", standalone_mode=False))
    except _UsageError as error:
        typer.echo(f"nearmost: {error.format_message()} (see --help)", err=True)
        sys.exit(2)
    except OSError as error:
        sys.exit(f"nearmost: {error.filename or 'output'}: {error.strerror or error}")
    except MemoryError as error:
        sys.exit(f"nearmost: out of memory: {error}")
    except (ValueError, TypeError, nm.DeviceError) as error:
        sys.exit(f"nearmost: {' '.join(str(error).splitlines())}")
