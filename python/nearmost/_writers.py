"""Writes search results to files."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nearmost._search import SearchResult

_LINES_AT_A_TIME = 65536


def write_csv(result: SearchResult, file: BinaryIO) -> None:
    """One line a hit. Distances have the fewest digits that read back to the same value."""
    k = result.ids.shape[-1]
    distances, ids = result.distances.ravel(), result.ids.ravel()
    file.write(b"query,rank,id,distance\n")
    for start in range(0, ids.size, _LINES_AT_A_TIME):
        piece = slice(start, start + _LINES_AT_A_TIME)
        hits = enumerate(zip(ids[piece].tolist(), distances[piece], strict=True), start)
        lines = (f"{i // k},{i % k + 1},{row},{distance!s}\n" for i, (row, distance) in hits)
        file.write("".join(lines).encode())


def write_npz(result: SearchResult, file: BinaryIO) -> None:
    np.savez(file, ids=result.ids, distances=result.distances)


WRITERS: dict[str, Callable[[SearchResult, BinaryIO], None]] = {
    ".csv": write_csv,
    ".npz": write_npz,
}


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    target = path.resolve()
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as stream:
            yield stream
        return
    try:
        folder = tempfile.TemporaryDirectory(prefix=".nearmost-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    with folder:
        draft = Path(folder.name) / target.name
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
