"""The command line: its commands, and how it ends."""

import signal
import sys
from collections.abc import Callable
from typing import Any

import typer

from nearmost._cli.cluster import cluster
from nearmost._cli.index import index
from nearmost._cli.machine import bench, devices
from nearmost._cli.search import search
from nearmost._core import DeviceError

# Typer does not export the base class of its usage errors.
_UsageError: Any = typer.BadParameter.__base__

_EXAMPLES: dict[Callable[..., None], list[str]] = {
    search: [
        "search data.npy queries.npy -k 5 --metric cosine -o hits.csv",
        "search embeddings.npy --metric cosine --radius 0.05 -o duplicates.csv",
        "search items.csv asked.csv --id-column sku --columns x,y,z",
        "search sift.hdf5 sift.hdf5 --truth sift.hdf5",
        "search base.fvecs query.fvecs -k 100 -o truth.ivecs",
        "search arrays.npz:documents arrays.npz:questions",
    ],
    index: [
        "index data.parquet --metric cosine -o data.index",
        "index data.npy --ids names.txt --kind exact -o data.index",
    ],
    cluster: [
        "cluster data.npy -k 100 -o labels.csv --plot clusters.png",
        "cluster shops.csv -k 8 --columns latitude,longitude",
    ],
    devices: ["devices --json"],
    bench: ["bench data.npy --plot speed.png"],
}


def _epilog(examples: list[str]) -> str:
    """The backspace keeps the lines from being filled into a paragraph."""
    return "\n  nearmost ".join(["\b\nExamples:", *examples])


app = typer.Typer(
    help="Nearest-neighbour search and k-means on GPUs and CPUs.",
    epilog=_epilog([examples[0] for examples in _EXAMPLES.values()]),
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command, examples in _EXAMPLES.items():
    app.command(epilog=_epilog(examples))(command)


def main() -> None:
    # Unwinding, as Ctrl-C does, removes an output's draft.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Returns the exit status."""
    status = 1
    try:
        return app(arguments or ["--help"], prog_name="nearmost", standalone_mode=False) or 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except _UsageError as error:
        problem, status = f"{error.format_message()} (see --help)", 2
    except OSError as error:
        problem = f"{error.filename or 'output'}: {error.strerror or error}"
    except MemoryError as error:
        problem = f"out of memory: {error}"
    except (ValueError, TypeError, ImportError, DeviceError) as error:
        problem = str(error)
    typer.echo(f"nearmost: {' '.join(problem.splitlines())}", err=True)
    return status
