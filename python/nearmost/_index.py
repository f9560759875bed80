"""What every kind of index does, and the exact one."""

import os
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np

from nearmost import _core, _devices
from nearmost._arguments import flag, formula, given, integer, listed, path_like, real, text
from nearmost._call import Call, ProgressLike, Stats
from nearmost._device_name import DeviceLike
from nearmost._frameworks import NumPy
from nearmost._results import RangeResult, SearchResult, result_of

Kind = TypeVar("Kind", bound="Index")


class Index:
    """Rows with ids, on one device.

    Any number of threads may use an index at once. A search sees each update whole or not at all,
    and an update that fails or is interrupted changes nothing.
    """

    def _hold(self: Kind, index: _core.Index, home: NumPy, borrowed: object = None) -> Kind:
        self._index = index
        self._home = home
        self._borrowed = borrowed
        return self

    def within(
        self,
        queries: Any = None,
        radius: float | None = None,
        *,
        limit: int | None = None,
        allow: Any = None,
        group: Any = None,
        exclude: Any = None,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> RangeResult:
        """Finds every row whose returned distance is at most `radius`, exactly.

        Args:
            queries: With None, each row is searched among the others, in the order of `ids`.
            limit: Keeps only each query's nearest so many.
            allow, group, exclude: As for `search`.
        """
        call = self._searching(queries, allow, group, exclude)
        settings = real("radius", radius), None if limit is None else integer("limit", limit)
        stats = call.run(_core.within, (self._index, *call.views, *settings), device, progress)
        return RangeResult((call.result(-3), call.result(-2), call.result(-1)), stats)

    def add(
        self,
        vectors: Any,
        ids: Any = None,
        *,
        groups: Any = None,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> Any:
        """Adds rows, and returns their ids. A row replaces any that has its id.

        Args:
            vectors: [rows, width], or [width] for one. Each value must fit the index's type.
            ids: By default they count on from the largest that the index has ever held.
            groups: One for each row, or one for all. Needed if the index has groups.
        """
        call = Call({"vectors": given("vectors", vectors), "ids": ids, "groups": groups})
        call.run(_core.add_rows, (self._index, *call.views), device, progress)
        return call.result(-1)

    def remove(self, ids: Any, *, device: DeviceLike = None, progress: ProgressLike = None) -> int:
        """Removes the rows with these ids, and returns how many there were."""
        call = Call({"ids": listed(given("ids", ids))})
        return call.run(_core.remove, (self._index, *call.views), device, progress)

    def get(self, ids: Any, *, device: DeviceLike = None) -> Any:
        """The rows with these ids, in the index's type; bfloat16 comes back as float32."""
        call = Call({"ids": given("ids", ids)})
        call.run(_core.get, (self._index, *call.views), device)
        return call.result(-1)

    def save(self, path: str | os.PathLike[str], *, progress: ProgressLike = None) -> None:
        """Whatever happens, `path` then holds the old file or the whole new one."""
        Call().run(_core.save, (self._index, path_like(path)), None, progress)

    def to(self: Kind, device: DeviceLike, *, progress: ProgressLike = None) -> Kind:
        """A new index on that device, with rows of its own."""
        call = Call(home=self._home)
        index = call.run(_core.copy_index, (self._index,), device, progress)
        return object.__new__(type(self))._hold(index, self._home)

    @property
    def ids(self) -> np.ndarray[Any, Any]:
        """Oldest row first. That is also the order of results that have no queries."""
        call = Call()
        call.run(_core.list_ids, (self._index,), None)
        return np.asarray(call.result(-1))

    @property
    def groups(self) -> np.ndarray[Any, Any] | None:
        """In the order of `ids`, if the index has them."""
        call = Call()
        return call.result(-1) if call.run(_core.list_groups, (self._index,), None) else None

    @property
    def width(self) -> int:
        return self._index.width

    @property
    def dtype(self) -> str:
        return self._index.dtype

    @property
    def metric(self) -> str:
        return self._index.metric

    @property
    def device(self) -> str:
        return self._index.device

    @property
    def memory_bytes(self) -> int:
        """What the index owns on its device."""
        return self._index.memory_bytes

    @property
    def stats(self) -> Stats:
        """The figures of the build or the load."""
        return Stats(*self._index.stats.fields())

    def __len__(self) -> int:
        return self._index.size

    def __contains__(self, id: object) -> bool:
        try:
            number = integer("id", id)
        except (TypeError, ValueError):
            return False
        return self._index.contains(number)

    def __copy__(self: Kind) -> Kind:
        copied = self.to(self._place())
        vars(copied).update(self._attributes())
        return copied

    def __deepcopy__(self: Kind, memo: dict[int, Any]) -> Kind:
        copied = memo[id(self)] = self.to(self._place())
        vars(copied).update(deepcopy(self._attributes(), memo))
        return copied

    def __getstate__(self) -> tuple[bytes, str, dict[str, Any]]:
        content = Call().run(_core.to_bytes, (self._index,), None)
        return content, self._place(), self._attributes()

    def __setstate__(self, state: tuple[bytes, str, dict[str, Any]]) -> None:
        content, device, attributes = state
        call = Call()
        try:
            _core.device(device, "fastest")
        except _core.DeviceError:  # it was pickled on another machine
            device = ""
        self._hold(call.run(_core.from_bytes, (content,), device), call.home)
        vars(self).update(attributes)

    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"<{kind} of {len(self)} x {self.width}, {self.metric}, on {self.device}>"

    def _place(self) -> str:
        """The device, with the variant if that is not its default."""
        variant = self.stats.variant
        return self.device + (
            f"/{variant}" if variant != _devices.device(self.device).variants[0] else ""
        )

    def _attributes(self) -> dict[str, Any]:
        """Those that the caller set."""
        own = ("_index", "_home", "_borrowed")
        return {name: value for name, value in vars(self).items() if name not in own}

    def _searching(self, queries: Any, allow: Any, group: Any, exclude: Any, **more: Any) -> Call:
        arrays = {"queries": queries, "allow": listed(allow), "group": group, "exclude": exclude}
        return Call(arrays | more, self._home)


class ExactIndex(Index):
    """Rows encoded for many exact searches.

    Args:
        data, metric, p, device, progress: As for `knn`. There may be no rows yet.
        ids: One for each row, distinct and not negative. By default a row's id is its number.
        groups: An integer for each row, such as its tenant, to which `group` can keep a query.
        copy: If False the rows are borrowed where possible, and must then not change.
    """

    def __init__(
        self,
        data: Any,
        ids: Any = None,
        *,
        metric: str = "euclidean",
        p: float | None = None,
        groups: Any = None,
        copy: bool = True,
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> None:
        call = Call({"data": given("data", data), "ids": ids, "groups": groups})
        arguments = (*call.views, *formula(metric, p), flag("copy", copy))
        index = call.run(_core.build_index, arguments, device, progress)
        self._hold(index, call.home, None if copy else call.views[0])

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        group: Any = None,
        exclude: Any = None,
        include_self: bool = False,
        path: str = "auto",
        device: DeviceLike = None,
        progress: ProgressLike = None,
    ) -> SearchResult:
        """As `knn`. It runs on the index's device, and `device` may name no other.

        Args:
            allow: The ids that may be returned. Unknown ones are ignored.
            group: The group that each query is kept to, or one for all.
        """
        call = self._searching(queries, allow, group, exclude)
        settings = integer("k", k), flag("include_self", include_self), text("path", path)
        arguments = (self._index, *call.views, *settings)
        return result_of(call, call.run(_core.search, arguments, device, progress))
