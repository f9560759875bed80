"""Users' own kernels."""

import ctypes
import importlib.util
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nearmost import _core
from nearmost._arguments import given, integer, lengths, text
from nearmost._call import Call
from nearmost._streams import Stream, entering


class Kernel:
    """A built-in kernel, or one from `Device.compile`, which is launched by calling it."""

    def __init__(self, kernel: _core.Kernel) -> None:
        self._kernel = kernel

    @property
    def name(self) -> str:
        return self._kernel.name

    @property
    def source(self) -> str:
        return self._kernel.source

    @property
    def is_built_in(self) -> bool:
        """One of nearmost's own, which can be read but not launched."""
        return self._kernel.is_built_in

    @property
    def parameters(self) -> list[str]:
        """Their types."""
        return self._kernel.parameters

    def __call__(
        self, *arguments: Any, grid: Any, block: Any, shared: int = 0, stream: Stream | None = None
    ) -> None:
        """Enqueues the kernel.

        Args:
            arguments: Contiguous arrays on the kernel's device for its pointers, and numbers.
            grid, block: One to three lengths each.
            shared: Bytes of dynamic shared memory for each block.
            stream: By default the arrays' current one.
        """
        named = {f"argument {place}": value for place, value in enumerate(arguments)}
        numbers = {name: _number(name, given(name, value)) for name, value in named.items()}
        arrays = {name: value for name, value in named.items() if numbers[name] is None}
        with entering(stream):
            call = Call(arrays, entered=bool(stream))
        views = iter(call.views)
        values = [next(views) if number is None else number for number in numbers.values()]
        shape = lengths("grid", grid), lengths("block", block), integer("shared", shared)
        call.run(_core.launch, (self._kernel, values, *shape), None)

    def __repr__(self) -> str:
        kind = "built in" if self.is_built_in else ", ".join(self.parameters)
        return f"<Kernel {self.name}({kind})>"


def compile_kernel(device: str, source: str, name: str, options: Sequence[str]) -> Kernel:
    if isinstance(options, str):
        raise TypeError(f"options is {options!r}; pass a list of them")
    words = [text("an option", option) for option in options]
    if device.startswith("cuda"):
        _load_packaged_nvrtc()
    return Kernel(_core.compile(device, text("source", source), text("name", name), words))


def _number(name: str, value: Any) -> int | float | None:
    if isinstance(value, (int, np.integer, np.bool_)):
        return int(value) if 0 <= value < 2**64 else integer(name, value)
    return float(value) if isinstance(value, (float, np.floating)) else None


@cache
def _load_packaged_nvrtc() -> None:
    """NVIDIA's wheels keep it where the loader does not look. Once loaded, it is found by name."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        for pattern in ("*/lib/libnvrtc-builtins.so.*", "*/lib/libnvrtc.so.*"):
            for library in Path(folder).glob(pattern):
                ctypes.CDLL(str(library))
