"""What searches return: tuples of arrays, with names and figures."""

from typing import Any, TypeVar

from nearmost import _core
from nearmost._call import Call, Stats

Kind = TypeVar("Kind", bound="_Result")


class _Result(tuple[Any, ...]):
    _names: tuple[str, ...]
    _stats: Stats | _core.Stats

    def __new__(cls: type[Kind], arrays: tuple[Any, ...], stats: Stats | _core.Stats) -> Kind:
        result = super().__new__(cls, arrays)
        result._stats = stats
        return result

    @property
    def distances(self) -> Any:
        return self[-2]

    @property
    def ids(self) -> Any:
        return self[-1]

    @property
    def stats(self) -> Stats:
        return self._stats if isinstance(self._stats, Stats) else Stats(*self._stats.fields())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (tuple(self), self.stats)

    def __repr__(self) -> str:
        arrays = (f"{name}={array!r}" for name, array in zip(self._names, self, strict=True))
        return f"{type(self).__name__}({', '.join(arrays)})"


class SearchResult(_Result):
    """`(distances, ids)`, nearest first. Unfilled places hold +inf and -1."""

    _names = ("distances", "ids")


class RangeResult(_Result):
    """`(offsets, distances, ids)`: query i has those from `offsets[i]` to `offsets[i + 1]`."""

    _names = ("offsets", "distances", "ids")

    @property
    def offsets(self) -> Any:
        return self[0]


def result_of(call: Call, stats: _core.Stats) -> SearchResult:
    return SearchResult((call.result(-2), call.result(-1)), stats)
