"""Decides which columns of a table are the vector and which are its ids, and says so."""

import fnmatch
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from nearmost._core import FormatError
from nearmost._readers.dataset import NO_IDS, Choice, ChoiceError, Dataset, Values, listed, quoted

Kind = Literal["number", "list", "text", "empty"]

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(ids?|uuid)|id[\W_].*)|.*[a-z](Id|ID)")
# What pandas and others call a row's number, once it is saved.
_INDEX_NAME = re.compile(r"(?i)index|idx|#|unnamed: 0(\.\d+)*|__index_level_\d+__")
_KEY_NAME = re.compile(r"(?i)name|key|word|token|file(_?name)?|path|url")
_LABEL_NAME = re.compile(r"(?i)labels?|class|target|cluster|category")
# With fewer rows than these, a column is too likely to look like ids by chance.
_ROWS_TO_DOUBT = 10
_ROWS_TO_DOUBT_UNNAMED = 3


class Column(NamedTuple):
    name: str
    """Empty if the file gives it none."""
    kind: Kind


class Table(ABC):
    """Its columns are known before its rows are read."""

    columns: list[Column]
    notes: Sequence[str] = ()
    """What else the summary must say of how the file was read."""

    @abstractmethod
    def load(self, vector: list[int], keys: list[int]) -> tuple[Values, list[Values]]:
        """The columns `vector`, side by side, and each of `keys` as ids, with "" for a gap."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where in the file a row that was loaded is."""

    def label(self, column: int) -> str:
        name = self.columns[column].name
        return quoted(name) if name else str(column + 1)

    def labels(self, columns: Iterable[int]) -> list[str]:
        """A long run of neighbours is given by its ends."""
        labels = []
        for _, pairs in groupby(enumerate(columns), lambda pair: pair[1] - pair[0]):
            run = [self.label(column) for _, column in pairs]
            labels += run if len(run) < 7 else [f"{run[0]} to {run[-1]}"]
        return labels


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or _INDEX_NAME.fullmatch(name))


def read_table(table: Table, choice: Choice) -> Dataset:
    choice.refuse_array()
    chosen_id = None if choice.id_column == NO_IDS else _chosen(table, choice, "id_column")
    chosen = _chosen(table, choice, "columns")
    vector = chosen or _default_vector(table, choice, chosen_id or [])
    keys = chosen_id or ([] if choice.id_column == NO_IDS else _default_keys(table, vector))
    if chosen_id and chosen_id[0] in vector:
        raise ChoiceError(f"column {table.label(chosen_id[0])} is both the ids and in the vector")

    vectors, candidates = table.load(vector, keys)
    if not len(vectors):
        raise FormatError("it has a header and no rows")
    key, ids = _first_usable(table, choice, keys, candidates, is_chosen=bool(chosen_id))
    if not (chosen or chosen_id or (key is not None and _is_named(table, key, _ID_NAME))):
        _refuse_unnamed_ids(table, choice, vector, vectors)

    used = {*vector, key}
    left_out = [
        column
        for column, (name, kind) in enumerate(table.columns)
        if column not in used and (name or kind != "empty")
    ]
    parts = [
        f"from column{'s' * (len(vector) > 1)} {', '.join(table.labels(vector))}",
        "ids are row numbers" if key is None else f"ids from column {table.label(key)}",
        *([f"left out {', '.join(table.labels(left_out))}"] if left_out else []),
        *table.notes,
    ]
    names = tuple(table.columns[column].name or str(column + 1) for column in vector)
    return Dataset(vectors, ids, names, summary="; ".join(parts))


def _chosen(table: Table, choice: Choice, option: str) -> list[int] | None:
    asked = getattr(choice, option)
    if asked is None:
        return None
    try:
        if option == "id_column":
            return [_find(table, asked)]
        if isinstance(asked, str):
            is_name = any(asked == column.name for column in table.columns)
            asked = [asked] if is_name else [part.strip() for part in asked.split(",")]
        columns = [column for part in asked for column in _expand(table, part)]
    except ChoiceError:
        if option in choice.borrowed:
            return None
        raise
    if not columns or len(set(columns)) < len(columns):
        raise ChoiceError(f"{choice.spell(option)} must name some columns, each once")
    return columns


def _expand(table: Table, part: str | int) -> list[int]:
    names = [column.name for column in table.columns]
    if isinstance(part, str) and part not in names:
        if ends := re.fullmatch(r"(\d+)-(\d*)", part) or re.fullmatch(r"(.*?)\.\.(.*)", part):
            filled = max(i for i, column in enumerate(table.columns) if column != ("", "empty"))
            first = _find(table, ends[1]) if ends[1] else 0
            last = _find(table, ends[2]) if ends[2] else filled
            if last < first:
                raise ChoiceError(f"the columns {quoted(part)} run backwards")
            return list(range(first, last + 1))
        if matches := [i for i, name in enumerate(names) if fnmatch.fnmatchcase(name, part)]:
            return matches
    return [_find(table, part)]


def _find(table: Table, asked: str | int) -> int:
    """A string is a name, or else a place from 1. An integer is an index, as in Python."""
    count = len(table.columns)
    if isinstance(asked, str):
        named = [i for i, column in enumerate(table.columns) if column.name == asked]
        if len(named) > 1:
            raise ChoiceError(f"{len(named)} columns are called {quoted(asked)}; give a number")
        if named:
            return named[0]
        if asked.isdecimal() and 1 <= int(asked) <= count:
            return int(asked) - 1
    elif -count <= operator.index(asked) < count:
        return int(asked) % count
    raise ChoiceError(f"it has no column {asked!r}; it has {listed(table.labels(range(count)))}")


def _default_vector(table: Table, choice: Choice, taken: list[int]) -> list[int]:
    free = [i for i in range(len(table.columns)) if i not in taken]
    lists = [i for i in free if table.columns[i].kind == "list"]
    if len(lists) > 1:
        raise ChoiceError(
            f"columns {listed(list(map(table.label, lists)))} all hold lists; "
            f"choose with {choice.spell('columns')}"
        )
    numbers = [
        i
        for i in free
        if table.columns[i].kind == "number"
        and not (_is_index(table, i) or _is_named(table, i, _ID_NAME, _LABEL_NAME))
    ]
    if not (lists or numbers):
        raise ChoiceError(
            f"it has no column of numbers or of lists of them, but for ids and labels; it has "
            f"{listed(table.labels(range(len(table.columns))))}"
        )
    if lists:
        return lists
    has_names = any(column.name for column in table.columns)
    for i in set(range(numbers[0], numbers[-1])).difference(numbers, taken):
        name, kind = table.columns[i]
        if (name and kind == "empty") or not has_names:
            raise ChoiceError(
                f"column {table.label(i)} has no numbers, and lies between columns that have; "
                f"fill it in, or choose the vector's with {choice.spell('columns')}"
            )
    return numbers


def _default_keys(table: Table, vector: list[int]) -> list[int]:
    """The columns that may be the ids, the likeliest first."""
    ranks = {}
    for i, (name, kind) in enumerate(table.columns):
        if kind in ("number", "text") and i not in vector:
            signs = [
                _is_plain_id(name),
                _is_named(table, i, _ID_NAME),
                kind == "text" and (i == 0 or _is_named(table, i, _KEY_NAME)),
                _is_index(table, i),
            ]
            if any(signs):
                ranks[i] = signs.index(True)
    return sorted(ranks, key=ranks.__getitem__)


def _first_usable(
    table: Table, choice: Choice, keys: list[int], candidates: list[Values], is_chosen: bool
) -> tuple[int | None, Values | None]:
    """A guess must tell the rows apart. What is plainly the ids need only be there."""
    for key, ids in zip(keys, candidates, strict=True):
        gaps = np.flatnonzero(ids == "").tolist() if ids.dtype == object else []
        if is_chosen or _is_plain_id(table.columns[key].name):
            if gaps:
                raise ChoiceError(
                    f"{table.place(gaps[0])} has no id in column {table.label(key)}; fill it "
                    f"in, or number the rows with {choice.spell('id_column', NO_IDS)}"
                )
            return key, ids
        if not gaps and len(set(ids.tolist())) == len(ids):
            return key, ids
    return None, None


def _refuse_unnamed_ids(table: Table, choice: Choice, vector: list[int], vectors: Values) -> None:
    """Whole numbers at either end, all different and unlike their neighbours, may well be ids."""
    if len(vector) < 2:
        return
    for end, others in ((0, vectors[:, 1:]), (-1, vectors[:, :-1])):
        values = vectors[:, end]
        if (values % 1).any() or len(np.unique(values)) < len(values):
            continue
        if (others % 1).any(axis=0).all():
            is_named = bool(table.columns[vector[end]].name)
            is_doubtful = len(values) >= (_ROWS_TO_DOUBT if is_named else _ROWS_TO_DOUBT_UNNAMED)
        else:
            rises, others_rise = ((x[1:] > x[:-1]).all(axis=0) for x in (values, others))
            is_doubtful = len(values) >= _ROWS_TO_DOUBT and bool(rises and not others_rise.any())
        if is_doubtful:
            first, last, name = (
                table.columns[vector[i]].name or str(vector[i] + 1) for i in (0, -1, end)
            )
            raise ChoiceError(
                f"column {table.label(vector[end])} has a different whole number in every row, as "
                f"ids do; pass {choice.spell('id_column', name)} if they are, or "
                f"{choice.spell('columns', f'{first}..{last}')} if they are part of the vector"
            )


def _is_plain_id(name: str) -> bool:
    return name.lower() in ("id", "_id", "ids")


def _is_index(table: Table, column: int) -> bool:
    """pandas leaves the first cell of its header empty."""
    is_blank = column == 0 and not table.columns[0].name and any(c.name for c in table.columns)
    return is_blank or _is_named(table, column, _INDEX_NAME)


def _is_named(table: Table, column: int, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(table.columns[column].name) for pattern in patterns)
