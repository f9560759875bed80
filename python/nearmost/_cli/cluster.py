"""The command `cluster`."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import nearmost as nm
from nearmost._cli import inputs, options
from nearmost._cli.outputs import check_output, replacing
from nearmost._cli.plots import PLOT_ENDINGS, draw_clusters
from nearmost._cli.writers import TABLE_ENDINGS, write_npz, write_table
from nearmost._progress import progress_bar
from nearmost._readers.dataset import Values

_PREVIEW_CLUSTERS = 10


def cluster(
    data: Annotated[Path, typer.Argument(help=f"The rows: {options.FORMATS}")],
    k: Annotated[int, typer.Option("-k", min=1, help="How many clusters.")],
    metric: Annotated[
        str | None,
        typer.Option(help="euclidean, sqeuclidean or cosine. By default the file's, or euclidean."),
    ] = None,
    init: Annotated[str, typer.Option(help="k-means++ or random.")] = "k-means++",
    n_init: Annotated[int, typer.Option(min=1, help="Starts, of which the best is kept.")] = 1,
    max_iter: Annotated[int, typer.Option(min=0, help="The most iterations of a start.")] = 300,
    tol: Annotated[float, typer.Option(min=0, help="Stop at shifts this small.")] = 1e-4,
    max_samples: Annotated[
        int | None, typer.Option(min=1, help="Train on this many rows, and label them all.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same clusters.")] = 0,
    device: options.Device = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .csv, .parquet or .npz file. A pipe gets CSV without this."
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the clusters, to a .png, .svg or .pdf file.")
    ] = None,
    columns: options.Columns = None,
    id_column: options.IdColumn = None,
    header: options.Header = None,
    ids: options.Ids = None,
) -> None:
    """Group the rows by k-means."""
    check_output("-o", output, (*TABLE_ENDINGS, ".npz"), (data, ids))
    check_output("--plot", plot, PLOT_ENDINGS, (data, ids))
    with ExitStack() as pictures:
        picture = pictures.enter_context(replacing(plot)) if plot else None
        # The labels are kept even if the picture then fails.
        with ExitStack() as files:
            draft = files.enter_context(replacing(output)) if output else None
            rows = inputs.read_only_rows(data, options.choice_of(columns, id_column, header), ids)
            with progress_bar("Clustering", transient=True) as progress:
                start = time.perf_counter()
                fit = nm.kmeans(
                    rows.vectors,
                    k,
                    metric=inputs.formula_for(metric, None, rows)[0],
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
            if draft:
                _write_fit(fit, rows.ids, draft)
        if picture:
            draw_clusters(rows, fit, data.name, picture)
    if output is None and sys.stdout.isatty():
        _preview(fit)
    elif output is None:
        _write_fit(fit, rows.ids, None)
    typer.echo(
        f"{rows.summary}\n"
        f"{len(rows.vectors):,} rows in {k:,} {'cluster' if k == 1 else 'clusters'} "
        f"on {fit.stats.device} ({fit.stats.variant}), {fit.metric}, in {seconds:.3g} s: "
        f"inertia {fit.inertia:.7g}, {'converged' if fit.converged else 'not converged'} "
        f"at iteration {fit.iterations}",
        err=True,
    )


def _write_fit(fit: nm.KMeansFit, ids: Values | None, file: Path | None) -> None:
    if file and file.suffix.lower() == ".npz":
        fields = ("centers", "labels", "distances", "counts")
        write_npz({name: getattr(fit, name) for name in fields} | {"ids": ids}, file)
    else:
        table = {"row": np.arange(len(fit.labels)), "label": fit.labels, "distance": fit.distances}
        write_table(table if ids is None else table | {"id": ids}, file)


def _preview(fit: nm.KMeansFit) -> None:
    typer.echo("label        rows  mean distance")
    totals = np.bincount(fit.labels, fit.distances, len(fit.counts))
    for label in np.argsort(-fit.counts, kind="stable")[:_PREVIEW_CLUSTERS]:
        count = fit.counts[label]
        typer.echo(f"{label:5}{count:12,}  {totals[label] / max(count, 1):.5g}")
    typer.echo("Add -o labels.csv to keep each row's label.")
