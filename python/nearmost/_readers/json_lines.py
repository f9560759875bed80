"""Reads JSON Lines: an object, or a list of numbers, on each line."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nearmost._core import FormatError
from nearmost._readers.cells import kind_of, kind_of_column
from nearmost._readers.dataset import Choice, Dataset, quoted
from nearmost._readers.records import SAMPLE_ROWS, Record, TextTable, lines_of
from nearmost._readers.tables import Column, read_table

_Object = tuple[int, dict[str, Any]]


def read_json_lines(file: Path, choice: Choice) -> Dataset:
    with lines_of(file) as lines:
        objects = _objects(lines)
        sample = list(islice(objects, SAMPLE_ROWS))
        columns = [
            Column(name, kind_of_column([fields.get(name) for _, fields in sample]))
            for name in dict.fromkeys(name for _, fields in sample for name in fields)
        ]
        if not columns:
            raise FormatError("it has no rows")
        is_open = choice.columns is None and all(column.kind != "list" for column in columns)
        records = _records(chain(sample, objects), columns, is_open)
        return read_table(TextTable(columns, records, choice, is_typed=True), choice)


def _objects(lines: Iterable[str]) -> Iterator[_Object]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            raise FormatError(
                f"line {number} is not JSON ({error.msg} at character {error.pos + 1}); "
                "each line must be one whole object"
            ) from None
        if not isinstance(value, dict) and kind_of(value) != "list":
            raise FormatError(f"line {number} is not one object, nor one list of numbers")
        yield number, dict(_fields(value, ""))


def _fields(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Those of an inner object are called outer.inner."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, f"{name}.{key}" if name else key)
    else:
        yield name, value


def _records(objects: Iterable[_Object], columns: list[Column], is_open: bool) -> Iterator[Record]:
    """With `is_open`, every field of numbers belongs to the vector, even one that starts late."""
    for line, fields in objects:
        cells = [fields.pop(column.name, None) for column in columns]
        for name, value in fields.items() if is_open else ():
            if kind_of(value) in ("number", "list"):
                raise FormatError(f"line {line} has {quoted(name)}, which the first lines lack")
        yield Record(line, cells)
