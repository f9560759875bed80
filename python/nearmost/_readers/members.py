"""Chooses the vectors and the ids among the arrays that a file holds."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from nearmost._core import FormatError
from nearmost._readers.dataset import (
    NO_IDS,
    Choice,
    ChoiceError,
    Dataset,
    Role,
    Values,
    ids_of,
    listed,
    quoted,
)

_USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "data": ("train", "base"),
    "queries": ("test", "queries", "query"),
    "truth": ("neighbors", "ids"),
    "ids": ("ids",),
}


class Member(NamedTuple):
    shape: tuple[int, ...]
    load: Callable[[], Values]


def choose_member(members: Mapping[str, Member], choice: Choice) -> Dataset:
    if not members:
        raise FormatError("it holds no arrays")
    matrices = [name for name, member in members.items() if len(member.shape) == 2]
    usual = [name for name in _USUAL_NAMES[choice.role] if name in members]
    fitting = usual[:1] or matrices or list(members)
    if choice.array is None and len(fitting) > 1:
        how = choice.spell("array") if choice.prefix is None else "FILE:ARRAY"
        raise ChoiceError(f"it holds {_catalogue(members)}; name one with {how}")
    name = _known(fitting[0] if choice.array is None else choice.array, members)
    vectors, summary = members[name].load(), f"from the array {quoted(name)}"

    if choice.role == "truth":
        # ann-benchmarks' neighbours are rows of "train", whose ids may be others.
        id_name = "train_ids" if name == "neighbors" and "train_ids" in members else None
    else:
        id_name = _ids_for(name, members, choice, is_alone=matrices == [name])
    if id_name is None:
        return Dataset(vectors, summary=summary)
    try:
        ids = ids_of(members[id_name].load())
    except ValueError as error:
        raise ChoiceError(
            f"the ids in {quoted(id_name)} cannot be read ({error}); "
            f"{choice.spell('id_column', NO_IDS)} leaves them out"
        ) from None
    return Dataset(vectors, ids, summary=f"{summary}; ids from {quoted(id_name)}")


def _ids_for(
    name: str, members: Mapping[str, Member], choice: Choice, is_alone: bool
) -> str | None:
    shape, asked = members[name].shape[:1], choice.id_column
    if asked == NO_IDS:
        return None
    fitting = [each for each in members if each != name and members[each].shape == shape]
    if asked is not None and "id_column" not in choice.borrowed:
        if _known(str(asked), members) not in fitting:
            raise ChoiceError(f"{quoted(asked)} is not one id for each row of {quoted(name)}")
        return str(asked)
    # Beside two matrices, a plain "ids" could be either's.
    usual = [f"{name}_ids", *([str(asked), "ids", "id"] if is_alone else [])]
    return next((each for each in usual if each in fitting), None)


def _known(name: str, members: Mapping[str, Member]) -> str:
    if name not in members:
        raise ChoiceError(f"it has no array {quoted(name)}; it holds {_catalogue(members)}")
    return name


def _catalogue(members: Mapping[str, Member]) -> str:
    return listed([f"{quoted(name)} {list(member.shape)}" for name, member in members.items()])
