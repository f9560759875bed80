"""Writes results to files."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from nearmost._cluster import KMeansFit
from nearmost._results import SearchResult

_LINES_AT_A_TIME = 65536


def write_hits_csv(result: SearchResult, file: BinaryIO) -> None:
    """One line a hit. Distances have the fewest digits that read back to the same value."""
    k = result.ids.shape[-1]
    distances, ids = result.distances.ravel(), result.ids.ravel()
    file.write(b"query,rank,id,distance\n")
    for start in range(0, ids.size, _LINES_AT_A_TIME):
        piece = slice(start, start + _LINES_AT_A_TIME)
        hits = enumerate(zip(ids[piece].tolist(), distances[piece], strict=True), start)
        lines = (f"{i // k},{i % k + 1},{row},{distance!s}\n" for i, (row, distance) in hits)
        file.write("".join(lines).encode())


def write_hits_npz(result: SearchResult, file: BinaryIO) -> None:
    np.savez(file, ids=result.ids, distances=result.distances)


def write_labels_csv(fit: KMeansFit, file: BinaryIO) -> None:
    file.write(b"row,label,distance\n")
    for start in range(0, len(fit.labels), _LINES_AT_A_TIME):
        piece = slice(start, start + _LINES_AT_A_TIME)
        rows = enumerate(zip(fit.labels[piece].tolist(), fit.distances[piece], strict=True), start)
        file.write("".join(f"{i},{label},{distance!s}\n" for i, (label, distance) in rows).encode())


def write_fit_npz(fit: KMeansFit, file: BinaryIO) -> None:
    np.savez(
        file, centers=fit.centers, labels=fit.labels, distances=fit.distances, counts=fit.counts
    )


FIT_WRITERS: dict[str, Callable[[KMeansFit, BinaryIO], None]] = {
    ".csv": write_labels_csv,
    ".npz": write_fit_npz,
}
HIT_WRITERS: dict[str, Callable[[SearchResult, BinaryIO], None]] = {
    ".csv": write_hits_csv,
    ".npz": write_hits_npz,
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
