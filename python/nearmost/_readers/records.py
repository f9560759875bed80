"""Turns the records of a text table into vectors, naming the line of whatever is wrong."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearmost._core import FormatError
from nearmost._readers.cells import LARGEST_EXACT_INTEGER, items_of, kind_of, number_of
from nearmost._readers.dataset import Choice, Values, ids_of, quoted
from nearmost._readers.tables import Column, Table

# The first so many rows decide what each column holds. Every row is then held to that.
SAMPLE_ROWS = 100
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_TOTAL = re.compile(r"(?i)\s*((grand )?totals?|sum):?\s*")
# A spreadsheet rounds what it saves, so that a total is not quite the sum.
_TOTAL_ROUNDING = 1e-2


class Record(NamedTuple):
    line: int
    cells: list[Any]


@contextmanager
def lines_of(file: Path) -> Iterator[Iterator[str]]:
    with file.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as stream:
        yield (_checked(number, line) for number, line in enumerate(stream, 1))


def _checked(number: int, line: str) -> str:
    if "\0" in line or (not line.isascii() and _NOT_UTF8.search(line)):
        raise FormatError(
            f"line {number} is not UTF-8 text, or has a null byte, as in UTF-16 or Windows-1252; "
            'save the file as UTF-8 ("CSV UTF-8" in Excel)'
        )
    return line


class TextTable(Table):
    """Every number is read as float64, which holds what a text file can be expected to."""

    def __init__(
        self,
        columns: list[Column],
        records: Iterable[Record],
        choice: Choice,
        notes: Sequence[str] = (),
        *,
        has_decimal_comma: bool = False,
        is_typed: bool = False,
    ) -> None:
        self.columns, self.notes = columns, notes
        self._records = records
        self._choice = choice
        self._has_decimal_comma = has_decimal_comma
        self._is_typed = is_typed
        self._lines = array("q")

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}"

    def load(self, vector: list[int], keys: list[int]) -> tuple[Values, list[Values]]:
        lists = [column for column in vector if self.columns[column].kind == "list"]
        # Where the vector is all the numbers, a column whose numbers start late would be missed.
        is_open = not lists and self._choice.columns is None
        empty = [i for i, column in enumerate(self.columns) if column.kind == "empty"]
        watched = empty if is_open else []
        values, lengths = array("d"), dict[int, int]()
        ids: list[list[Any]] = [[] for _ in keys]
        for line, cells in self._records:
            self._lines.append(line)
            for column in lists:
                cells[column] = items_of(cells[column])
            values.fromlist(self._numbers(cells, vector, lists))
            for column in lists:
                if lengths.setdefault(column, length := len(cells[column])) != length:
                    cause = f"has {length} values, and {self.place(0)} has {lengths[column]}"
                    raise self._error(column, cause)
            for column in watched:
                if kind_of(cells[column]) in ("number", "list"):
                    raise self._error(
                        column,
                        f"has {quoted(cells[column])}, but is empty in {self.place(0)}; fill it "
                        f"in, or leave it out with {self._choice.spell('columns')}",
                    )
            for column, found in zip(keys, ids, strict=True):
                cell = "" if cells[column] is None else cells[column]
                found.append(cell if self._is_typed else cell.strip())
        width = len(vector) - len(lists) + sum(lengths.values())
        vectors = np.frombuffer(values, np.float64).reshape(len(self._lines), width)
        if self._lines and _is_total(cells, vectors):
            self.notes = [*self.notes, f"{self.place(-1)} is a total"]
            vectors, ids = vectors[:-1], [found[:-1] for found in ids]
        return vectors, [ids_of(found, are_typed=self._is_typed) for found in ids]

    def _numbers(self, cells: list[Any], vector: list[int], lists: list[int]) -> list[float]:
        if not lists or lists == vector[:1] == vector:
            items = cells[lists[0]] if lists else [cells[column] for column in vector]
            if (numbers := self._plain_numbers(items)) is not None:
                return numbers
        numbers = []
        for column in vector:
            is_list = column in lists
            try:
                for item in cells[column] if is_list else [cells[column]]:
                    numbers.append(number_of(item, self._has_decimal_comma and not is_list))
            except ValueError as error:
                raise self._error(column, str(error)) from None
        return numbers

    def _plain_numbers(self, items: list[Any]) -> list[float] | None:
        """The quick way, for a row with nothing doubtful in it."""
        try:
            if self._has_decimal_comma:
                if "." in "".join(items):
                    return None
                items = [item.replace(",", ".") for item in items]
            numbers = list(map(float, items))
        except (ValueError, TypeError, OverflowError):
            return None
        return numbers if math.hypot(*numbers) < LARGEST_EXACT_INTEGER else None

    def _error(self, column: int, cause: str) -> FormatError:
        return FormatError(f"{self.place(-1)}, column {self.label(column)}, {cause}")


def _is_total(last: list[Any], vectors: Values) -> bool:
    """It must both say so and add up, since "total" is also a word that has a vector."""
    if len(vectors) < 3 or not any(isinstance(x, str) and _TOTAL.fullmatch(x) for x in last):
        return False
    error = np.abs(vectors[:-1].sum(axis=0) - vectors[-1])
    return bool((error <= _TOTAL_ROUNDING * np.abs(vectors).max(axis=0)).all())
