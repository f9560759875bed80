"""Arrays that stay on a device."""

from functools import cache
from typing import Any

import numpy as np

from nearmost import _core
from nearmost._arguments import dtype_name, given, lengths
from nearmost._call import Call
from nearmost._device_name import DeviceLike, Named, name_of
from nearmost._frameworks import NumPy
from nearmost._streams import Handle, Stream, entered_handle, entering

_DLPACK_CPU = (1, 0)  # the kind of device, and its number
_DLPACK_NO_ORDER = -1


class Array:
    """A dense array in nearmost's own memory. Calls read it in place, and return more of its kind.

    It comes from `asarray` or `empty`, and goes to other libraries by DLPack or `numpy`.
    """

    __slots__ = ("_array",)

    def __init__(self, array: _core.Array) -> None:
        if not isinstance(array, _core.Array):
            raise TypeError("an Array is made by nearmost.asarray or nearmost.empty")
        self._array = array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        """NumPy's, or the name "bfloat16", which NumPy lacks."""
        name = self._array.dtype
        return name if name == "bfloat16" else np.dtype(name)

    @property
    def nbytes(self) -> int:
        return self._array.nbytes

    @property
    def device(self) -> str:
        return self._array.device

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy on the host; bfloat16 comes back as float32."""
        if self._array.dtype == "bfloat16":
            return np.asarray(self._bits().astype(np.uint32) << 16).view(np.float32)
        copy(host := np.empty(self.shape, self.dtype), self)
        return host

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if copy is False:
            raise ValueError("an Array becomes NumPy's by a copy; use numpy.from_dlpack on the CPU")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        if not self._framework().is_exportable:
            return _DLPACK_CPU
        return tuple(self._array.exporter().__dlpack_device__())

    def __dlpack__(
        self, *, stream: Any = None, dl_device: Any = None, copy: bool | None = None, **options: Any
    ) -> Any:
        is_exportable = self._framework().is_exportable
        if copy is False and not is_exportable:
            raise BufferError(f"an array on {self.device} goes to other libraries only by a copy")
        wants_host = dl_device == _DLPACK_CPU or not is_exportable
        to_host = wants_host and self.device != "cpu" and copy is not False
        array = _copied(self, "cpu" if to_host else self.device) if to_host or copy else self
        if stream != _DLPACK_NO_ORDER:
            array._framework().join()
        return array._array.exporter().__dlpack__(dl_device=dl_device, **options)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __index__(self) -> int:
        return self.numpy().__index__()

    def __reduce__(self) -> tuple[Any, ...]:
        is_bfloat16 = self._array.dtype == "bfloat16"
        return _restore, (self._bits() if is_bfloat16 else self.numpy(), is_bfloat16, self.device)

    def __repr__(self) -> str:
        return f"<Array of shape {self.shape}, {self.dtype}, on {self.device}>"

    def _bits(self) -> np.ndarray[Any, Any]:
        bits, call = np.empty(self.shape, np.uint16), Call({"array": self})
        call.run(_core.copy, (_core.View(bits, "bits", bfloat16=True), *call.views), None)
        return bits

    def _framework(self) -> "_Own":
        return _own_on(self.device)


class _Own(NumPy):
    """The `Array`s of one device."""

    frees_in_stream_order = True  # a free waits for the whole device

    def __init__(self, device: str) -> None:
        backend, _, number = device.partition(":")
        self._device = device
        self._gpu = int(number) if backend == "cuda" else None
        # No other library can use an OpenCL or WebGPU buffer of nearmost's.
        self.is_exportable = backend in ("cpu", "cuda")

    def stream(self) -> Handle | None:
        return None if self._gpu is None else entered_handle(self._gpu) or (0, self._gpu)

    def view(self, array: Any, name: str, stream: Handle | None) -> _core.View:
        return array._array.view()  # type: ignore[no-any-return]

    def join(self) -> None:
        _core.synchronize(self._device)

    def claim(self, out: Any) -> None:
        pass

    def allocate(self, made: list[Any], shape: list[int], dtype: str) -> _core.View:
        array = Call(home=self).run(_core.empty, (shape, dtype), self._device)
        made.append(Array(array))
        return array.view()

    def finish(self, result: Any) -> Any:
        return result


_own_on = cache(_Own)


def empty(shape: Any, dtype: Any = "float32", *, device: DeviceLike = None) -> Array:
    """An array of unset values. Here "auto" is the fastest device."""
    arguments = lengths("shape", shape), dtype_name(dtype)
    return Array(Call(waits=True).run(_core.empty, arguments, device))


def asarray(array: Any, *, device: DeviceLike = None) -> Array:
    """The array on that device, to be used by many calls: a copy, unless it is an `Array` there.

    With no device, a GPU's array stays on its GPU. Here "auto" is the fastest device.
    """
    name = device.name if isinstance(device, Named) else name_of(device)
    if isinstance(array, Array) and name.lower() in ("", array.device):
        return array
    return _copied(array, device)


def copy(to: Any, source: Any, *, stream: Stream | None = None) -> None:
    """Between arrays of one shape and type, of any library and on any devices.

    It returns once the host's side is done with. A copy within a GPU is only enqueued.
    """
    with entering(stream):
        call = Call(
            {"out": given("to", to), "source": given("source", source)}, entered=bool(stream)
        )
        call.run(_core.copy, tuple(call.views), None)


def _copied(array: Any, device: DeviceLike) -> Array:
    call = Call({"array": given("array", array)})
    return Array(call.run(_core.asarray, tuple(call.views), device))


def _restore(values: Any, is_bfloat16: bool, device: str) -> Array:
    view = _core.View(values, "array", bfloat16=is_bfloat16)
    return Array(Call().run(_core.asarray, (view,), device))
