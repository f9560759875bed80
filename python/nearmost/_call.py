"""What every call shares: its arrays, stream, device, progress and figures."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from nearmost import _core
from nearmost._device_name import DeviceLike, name_of
from nearmost._frameworks import NumPy, framework_of
from nearmost._progress import Callback, progress_bar
from nearmost._streams import entered_handle

ProgressLike = bool | Callback | None
Result = TypeVar("Result")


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
    """Queries for which int8 codes were too coarse."""
    fallback: str
    """Why "auto" gave up on a GPU and used the CPU. Empty if it did not."""
    iterations: int = 0
    """Of k-means, over all starts."""
    hops: int = 0
    """Nodes of a graph whose links were followed, over all queries."""
    rows_compared: int = 0
    """Distances computed on those walks."""
    resident: bool = False
    """Whether an index that was searched was already on the device that searched it."""
    ef: int = 0
    """The rows that each walk kept."""


def last_stats() -> Stats | None:
    """The figures of the last call that this thread made, if there was one.

    If that call only enqueued its work, this waits for it.
    """
    stats = Stats(*_core.last_stats().fields())
    return stats if stats.device else None


class Call:
    """One call's arrays, of which the one called "out" is written.

    Results are made in the framework of the first array, or in `home` if that is None or there are
    none. The call runs on the stream of the first of these that is on a CUDA GPU, or else, and with
    `entered` in any case, on that of a `with stream:`.
    """

    __slots__ = ("_made", "_stream", "_waits", "home", "views")

    def __init__(
        self,
        arrays: Mapping[str, Any] = {},
        home: NumPy | None = None,
        *,
        refuses_gradients: bool = False,
        entered: bool = False,
        waits: bool = False,
    ) -> None:
        self.views: list[_core.View | None] = []
        self._made: list[Any] = []
        self._waits = waits
        first = next(iter(arrays.values()), None)
        self.home = home = home if first is None and home else framework_of(first)
        home_stream = home.stream()
        stream = (entered and entered_handle()) or home_stream
        for name, array in arrays.items():
            if array is None:
                self.views.append(None)
                continue
            framework = home if array is first else framework_of(array)
            if own := home_stream if framework is home else framework.stream():
                stream = stream or own
                if own != stream:
                    framework.join()
                # Another stream could reuse the array's memory while the work is still queued.
                if own != stream or not framework.frees_in_stream_order:
                    self._waits = True
            if refuses_gradients:
                framework.refuse_gradient(array, name)
            if name == "out":
                framework.claim(array)
            self.views.append(framework.view(array, name, stream))
        self._stream = stream or entered_handle() or (0, 0)

    def run(
        self,
        function: Callable[..., Result],
        arguments: tuple[Any, ...],
        device: DeviceLike,
        progress: ProgressLike = None,
    ) -> Result:
        if progress is True:
            with progress_bar(function.__name__) as callback:
                return self.run(function, arguments, device, callback)
        if progress is False:
            progress = None
        elif progress is not None and not callable(progress):
            raise TypeError(f"progress is {progress!r}; pass True or a function of (done, total)")
        allocate = partial(self.home.allocate, self._made)
        stream, gpu = self._stream
        options = _core.CallOptions(name_of(device), stream, gpu, progress, allocate, self._waits)
        return function(options, *arguments)

    def result(self, place: int) -> Any:
        """Count from the end, since a GPU that failed may have left earlier ones."""
        return self.home.finish(self._made[place])
