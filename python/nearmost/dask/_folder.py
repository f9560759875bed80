"""A sharded index's folder: a file for each shard, and a list of them that is replaced last."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from nearmost._core import FormatError

_LIST = "shards.json"
_VERSION = 1


class Contents(NamedTuple):
    version: int
    kind: str
    options: dict[str, Any]
    next_id: int
    shards: list[str]


def read(folder: Path) -> Contents:
    file = folder / _LIST
    text = file.read_bytes()
    try:
        fields = json.loads(text)
        if fields["version"] > _VERSION:
            raise FormatError(f"{file} is from a later nearmost; upgrade to read it")
        contents = Contents(**fields)
        is_sound = (
            contents.kind in ("exact", "graph")
            and "p" in contents.options
            and contents.next_id >= 0
            and {Path(name).parent for name in contents.shards} == {Path()}
        )
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError):
        is_sound = False
    if not is_sound:
        raise FormatError(f"{file} is damaged, or is not a sharded index's list")
    return contents


@contextmanager
def writing(
    folder: Path, kind: str, options: dict[str, Any], next_id: int, shards: int
) -> Iterator[list[Path]]:
    """Gives the files to write. Once they are written, they take the place of the old ones."""
    folder.mkdir(exist_ok=True)
    old = []
    with suppress(FileNotFoundError, FormatError):
        old = read(folder).shards
    token = secrets.token_hex(6)
    files = [folder / f"shard-{place}-{token}.index" for place in range(shards)]
    draft = folder / f"{_LIST}.{token}"
    try:
        yield files
        if missing := [file for file in files if not file.exists()]:
            raise OSError(
                f"a worker wrote {missing[0]}, which this machine cannot see; "
                "save to a folder that all of them share"
            )
        contents = Contents(_VERSION, kind, options, next_id, [file.name for file in files])
        with draft.open("w") as stream:
            json.dump(contents._asdict(), stream, indent=1, default=int)
            stream.flush()
            os.fsync(stream.fileno())
    except BaseException:
        for file in (*files, draft):
            file.unlink(missing_ok=True)
        raise
    draft.replace(folder / _LIST)
    for name in old:
        (folder / name).unlink(missing_ok=True)
