"""What every call shares: its arrays, stream, device, progress and figures."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from nearmost import _core
from nearmost._devices import DeviceLike, name_of
from nearmost._frameworks import NumPy, Stream, framework_of
from nearmost._progress import Callback, progress_bar

ProgressLike = bool | Callback | None


class Stats(NamedTuple):
    """What a call did. Every figure is measured."""

    device: str
    variant: str
    """The set of kernels that ran."""
    path: str
    """How most of the work was done."""
    upload_seconds: float
    compute_seconds: float
    download_seconds: float
    rows_measured: int
    """Distances computed in float64, over all queries."""
    direct_queries: int
    """Queries that the sieve could not narrow down."""
    fallback: str
    """Why "auto" gave up on a GPU and used the CPU. Empty if it did not."""


def last_stats() -> Stats | None:
    """The figures of the last call that this thread finished, if there was one."""
    stats = Stats(*_core.last_stats().fields())
    return stats if stats.device else None


class Call:
    """One call's arrays.

    Results are made in the framework of the first array, or in `home` if that is None. The call
    runs on the stream of the first of these that is on a CUDA GPU.
    """

    def __init__(self, arrays: dict[str, Any], home: NumPy | None = None) -> None:
        frameworks = {name: framework_of(a) for name, a in arrays.items() if a is not None}
        self.home = frameworks.get(next(iter(arrays))) or home or framework_of(None)
        streams = (framework.stream() for framework in (self.home, *frameworks.values()))
        self._stream = next(filter(None, streams), Stream())
        self.views = {
            name: framework.view(arrays[name], name, self._stream)
            for name, framework in frameworks.items()
        }
        self._made: list[Any] = []

    def run(
        self,
        work: Callable[[_core.CallOptions], _core.Stats],
        device: DeviceLike,
        progress: ProgressLike,
        label: str,
    ) -> _core.Stats:
        if progress is True:
            with progress_bar(label) as callback:
                return self.run(work, device, callback, label)
        if not (progress is None or progress is False or callable(progress)):
            raise TypeError(f"progress is {progress!r}; pass True or a function of (done, total)")
        watcher = progress if callable(progress) else None
        stats = work(_core.CallOptions(name_of(device), *self._stream, watcher, self._allocate))
        if stats.fallback:
            warnings.warn(stats.fallback, RuntimeWarning, stacklevel=2)
        return stats

    def results(self, count: int) -> list[Any]:
        """The last arrays that were made: a GPU that failed may have left earlier ones."""
        return [self.home.finish(array) for array in self._made[-count:]]

    def _allocate(self, shape: list[int], dtype: str) -> _core.View:
        array, view = self.home.empty(shape, dtype)
        self._made.append(array)
        return view
