"""Reads Parquet through DuckDB, keeping the columns' own types."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from nearmost._core import FormatError
from nearmost._extras import database
from nearmost._readers.cells import LARGEST_EXACT_INTEGER
from nearmost._readers.dataset import Choice, ChoiceError, Dataset, Values, ids_of
from nearmost._readers.tables import Column, Kind, Table, read_table

_INTEGERS = {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}
_NUMBERS = _INTEGERS | {"float", "double", "decimal"}


def read_parquet(file: Path, choice: Choice) -> Dataset:
    with tempfile.TemporaryDirectory(prefix="nearmost-") as folder:
        # DuckDB finds patterns, addresses and partitions in a path. This one has none.
        link = Path(folder) / "file.parquet"
        link.symlink_to(file.resolve())
        with database(lambda text: FormatError(text.replace(str(link), file.name))) as duck:
            return read_table(_ParquetTable(duck.read_parquet(str(link))), choice)


class _ParquetTable(Table):
    def __init__(self, relation: Any) -> None:
        self._relation = relation
        self._types = relation.types
        kinds = map(_kind_of, self._types)
        self.columns = [Column(*pair) for pair in zip(relation.columns, kinds, strict=True)]

    def place(self, row: int) -> str:
        return f"row {row} (counting from 0)"

    def load(self, vector: list[int], keys: list[int]) -> tuple[Values, list[Values]]:
        for column in vector:
            if self.columns[column].kind == "text" and self._types[column].id != "boolean":
                raise ChoiceError(f"column {self.label(column)} holds {self._types[column]}")
        scalars = [column for column in vector if self.columns[column].kind != "list"]
        fetched = dict(zip(scalars, self._fetch([f"#{i + 1}" for i in scalars]), strict=True))
        parts = [
            self._checked(i, fetched[i][:, None] if i in fetched else self._lists(i))
            for i in vector
        ]
        vectors = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return vectors, [self._ids(column) for column in keys]

    def _fetch(self, expressions: list[str]) -> list[Values]:
        named = ", ".join(f"{each} AS c{place}" for place, each in enumerate(expressions))
        return list(self._relation.project(named).fetchnumpy().values()) if named else []

    def _lists(self, column: int) -> Values:
        (lengths,) = self._fetch([f"coalesce(len(#{column + 1}), 0)"])
        self._refuse(column, lengths == 0, "is empty; fill it in or remove the row")
        width = int(lengths[0]) if len(lengths) else 0
        if (odd := lengths != width).any():
            self._refuse(column, odd, f"has {lengths[odd][0]} values, and row 0 has {width}")
        return self._fetch([f"unnest(#{column + 1})"])[0].reshape(len(lengths), width)

    def _checked(self, column: int, values: Values) -> Values:
        if np.ma.is_masked(values):
            gaps = np.ma.getmaskarray(values).any(axis=1)
            self._refuse(column, gaps, "has a null; fill it in or remove the row")
        values = np.asarray(values)
        if values.dtype.kind == "f":
            is_bad, cause = (
                ~np.isfinite(values),
                "has NaN or infinity; replace it or remove the row",
            )
            self._refuse(column, is_bad.any(axis=1), cause)
        elif values.dtype.itemsize == 8:
            is_bad = np.abs(values) > LARGEST_EXACT_INTEGER
            cause = "has a whole number beyond 2^53, which would be rounded"
            self._refuse(column, is_bad.any(axis=1), cause)
        return values

    def _ids(self, column: int) -> Values:
        if self._types[column].id in _INTEGERS:
            (numbers,) = self._fetch([f"#{column + 1}"])
            if not np.ma.is_masked(numbers):
                return ids_of(np.asarray(numbers))
        return np.asarray(self._fetch([f"coalesce(#{column + 1}::VARCHAR, '')"])[0], object)

    def _refuse(self, column: int, is_bad: Any, cause: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            raise FormatError(f"{self.place(row)}, column {self.label(column)}, {cause}")


def _kind_of(dtype: Any) -> Kind:
    if dtype.id in ("list", "array"):
        return "list" if dtype.children[0][1].id in _NUMBERS else "text"
    return "number" if dtype.id in _NUMBERS else "text"
