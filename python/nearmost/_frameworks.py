"""How each array library's arrays are viewed, and how results are made in that library."""

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from nearmost._core import View
from nearmost._streams import Handle

_DLPACK_HOST = (1, 3)  # plain and pinned
_DLPACK_CUDA = (2, 13)  # plain and managed
_DLPACK_DEFAULT_STREAM = 1
_LARGEST_EXACT_INTEGER = 2**53
_RESULT_TYPES = ("float16", "float32", "float64", "int8", "uint8", "int64")
_FOR_VECTORS = "pass real numbers, such as float32"
_ADVICE = dict.fromkeys(
    ("ids", "allow", "exclude"),
    "pass integers; to name rows by text, keep an array of names and take names[result.ids]",
) | dict.fromkeys(
    ("groups", "group"), "pass integers, such as those of np.unique(names, return_inverse=True)"
)


class NumPy:
    """Host arrays and lists. An instance also stands for where an array is, without holding it."""

    frees_in_stream_order = False

    def stream(self) -> Handle | None:
        """The stream that the caller is working on, if the array is on a CUDA GPU."""
        return None

    def view(self, array: Any, name: str, stream: Handle | None) -> View:
        """A view that is safe to read on `stream`, or on its GPU's default one if that differs."""
        if type(array) is not np.ndarray:
            array = _as_numpy(array, name)
        dtype = array.dtype
        if dtype.kind not in "fiub" or dtype.itemsize > 8:
            if dtype.name != "bfloat16":
                raise TypeError(f"{name} holds {dtype.name}; {_ADVICE.get(name, _FOR_VECTORS)}")
            return View(np.require(array.view(np.uint16), requirements="A"), name, bfloat16=True)
        if not (dtype.isnative and array.flags.aligned):
            array = array.astype(dtype.newbyteorder("="))
        return View(array, name)

    def join(self) -> None:
        """Finishes work on the caller's other stream, unless `view` orders the call after it."""

    def refuse_gradient(self, array: Any, name: str) -> None:
        """Raises if the array's gradient is being recorded."""

    def claim(self, out: Any) -> None:
        """Raises unless `view` gives the array's own memory, and that may be written."""
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out is a {type(out).__name__}; pass a NumPy, PyTorch or CuPy array")
        if not (out.flags.writeable and out.flags.aligned and out.dtype.isnative):
            raise ValueError("out is read-only, unaligned or byte-swapped; pass a plain array")

    def allocate(self, made: list[Any], shape: list[int], dtype: str) -> View:
        """Appends a new array to `made`, and returns a view of it."""
        made.append(array := np.empty(shape, dtype))
        return View(array, "result")

    def finish(self, result: Any) -> Any:
        """What the caller gets for an array from `allocate`."""
        return result if result.ndim else result[()]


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

    def stream(self) -> Handle | None:
        return (0, self._index) if self._kind in _DLPACK_CUDA else None

    def view(self, array: Any, name: str, stream: Handle | None) -> View:
        if self._kind in _DLPACK_CUDA:
            handle = stream[0] if stream and stream[1] == self._index else 0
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
    frees_in_stream_order = True

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        self._cupy = sys.modules["cupy"]

    def stream(self) -> Handle:
        return self._cupy.cuda.get_current_stream(self._index).ptr, self._index

    def claim(self, out: Any) -> None:
        pass

    def allocate(self, made: list[Any], shape: list[int], dtype: str) -> View:
        with self._cupy.cuda.Device(self._index):
            made.append(array := self._cupy.empty(shape, dtype))
            return self.view(array, "result", self.stream())

    def finish(self, result: Any) -> Any:
        return result


class Torch(NumPy):
    frees_in_stream_order = True

    def __init__(self, device: Any) -> None:
        self._torch = sys.modules["torch"]
        self._device = device
        self._index = device.index
        self._export = self._torch.to_dlpack
        self._dtypes = {name: getattr(self._torch, name) for name in _RESULT_TYPES}
        self._is_cuda = device.type == "cuda" and self._torch.version.hip is None
        self._is_reachable = self._is_cuda or device.type == "cpu"

    def stream(self) -> Handle | None:
        if not self._is_cuda:
            return None
        # torch.cuda.current_stream builds an object, which takes longer than a small call.
        return self._torch._C._cuda_getCurrentRawStream(self._index), self._index

    def view(self, array: Any, name: str, stream: Handle | None) -> View:
        if array.is_neg() or not self._is_reachable:
            array = array.detach().resolve_neg().to(self._device if self._is_reachable else "cpu")
        try:
            return View(self._export(array), name)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{name} cannot be read ({error}); pass a dense tensor") from None

    def join(self) -> None:
        self._torch.cuda.current_stream(self._device).synchronize()

    def refuse_gradient(self, array: Any, name: str) -> None:
        if array.requires_grad and self._torch.is_grad_enabled():
            raise ValueError(
                f"{name} requires a gradient, which nearmost does not compute; "
                f"pass {name}.detach() or call it under torch.no_grad()"
            )

    def claim(self, out: Any) -> None:
        if out.is_neg() or not self._is_reachable:
            raise ValueError(f"out cannot be written in place on {self._device}; leave it out")
        if not out.is_inference():  # so that autograd notices if it had saved the old values
            self._torch.autograd.graph.increment_version(out)

    def allocate(self, made: list[Any], shape: list[int], dtype: str) -> View:
        device = self._device if self._is_reachable else "cpu"
        # PyTorch reads the size faster by keyword.
        tensor = self._torch.empty(size=shape, dtype=self._dtypes[dtype], device=device)
        made.append(tensor)
        return View(self._export(tensor), "result")

    def finish(self, result: Any) -> Any:
        return result if self._is_reachable else result.to(self._device)


_NUMPY = NumPy()
_torch_on = cache(Torch)


def framework_of(array: Any) -> NumPy:
    kind: type = type(array)
    return _NUMPY if kind is np.ndarray else _finder_for(kind)(array)


@lru_cache(maxsize=64)
def _finder_for(kind: type) -> Callable[[Any], NumPy]:
    """Imports nothing: a library that is not loaded cannot have made the array."""
    if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
        return lambda tensor: _torch_on(tensor.device)
    if issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return DLPack if sys.modules["cupy"].cuda.runtime.is_hip else CuPy
    if kind.__module__ == "nearmost._arrays":
        return lambda array: array._framework()
    if issubclass(kind, np.ndarray):
        return lambda array: _NUMPY
    return lambda array: DLPack(array) if hasattr(array, "__dlpack_device__") else _NUMPY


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
