"""The devices that can run a call."""

import sys
from typing import NamedTuple

from nearmost import _core


class Device(NamedTuple):
    name: str
    backend: str
    vendor: str
    model: str
    driver: str
    compute_units: int
    total_memory: int
    free_memory: int
    features: tuple[str, ...]
    variants: tuple[str, ...]
    """The sets of kernels that it can run, the default first. "cpu/avx2" asks for one."""

    def __str__(self) -> str:
        return self.name


DeviceLike = Device | str | None


def devices() -> list[Device]:
    """Every usable device, the CPU first."""
    return [_describe(info) for info in _core.devices()]


def device(name: Device | str) -> Device:
    """The device that a name selects: "cpu", "gpu", "cuda" or "cuda:1"."""
    return _describe(_core.device(name_of(name)))


def absent_backends() -> dict[str, str]:
    """The back ends that have no device here, each with the reason."""
    return {absent.backend: absent.reason for absent in _core.absent_backends()}


def name_of(device: DeviceLike) -> str:
    if device is None:
        return ""
    if not isinstance(device, (str, Device, getattr(sys.modules.get("torch"), "device", str))):
        raise TypeError(f"device is {device!r}; pass a name such as 'cpu' or 'cuda:0'")
    return str(device)


def _describe(info: _core.DeviceInfo) -> Device:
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
    )
