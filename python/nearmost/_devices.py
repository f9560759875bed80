"""The devices that can run a call, and choosing among them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nearmost import _core
from nearmost._arguments import dtype_name, integer, text
from nearmost._device_name import DeviceLike, Named, name_of
from nearmost._kernels import Kernel, compile_kernel
from nearmost._memory import Memory
from nearmost._streams import Stream


@dataclass(frozen=True, repr=False)
class Device(Named):
    backend: str
    vendor: str
    model: str
    driver: str
    compute_units: int = field(compare=False)
    total_memory: int
    free_memory: int = field(compare=False)
    """When the device was looked up."""
    features: tuple[str, ...]
    variants: tuple[str, ...]
    """The sets of kernels that it can run, the default first. "cpu/avx2" asks for one."""
    variant: str
    """That which a call on this object uses."""

    @property
    def memory(self) -> Memory:
        return Memory(self.name)

    def stream(self) -> Stream:
        return Stream(self.name)

    def synchronize(self) -> None:
        """Waits for all work on the device."""
        _core.synchronize(self.name)

    def compile(self, source: str, name: str, *, options: Sequence[str] = ()) -> Kernel:
        """The kernel `name` of CUDA C++, OpenCL C or WGSL, by the device. It is compiled once.

        Args:
            options: For the compiler, such as "-DWIDTH=128"; for WGSL overrides, as "width=128".
        """
        return compile_kernel(self.name, source, name, options)

    def kernels(self) -> dict[str, Kernel]:
        """Built-in and compiled ones. Of several with one name, it has the last compiled."""
        return {kernel.name: Kernel(kernel) for kernel in _core.kernels(self.name)}

    def summary(self) -> str:
        return (
            f"{self.model or 'unnamed processor'}: {self.compute_units} compute units, "
            f"{self.free_memory / 2**30:.1f} of {self.total_memory / 2**30:.1f} GiB free, "
            f"{self.variant} kernels"
        )

    def __str__(self) -> str:
        return self.name if self.variant == self.variants[0] else f"{self.name}/{self.variant}"

    def __repr__(self) -> str:
        return f"<Device {self.name}, {self.summary()}>"


def devices() -> list[Device]:
    """Every usable device, the CPU first."""
    return [_describe(info) for info in _core.devices()]


def device(name: Named | str = "auto", *, prefer: str = "fastest") -> Device:
    """The device of that name, or the one preferred among several.

    Those are a back end's ("cuda", "opencl", "webgpu"), those reached by "vulkan", "metal", "rocm"
    or "oneapi", the GPUs ("gpu"), or all ("auto").

    Args:
        prefer: "fastest", "most_memory", "most_compute" or "low_power".
    """
    asked = name_of(name)
    return _describe(_core.device(asked, text("prefer", prefer)), asked.lower().partition("/")[2])


def absent_backends() -> dict[str, str]:
    """The back ends that have no device here, each with the reason."""
    return {absent.backend: absent.reason for absent in _core.absent_backends()}


def default_device() -> str:
    """Where this thread's calls run host arrays when they name no device."""
    return _core.default_device()


def set_default_device(device: DeviceLike) -> None:
    """For the process, in place of NEARMOST_DEVICE or "auto". None undoes it."""
    _core.set_default_device(name_of(device))


@contextmanager
def using(device: DeviceLike = None, *, threads: int | None = None) -> Iterator[None]:
    """Sets this thread's default device, and how many of the CPU's threads it uses."""
    scope = _core.Scope()
    try:
        scope.enter(name_of(device), None if threads is None else integer("threads", threads))
        yield
    finally:
        scope.leave()


class Recommendation(NamedTuple):
    device: str
    """The one that "auto" would use now."""
    seconds: dict[str, float]
    """Expected on each device, start-up and transfers included."""
    plan: str

    def __str__(self) -> str:
        return self.plan


def recommend(
    operation: str,
    *,
    rows: int,
    dim: int,
    queries: int | None = None,
    k: int = 10,
    metric: str = "euclidean",
    dtype: Any = "float32",
    data_on: Named | str = "cpu",
) -> Recommendation:
    """Where a call would finish first. It starts no GPU.

    Args:
        operation: "knn", "index", "kmeans", "pairwise", or "pool", whose rows are tokens.
        queries: For "pairwise" the other side's rows. By default as many as `rows`.
        k: Neighbours or clusters.
        data_on: The device that holds the arrays.
    """
    best, seconds, plan = _core.recommend(
        text("operation", operation),
        integer("rows", rows),
        integer("dim", dim),
        None if queries is None else integer("queries", queries),
        integer("k", k),
        text("metric", metric),
        dtype_name(dtype),
        name_of(data_on),
    )
    return Recommendation(best, dict(seconds), plan)


def _describe(info: _core.DeviceInfo, variant: str = "") -> Device:
    return Device(
        info.name,
        info.backend,
        info.vendor,
        info.model,
        info.driver,
        info.compute_units,
        info.total_memory,
        info.free_memory,
        tuple(info.features),
        tuple(info.variants),
        variant or info.variants[0],
    )
