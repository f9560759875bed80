"""The command line."""

import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import nearmost as nm
from nearmost._progress import progress_bar
from nearmost._readers import read_vectors
from nearmost._writers import WRITERS, replacing, write_csv

_PREVIEW_QUERIES = 5
_PREVIEW_HITS = 5
# Typer does not export the base class of its usage errors.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    help="Exact nearest-neighbour search on GPUs and CPUs.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command(epilog="Example: nearmost search data.npy queries.npy --metric cosine -o hits.csv")
def search(
    data: Annotated[Path, typer.Argument(help="The rows: .npy or IDX, plain or gzipped.")],
    queries: Annotated[Path, typer.Argument(help="The queries, in the same formats.")],
    k: Annotated[int, typer.Option("-k", min=1, help="Neighbours for each query.")] = 10,
    metric: Annotated[
        str, typer.Option(help="euclidean, cosine, dot, manhattan, hamming and others.")
    ] = "euclidean",
    p: Annotated[float | None, typer.Option("-p", help="The power of minkowski.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, gpu or cuda:N.")] = "auto",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv or .npz file. A pipe gets CSV without this."),
    ] = None,
) -> None:
    """Find each query's nearest rows."""
    if output is not None:
        _check_output(output, (data, queries))
    with ExitStack() as stack:
        file = stack.enter_context(replacing(output)) if output else None
        rows, asked = read_vectors(data), read_vectors(queries)
        with progress_bar("Searching", transient=True) as progress:
            start = time.perf_counter()
            result = nm.knn(rows, asked, k, metric=metric, p=p, device=device, progress=progress)
            seconds = time.perf_counter() - start
        if output and file:
            WRITERS[output.suffix.lower()](result, file)
        elif sys.stdout.isatty():
            _preview(result)
        else:
            write_csv(result, sys.stdout.buffer)
            sys.stdout.flush()
    count = len(np.atleast_2d(result.ids))
    typer.echo(
        f"{count:,} {'query' if count == 1 else 'queries'} among {len(rows):,} rows on "
        f"{result.stats.device} ({result.stats.variant}) in {seconds:.3g} s: "
        f"{count / seconds:,.0f} queries a second",
        err=True,
    )


@app.command()
def devices(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the devices, and say why any back end has none."""
    found, absent = nm.devices(), nm.absent_backends()
    if as_json:
        typer.echo(
            json.dumps({"devices": [d._asdict() for d in found], "absent": absent}, indent=2)
        )
        return
    for device in found:
        typer.echo(
            f"{device.name:8}{device.model or 'unnamed processor'}: "
            f"{device.compute_units} compute units, "
            f"{device.free_memory / 2**30:.1f} of {device.total_memory / 2**30:.1f} GiB free, "
            f"{device.variants[0]} kernels"
        )
    for backend, reason in absent.items():
        typer.echo(f"{backend:8}absent: {reason}")


def _check_output(output: Path, inputs: tuple[Path, ...]) -> None:
    if output.suffix.lower() not in WRITERS:
        raise typer.BadParameter(f"{output} must end in {' or '.join(WRITERS)}", param_hint="-o")
    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file")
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
