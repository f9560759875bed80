"""Reads CSV, TSV and their like: finds the separator, the header and the decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from nearmost._core import FormatError
from nearmost._readers.cells import BARE_LIST, LIST_START, NUMBER, kind_of, kind_of_column
from nearmost._readers.dataset import Choice, ChoiceError, Dataset
from nearmost._readers.records import SAMPLE_ROWS, Record, TextTable, lines_of
from nearmost._readers.tables import Column, is_id_name, read_table

# The first wins a tie.
_SEPARATORS = ",\t;|"
_LINES_FOR_SEPARATOR = 20
_LONGEST_CELL = 2**31 - 1
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
# Fewer numbers than this could all have three decimals by chance.
_ENOUGH_THOUSANDS = 5


def read_delimited(file: Path, choice: Choice) -> Dataset:
    csv.field_size_limit(_LONGEST_CELL)  # a long list in one cell passes the usual limit
    with lines_of(file) as lines:
        start = list(islice((line for line in lines if line.strip()), _LINES_FOR_SEPARATOR))
    separator = _separator_of(start)

    with lines_of(file) as lines:
        records = _records(lines, separator)
        sample = list(islice(records, SAMPLE_ROWS))
        if not sample:
            raise FormatError("it has no rows")
        width = _commonest_width(sample)
        titles = _titles(sample, width)
        has_header = _has_header(sample[len(titles) :], choice)
        if not has_header and kind_of_column(_cells(sample[len(titles) :], 0)) == "text":
            # A line as wide as the rows may then be one of them, with its id and no numbers.
            titles = [title for title in titles if len(title.cells) != width]
        sample = [record for record in sample if record not in titles]
        notes = [f"line {line} is a title" for line, _ in titles]
        first = sample[0]
        names = [name.strip() for name in sample.pop(0).cells] if has_header else [""] * width
        if has_header and any(kind_of(name) == "number" for name in names):
            notes.append(f"line {first.line} is the header")
        if not sample:
            raise FormatError("it has a header and no rows")

        columns = [Column(name, kind_of_column(_cells(sample, i))) for i, name in enumerate(names)]
        has_decimal_comma = _has_decimal_comma(sample, columns, separator)
        notes += ["decimal commas"] * has_decimal_comma
        model = "the header has" if has_header else "other lines have"
        rows = _of_one_width(chain(sample, records), columns, model)
        table = TextTable(columns, rows, choice, notes, has_decimal_comma=has_decimal_comma)
        return read_table(table, choice)


def _separator_of(lines: list[str]) -> str:
    """That which leaves most digits in numbers: "1,5;2,5" cut at commas has "5;2" in the middle."""
    cuts = {each: list(_records(lines, each, is_strict=False)) for each in _SEPARATORS + " "}
    digits = {each: sum(map(_digits_in_numbers, records)) for each, records in cuts.items()}
    best = max(_SEPARATORS, key=digits.__getitem__)
    # Spaces also stand within cells, so they separate only where nothing else does.
    is_uncut = _commonest_width(cuts[best]) < 2
    return " " if is_uncut and digits[" "] > digits[best] else best


def _digits_in_numbers(record: Record) -> int:
    return sum(
        sum(map(str.isdigit, cell))
        for cell in map(str.strip, record.cells)
        if NUMBER.fullmatch(cell)
        or (LIST_START.match(cell) and _is_closed(cell))
        or (len(record.cells) > 1 and BARE_LIST.fullmatch(cell))
    )


def _commonest_width(records: list[Record]) -> int:
    """The later of two that tie, since titles come first."""
    widths = Counter(len(cells) for _, cells in reversed(records))
    return max(widths, key=widths.__getitem__, default=0)


def _is_closed(cell: str) -> bool:
    """NumPy breaks a long list into lines, of which the last may be beyond those looked at."""
    return cell[-1] in "]})" or "\n" in cell


def _records(lines: Iterable[str], separator: str, is_strict: bool = True) -> Iterator[Record]:
    """Those that are not blank."""
    if separator == " ":  # as in word vectors, where a quotation mark is a word
        cut = (re.split(" +", line.strip()) for line in lines)
        yield from (Record(line, cells) for line, cells in enumerate(cut, 1) if any(cells))
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=is_strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise FormatError(f"line {line} has a stray or unclosed quotation mark ({error})") from None


def _cells(records: list[Record], column: int) -> list[str]:
    return [cells[column].strip() for _, cells in records if column < len(cells)]


def _titles(sample: list[Record], width: int) -> list[Record]:
    """The lines above the table: words alone in the first cell, or comments."""
    for count, (_, cells) in enumerate(sample):
        is_alone = width > 1 and kind_of(cells[0]) == "text" and not "".join(cells[1:]).strip()
        is_comment = cells[0].startswith("#") and len(cells) != width
        if not (is_alone or is_comment):
            return sample[:count]
    return []


def _has_header(sample: list[Record], choice: Choice) -> bool:
    if choice.header is not None and "header" not in choice.borrowed:
        return choice.header
    first, rest = [cell.strip() for cell in sample[0].cells], sample[1:]
    words = [i for i, cell in enumerate(first) if kind_of(cell) == "text"]
    numeric = [i for i, cell in enumerate(first) if kind_of(cell) in ("number", "list")]
    if not rest:
        return not numeric
    over_numbers = [i for i in words if kind_of_column(_cells(rest, i)) != "text"]
    if len(over_numbers) > len(numeric) or (not numeric and words):
        return True
    if any(_heads_ids(first[i]) and not any(map(_heads_ids, _cells(rest, i))) for i in words):
        return True

    # What is left is a header only if it counts up, as that of pandas does for unnamed columns.
    if not numeric or not all(first[i].isdecimal() for i in numeric):
        return False
    start = int(first[numeric[0]])
    if [first[i] for i in numeric] != [str(start + step) for step in range(len(numeric))]:
        return False
    below = (cell for i in numeric for cell in _cells(rest, i))
    stands_out = len(numeric) > 1 and not any(cell.lstrip("-").isdecimal() for cell in below)
    if start == 0 and (stands_out or not first[0]):
        return True
    if not (stands_out or (start == 0 and len(numeric) > 1)):
        return False
    if choice.header is not None:
        return choice.header
    raise ChoiceError(
        f"line {sample[0].line} counts up from {start}, and could be a header or a row; pass "
        f"{choice.spell('header', True)} or {choice.spell('header', False)}"
    )


def _heads_ids(cell: str) -> bool:
    """Whether it names a column, rather than being an id such as id_1."""
    is_name = is_id_name(cell) and not cell.lower().startswith(("id_", "id-", "id ", "id."))
    return is_name or cell.lower() in ("name", "label")


def _has_decimal_comma(sample: list[Record], columns: list[Column], separator: str) -> bool:
    numeric = [_cells(sample, i) for i, column in enumerate(columns) if column.kind == "number"]
    commas, points = (
        [cell for cells in numeric for cell in cells if mark in cell and NUMBER.fullmatch(cell)]
        for mark in ",."
    )
    if commas:  # 1,234 alone settles nothing, except between semicolons
        return separator == ";" or not all(map(_MAY_BE_THOUSANDS.fullmatch, commas))
    # Nor is 1.234 a fraction where all are like it, and stand among whole numbers such as 987.
    return (
        separator in ";\t"
        and len(points) >= _ENOUGH_THOUSANDS
        and all(map(_MAY_BE_THOUSANDS.fullmatch, points))
        and any({"." in cell for cell in cells} == {True, False} for cells in numeric)
    )


def _of_one_width(records: Iterable[Record], columns: list[Column], model: str) -> Iterator[Record]:
    """Empty cells at the end of a line come and go as files are saved."""
    width = len(columns)
    least = max((i + 1 for i, column in enumerate(columns) if column.kind != "empty"), default=0)
    for line, cells in records:
        if len(cells) < least or any(map(str.strip, cells[width:])):
            count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
            raise FormatError(f"line {line} has {count}, and {model} {width}")
        cells += [""] * (width - len(cells))
        yield Record(line, cells)
