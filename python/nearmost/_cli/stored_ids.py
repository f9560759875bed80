"""Keeps text ids in a file beside an index, whose own ids can only be integers."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from nearmost._core import FormatError
from nearmost._readers.dataset import Values

# An index starts with the checksums of all its parts, so this much of it tells it from another.
_HEAD_BYTES = 4096


def path_for(index: Path) -> Path:
    target = index.resolve() if index.is_symlink() else index
    return Path(f"{target}.ids.json")


def write(ids: Values, index: Path, file: Path) -> None:
    content = {"index": _fingerprint(index), "ids": list(map(str, ids.tolist()))}
    file.write_text(json.dumps(content))


def load(index: Path) -> Values | None:
    file = path_for(index)
    if not file.exists():
        return None
    content = _content_of(file)
    if content["index"] != _fingerprint(index):
        raise ValueError(
            f"{file} was written for another index than {index} is now; "
            "build the index again, or remove that file to get row numbers"
        )
    return np.array(content["ids"], object)


def check_replaceable(index: Path) -> None:
    """A file of that name that is someone else's must not be replaced or removed."""
    if path_for(index).exists():
        _content_of(path_for(index))


def _content_of(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
        return {"index": content["index"], "ids": content["ids"]}
    except (ValueError, KeyError, TypeError):
        raise FormatError(f"{file} is not an index's file of ids, or is damaged; move it") from None


def _fingerprint(index: Path) -> str:
    with index.open("rb") as file:
        return hashlib.sha256(file.read(_HEAD_BYTES)).hexdigest()
