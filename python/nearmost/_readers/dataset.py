"""What a reader is asked for, and what it gives back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Values = np.ndarray[Any, Any]
Role = Literal["data", "queries", "truth", "ids"]

NO_IDS = "none"
TABLE_OPTIONS = ("columns", "id_column", "header")
# With no sign and no leading zero, so that it is written back letter for letter.
_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,18}")
_LARGEST_ID = 2**63 - 1
_NAMES_LISTED = 12
_LETTERS_QUOTED = 40


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `read_dataset` found in a file."""

    vectors: Values = field(repr=False)
    ids: Values | None = field(default=None, repr=False)
    """One for each row, if the file has them: int64, or else `str` objects."""
    columns: tuple[str, ...] = field(default=(), repr=False)
    """Those of a table that made the vector."""
    metric: str | None = None
    """That which the file is meant to be searched by, if it says."""
    p: float | None = None
    summary: str = ""
    """What was used, and what was left out."""


class ChoiceError(ValueError):
    """The file may be sound, but what to take from it is unclear or is not there."""


@dataclass(frozen=True)
class Choice:
    """What to take from a file."""

    role: Role = "data"
    array: str | None = None
    columns: str | Sequence[str | int] | None = None
    id_column: str | int | None = None
    header: bool | None = None
    borrowed: frozenset[str] = frozenset()
    """The fields that were set for another file, and hold for this one only where they fit."""
    prefix: str | None = None
    """Of the command line's options. None for Python's keywords."""

    def spell(self, option: str, value: str | bool | None = None) -> str:
        """An option as the user would write it, for a message."""
        if self.prefix is None:
            return f"{option}={'' if value is None else repr(value)}"
        if isinstance(value, bool):
            value = "yes" if value else "no"
        return f"{self.prefix}{option.replace('_', '-')} {value or ''}".rstrip()

    def refuse_array(self) -> None:
        if self.array is not None:
            raise ChoiceError(f"it has no named arrays; leave out {quoted(self.array)}")

    def unused_by(self, dataset: Dataset | None) -> list[str]:
        """The options that were given in vain, since the file is not a table."""
        if dataset and dataset.columns:
            return []
        options = set(TABLE_OPTIONS) - self.borrowed
        if dataset and (dataset.ids is not None or self.id_column == NO_IDS):
            options.discard("id_column")
        return [option for option in sorted(options) if getattr(self, option) is not None]

    def refuse_unused(self, dataset: Dataset | None, name: object) -> None:
        if unused := self.unused_by(dataset):
            options = " and ".join(map(self.spell, unused))
            raise ValueError(f"{name} is not a table; leave out {options}")


def ids_of(values: Sequence[Any] | Values, *, are_typed: bool = True) -> Values:
    """int64 where that changes none of them, or else text. Typed text stays text."""
    if isinstance(values, np.ndarray):
        is_integer = values.dtype.kind in "iu"
        if is_integer and (
            not values.size or 0 <= values.min() <= int(values.max()) <= _LARGEST_ID
        ):
            return values.astype(np.int64, copy=False)
        values = values.tolist()
    texts = [value.decode() if isinstance(value, bytes) else str(value) for value in values]
    is_text = are_typed and any(isinstance(value, str | bytes) for value in values)
    if not is_text and all(_PLAIN_INTEGER.fullmatch(x) and int(x) <= _LARGEST_ID for x in texts):
        return np.array(list(map(int, texts)), np.int64)
    return np.array(texts, object)


def quoted(value: Any) -> str:
    """A part of a file, short and on one line, for a message."""
    text = str(value)
    return repr(text if len(text) <= _LETTERS_QUOTED else text[:_LETTERS_QUOTED] + "...")


def listed(items: Sequence[str]) -> str:
    more = len(items) - _NAMES_LISTED
    return ", ".join(items[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
