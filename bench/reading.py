"""Times the command line's start, and reading each binary format against copying its file.

"open" is `nm.read` alone. "every value" also goes over the whole array, since a mapped file costs
nothing until it is touched. Each figure is the least of its repeats, with the file in the cache.
"""

import argparse
import shutil
import struct
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import nearmost as nm
import numpy as np
from safetensors.numpy import save_file

Rows = np.ndarray[Any, Any]

STARTS = ("--help", "search small.npy small.npy --device cpu", "search small.npy small.npy")


def least_seconds(run: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(run, number=1, repeat=repeats))


def write_vecs(path: Path, rows: Rows) -> None:
    lengths = np.full((len(rows), 1), rows.shape[1], "<i4")
    np.hstack([lengths.view("u1"), rows.view("u1")]).tofile(path)


def write_after(header: bytes, path: Path, rows: Rows) -> None:
    with path.open("wb") as file:
        file.writelines([header, rows.data])


def write_hdf5(path: Path, rows: Rows) -> None:
    with h5py.File(path, "w") as file:
        file["train"] = rows


def files_of(rows: Rows, folder: Path) -> Iterator[Path]:
    """One at a time, each removed once it has been timed."""
    write_bin = partial(write_after, struct.pack("<2I", *rows.shape))
    formats: dict[str, tuple[str, Callable[[Path, Rows], None]]] = {
        "npy": ("f4", np.save),
        "npz": ("f4", np.savez),
        "fvecs": ("f4", write_vecs),
        "ivecs": ("i4", write_vecs),
        "bvecs": ("u1", write_vecs),
        "fbin": ("f4", write_bin),
        "ibin": ("i4", write_bin),
        "u8bin": ("u1", write_bin),
        "i8bin": ("i1", write_bin),
        "hdf5": ("f4", write_hdf5),
        "safetensors": ("f4", lambda path, values: save_file({"rows": values}, path)),
        "idx": ("u1", partial(write_after, struct.pack(">4B2I", 0, 0, 8, 2, *rows.shape))),
    }
    for ending, (dtype, write) in formats.items():
        write(path := folder / f"rows.{ending}", rows.astype(dtype))
        if not np.array_equal(nm.read(path), rows):
            sys.exit(f"{path.name} was not read as it was written")
        yield path
        path.unlink()


def touch_all(path: Path) -> None:
    nm.read(path).max()


def copy(path: Path) -> None:
    Path(shutil.copyfile(path, path.with_name("copy"))).unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    rows = np.random.default_rng(0).integers(0, 128, (options.rows, options.width), np.uint8)

    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "small.npy", rows[:10])
        for line in STARTS:
            command = [sys.executable, "-m", "nearmost", *line.split()]
            start = partial(subprocess.run, command, cwd=folder, capture_output=True, check=True)
            print(f"{least_seconds(start, options.repeats):6.3f} s  nearmost {line}")

        print(f"\n{'format':12}{'MB':>7}{'open':>12}{'every value':>14}{'copy':>12}{'ratio':>8}")
        for path in files_of(rows, Path(folder)):
            opening, touching, copying = (
                1e3 * least_seconds(partial(each, path), options.repeats)
                for each in (nm.read, touch_all, copy)
            )
            print(
                f"{path.suffix:12}{path.stat().st_size / 1e6:7.0f}{opening:9.2f} ms"
                f"{touching:11.1f} ms{copying:9.1f} ms{touching / copying:8.2f}"
            )


if __name__ == "__main__":
    main()
