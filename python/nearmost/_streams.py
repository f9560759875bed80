"""Streams, which order work on a device."""

import threading
from contextlib import AbstractContextManager, nullcontext

from nearmost import _core

Handle = tuple[int, int]
"""A CUDA stream, and the GPU that it belongs to."""


class _Entered(threading.local):
    def __init__(self) -> None:
        self.streams: list[Stream] = []


_entered = _Entered()


class Stream:
    """Its work may overlap that of other streams, and is in order with the default stream's.

    Within `with stream:`, this thread's calls on host arrays and `Array`s run on it.
    """

    def __init__(self, device: str) -> None:
        self._stream = _core.Stream(device)

    @property
    def device(self) -> str:
        return self._stream.device

    @property
    def handle(self) -> int:
        """The `cudaStream_t`, for other libraries; 0 but on CUDA."""
        return self._stream.handle

    def synchronize(self) -> None:
        self._stream.synchronize()

    def record(self) -> _core.Event:
        """An event after the work that is queued now."""
        return self._stream.record()

    def wait(self, event: _core.Event) -> None:
        """Later work on this stream waits for the event."""
        if not isinstance(event, _core.Event):
            raise TypeError(f"event is {event!r}; pass one from a stream's record()")
        self._stream.wait(event)

    def __enter__(self) -> "Stream":
        _entered.streams.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        streams = _entered.streams
        del streams[-1 - streams[::-1].index(self)]

    def __repr__(self) -> str:
        return f"<Stream of {self.device}>"


def entered_handle(gpu: int | None = None) -> Handle | None:
    """Of this thread's innermost `with stream:` on that GPU, or on any."""
    for stream in reversed(_entered.streams):
        if stream.handle and gpu in (None, stream._stream.gpu):
            return stream.handle, stream._stream.gpu
    return None


def entering(stream: Stream | None) -> AbstractContextManager[object]:
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"stream is {stream!r}; pass one from a device's stream()")
    return stream or nullcontext()
