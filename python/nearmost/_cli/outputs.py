"""Sees to it that an output replaces no input, and appears whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from nearmost._cli.inputs import locate
from nearmost._cli.plots import PLOT_ENDINGS
from nearmost._extras import require

_LIBRARIES = {".parquet": "duckdb", ".hdf5": "h5py", ".h5": "h5py"} | dict.fromkeys(
    PLOT_ENDINGS, "matplotlib"
)


def check_output(
    option: str, output: Path | None, endings: Collection[str], inputs: Iterable[Path | None]
) -> None:
    """Finds now what would otherwise show only once the work is done."""
    if output is None:
        return
    if endings and output.suffix.lower() not in endings:
        raise typer.BadParameter(
            f"{output} ends in none of {', '.join(endings)}", param_hint=option
        )
    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file")
    if not output.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(output))
    files = [locate(path)[0] for path in inputs if path]
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise ValueError(f"{output} is also an input; name another file")
    if endings and (library := _LIBRARIES.get(output.suffix.lower())):
        require(library)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` once it is whole."""
    if path.exists() and not path.is_file():  # a pipe or a device
        yield path.absolute()
        return
    target = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(prefix=".nearmost-", dir=target.parent) as folder:
            yield (draft := Path(folder) / f"draft{path.suffix.lower()}")
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.filename and ".nearmost-" not in str(error.filename):  # an input's
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
