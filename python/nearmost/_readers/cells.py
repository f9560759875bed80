"""What the cells of a text table hold, and their values as numbers."""

import math
import re
from collections import Counter
from typing import Any

from nearmost._readers.dataset import quoted
from nearmost._readers.tables import Kind

LARGEST_EXACT_INTEGER = 2**53
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
LIST_START = re.compile(r"(\[|\{|\((?=[^,)]*,))\s*(np\.\w+\()?[+-]?(\.?\d|(?i:nan|inf)\b)")
# A number in a spreadsheet's dress. Its column is refused for it, rather than left out as text.
_DRESSED_NUMBER = re.compile(r"[-+\u2212'(\[$€£\s]*\d[\d.,'\s]*([eE][-+\u2212]?\d+)?[-%)\]$€£\s]*")
BARE_LIST = re.compile(r"([+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?([,\s]+|$)){2,}")
_NOT_FINITE = re.compile(r"(?i)\s*[+-]?(nan|inf|infinity)\s*")
_MISSING = re.compile(r"(?i)na|n/a|null|none|<na>|#n/a|#\S+[!?]|[-?]")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^)]*)\)")
_ITEMS_LOOKED_AT = 8
_TRUTH_VALUES = {"false": 0.0, "true": 1.0}


def kind_of(cell: Any) -> Kind:
    if isinstance(cell, list):
        first = kind_of_column(cell[:_ITEMS_LOOKED_AT])
        return "list" if first == "number" else "empty" if first == "empty" else "text"
    if not isinstance(cell, str):
        return "empty" if cell is None else "number" if type(cell) in (int, float) else "text"
    cell = cell.strip()
    if NUMBER.fullmatch(cell):
        return "number"
    if not cell or _MISSING.fullmatch(cell) or _NOT_FINITE.fullmatch(cell):
        return "empty"
    if LIST_START.match(cell) and cell[-1] in "]})":
        return "list"
    if cell.count(".") > 1 and BARE_LIST.fullmatch(cell):  # which 1,234,567 and 1.234,5 are not
        return "list"
    return "number" if _DRESSED_NUMBER.fullmatch(cell) else "text"


def kind_of_column(cells: list[Any]) -> Kind:
    """That of most cells, so that a slip in a column of numbers is an error and not a way out."""
    counts = Counter(map(kind_of, cells))
    kinds: tuple[Kind, ...] = ("list", "number", "text")
    commonest = max(kinds, key=counts.__getitem__)
    if counts[commonest]:
        return commonest
    return "number" if any(_NOT_FINITE.fullmatch(str(cell)) for cell in cells) else "empty"


def items_of(cell: Any) -> list[Any]:
    """Of a list, as JSON, Python, NumPy or PostgreSQL writes it."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    inner = cell.strip()
    if inner[:1] + inner[-1:] in ("[]", "{}", "()"):
        inner = _NUMPY_SCALAR.sub(r"\1", inner[1:-1])
    return re.split(r"\s*,\s*" if "," in inner else r"\s+", inner.strip())


def number_of(cell: Any, has_decimal_comma: bool) -> float:
    """Raises a `ValueError` that goes on from the cell's place."""
    text = "" if cell is None else str(cell).strip()
    if not text:
        raise ValueError("is empty; fill it in or remove the row")
    if text == "...":
        raise ValueError("is a list that NumPy shortened to '...' when it was saved; save tolist()")
    if text.lower() in _TRUTH_VALUES:
        return _TRUTH_VALUES[text.lower()]
    if has_decimal_comma and "." in text:
        raise ValueError(
            f"is {quoted(text)}, whose point could mark thousands, going by the file's other "
            "numbers; write them all one way, with no thousands separators"
        )
    try:
        value = float(text.replace(",", ".") if has_decimal_comma else text)
    except ValueError:
        is_dressed = _DRESSED_NUMBER.fullmatch(text)
        advice = "; write it plainly, with no units or thousands separators" if is_dressed else ""
        raise ValueError(f"is {quoted(text)}, not a number{advice}") from None
    if not math.isfinite(value):
        raise ValueError(f"is {quoted(text)}, not a finite number; replace it or remove the row")
    if text.lstrip("+-").isdecimal() and abs(int(text)) > LARGEST_EXACT_INTEGER:
        raise ValueError(f"is {quoted(text)}, a whole number beyond 2^53, which would be rounded")
    return value
