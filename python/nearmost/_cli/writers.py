"""Writes tables of results as CSV and Parquet, and arrays as .npz."""

import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nearmost._extras import database
from nearmost._readers.dataset import Values

Columns = Mapping[str, Values]

TABLE_ENDINGS = (".csv", ".parquet")
_LINES_AT_A_TIME = 65536
_FORMULA = re.compile(r"(?!-\d+\Z)\s*[-=+@\t\r\uff0d\uff1d\uff0b\uff20]")
# Where decimals have commas, a spreadsheet starts a new cell at a semicolon.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def inert(text: str) -> str:
    """With the apostrophe that makes a spreadsheet show it, where it would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_table(columns: Columns, file: Path | None) -> None:
    """By its ending, or with no file as CSV to standard output."""
    if file is None:
        _write_csv(columns, sys.stdout.buffer)
        sys.stdout.flush()
    elif file.suffix.lower() == ".parquet":
        _write_parquet(columns, file)
    else:
        with file.open("wb") as stream:
            _write_csv(columns, stream)


def write_npz(arrays: Mapping[str, Values | None], file: Path) -> None:
    """Text is stored as NumPy's own strings, which load with no pickle."""
    stored: dict[str, Any] = {
        name: np.where(np.equal(values, None), "", values).astype(str)  # type: ignore[call-overload]
        if values.dtype == object
        else values
        for name, values in arrays.items()
        if values is not None
    }
    with file.open("wb") as stream:
        np.savez(stream, **stored)


def _write_csv(columns: Columns, stream: BinaryIO) -> None:
    stream.write(f"{','.join(columns)}\n".encode())
    for start in range(0, len(next(iter(columns.values()))), _LINES_AT_A_TIME):
        cells = (_cells(values[start : start + _LINES_AT_A_TIME]) for values in columns.values())
        lines = map(",".join, zip(*cells, strict=True))
        stream.write(("\n".join(lines) + "\n").encode(errors="backslashreplace"))


def _cells(values: Values) -> Iterable[str]:
    if values.dtype == object:
        return map(_text_cell, values)
    # NumPy's floats print with the fewest digits that read back to the same value of their type.
    return map(str, values if values.dtype.kind == "f" else values.tolist())


def _text_cell(text: str | None) -> str:
    cell = inert(text or "")
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _write_parquet(columns: Columns, file: Path) -> None:
    # DuckDB guesses the type of objects from a sample, which could hold nothing but gaps.
    are_text = {name: values.dtype == object for name, values in columns.items()}
    typed = ", ".join(
        f'"{name}"{"::VARCHAR" * is_text} AS "{name}"' for name, is_text in are_text.items()
    )
    with database(OSError) as duck:
        duck.register("result", dict(columns))
        duck.table("result").project(typed).write_parquet(str(file), use_tmp_file=False)
