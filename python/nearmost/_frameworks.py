"""How each array library's arrays are viewed, and how results are made in that library."""

import sys
from typing import Any, NamedTuple

import numpy as np

from nearmost._core import View

_DLPACK_HOST = (1, 3)  # plain and pinned
_DLPACK_CUDA = (2, 13)  # plain and managed
_DLPACK_DEFAULT_STREAM = 1
_LARGEST_EXACT_INTEGER = 2**53


class Stream(NamedTuple):
    """A CUDA stream, and the GPU that it belongs to."""

    handle: int = 0
    device: int = 0


class NumPy:
    """Host arrays and lists. An instance also stands for where an array is, without holding it."""

    def stream(self) -> Stream | None:
        """The stream that the caller is working on, if the array is on a CUDA GPU."""
        return None

    def view(self, array: Any, name: str, stream: Stream) -> View:
        """A view that is safe to read on `stream`, or on its GPU's default one if that differs."""
        if type(array) is not np.ndarray:
            array = _as_numpy(array, name)
        dtype = array.dtype
        if dtype.kind not in "fiub" or dtype.itemsize > 8:
            if dtype.name != "bfloat16":
                raise TypeError(f"{name} holds {dtype.name}; pass real numbers, such as float32")
            return View(np.require(array.view(np.uint16), requirements="A"), name, bfloat16=True)
        if not (dtype.isnative and array.flags.aligned):
            array = array.astype(dtype.newbyteorder("="))
        return View(array, name)

    def empty(self, shape: list[int], dtype: str) -> tuple[Any, View]:
        """An array for the library to fill, and a view of it."""
        array = np.empty(shape, dtype)
        return array, View(array, "result")

    def finish(self, result: Any) -> Any:
        """What the caller gets for an array from `empty`."""
        return result


class DLPack(NumPy):
    """JAX, and any other library that exports DLPack. Results pass through the host."""

    def __init__(self, array: Any) -> None:
        has_namespace = hasattr(array, "__array_namespace__")
        self._namespace = array.__array_namespace__() if has_namespace else None
        try:
            self._kind, self._index = array.__dlpack_device__()
            self._device = getattr(array, "device", None)
        except BufferError:  # it is spread over several devices
            self._kind = self._device = None

    def stream(self) -> Stream | None:
        return Stream(0, self._index) if self._kind in _DLPACK_CUDA else None

    def view(self, array: Any, name: str, stream: Stream) -> View:
        if self._kind in _DLPACK_CUDA:
            handle = stream.handle if stream.device == self._index else 0
            return View(_capsule(array, stream=handle or _DLPACK_DEFAULT_STREAM), name)
        if hasattr(array, "__array__"):
            return super().view(array, name, stream)
        if self._kind in _DLPACK_HOST:
            return View(_capsule(array), name)
        return super().view(np.from_dlpack(array, device="cpu"), name, stream)

    def finish(self, result: Any) -> Any:
        if self._namespace is None:
            return result
        array = self._namespace.asarray(result, device=self._device)
        is_narrowed = isinstance(array.dtype, np.dtype) and array.dtype != result.dtype
        if is_narrowed and not np.array_equal(result.astype(array.dtype), result):
            raise ValueError(
                f"the {result.dtype} result does not fit the {array.dtype} of the queries' "
                "library; turn on its 64-bit types (JAX: jax_enable_x64) or pass NumPy queries"
            )
        return array


class CuPy(DLPack):
    def __init__(self, array: Any) -> None:
        super().__init__(array)
        self._cupy = sys.modules["cupy"]

    def stream(self) -> Stream:
        return Stream(self._cupy.cuda.get_current_stream(self._index).ptr, self._index)

    def empty(self, shape: list[int], dtype: str) -> tuple[Any, View]:
        with self._cupy.cuda.Device(self._index):
            array = self._cupy.empty(shape, dtype)
            return array, self.view(array, "result", self.stream())

    def finish(self, result: Any) -> Any:
        return result


class Torch(NumPy):
    def __init__(self, tensor: Any) -> None:
        self._torch = sys.modules["torch"]
        self._device = tensor.device
        self._is_cuda = tensor.is_cuda and self._torch.version.hip is None
        self._reachable = self._device if self._is_cuda else "cpu"

    def stream(self) -> Stream | None:
        if not self._is_cuda:
            return None
        return Stream(self._torch.cuda.current_stream(self._device).cuda_stream, self._device.index)

    def view(self, array: Any, name: str, stream: Stream) -> View:
        if array.layout != self._torch.strided or array.is_quantized or array.is_meta:
            raise TypeError(f"{name} is a sparse, quantized or meta tensor; pass a dense one")
        tensor = array.detach().resolve_neg().to(self._reachable)
        if self._is_cuda and self.stream() != stream:
            self._torch.cuda.current_stream(self._device).synchronize()
        return View(self._torch.to_dlpack(tensor), name)

    def empty(self, shape: list[int], dtype: str) -> tuple[Any, View]:
        tensor = self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self._reachable)
        return tensor, View(self._torch.to_dlpack(tensor), "result")

    def finish(self, result: Any) -> Any:
        return result.to(self._device)


_NUMPY = NumPy()


def framework_of(array: Any) -> NumPy:
    """Imports nothing: a library that is not loaded cannot have made the array."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return _NUMPY
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        return Torch(array)
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        is_cuda = not sys.modules["cupy"].cuda.runtime.is_hip
        return CuPy(array) if is_cuda else DLPack(array)
    return DLPack(array)


def _capsule(array: Any, **options: int) -> Any:
    """Only DLPack 1.0 can export a read-only array, and older libraries do not know it."""
    try:
        return array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        return array.__dlpack__(**options)


def _as_numpy(values: Any, name: str) -> np.ndarray[Any, Any]:
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them or remove their rows")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not an array of rows of one length: {error}") from None
    if isinstance(values, list | tuple) and array.dtype.kind in "fO":
        _refuse_large_integers(values, array, name)
    return array


def _refuse_large_integers(values: Any, array: np.ndarray[Any, Any], name: str) -> None:
    """NumPy rounds an integer in a list that also holds floats, and says nothing."""
    if array.dtype.kind == "f" and not (np.abs(array) >= np.float64(_LARGEST_EXACT_INTEGER)).any():
        return
    for value in np.asarray(values, dtype=object).flat:
        if isinstance(value, int | np.integer) and abs(int(value)) > _LARGEST_EXACT_INTEGER:
            raise ValueError(
                f"{name} has the integer {value}, beyond 2^53, which float64 cannot hold; "
                "convert it to float64 yourself if rounding is acceptable"
            )
