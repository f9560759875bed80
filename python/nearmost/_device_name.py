"""What may stand for a device in a call."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Named:
    name: str

    def __str__(self) -> str:
        return self.name


DeviceLike = Named | str | None


def name_of(device: DeviceLike) -> str:
    if device is None:
        return ""
    if not isinstance(device, (str, Named, getattr(sys.modules.get("torch"), "device", str))):
        raise TypeError(f"device is {device!r}; pass a name such as 'cpu' or 'cuda:0'")
    return str(device)
