"""A call of nearmost's and its peers' calls on the same arrays, on one device."""

import importlib.util
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import nearmost as nm
import numpy as np
from timing import median_seconds


class Case(NamedTuple):
    name: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    bytes_moved: int = 0
    repeats: int = 1


class Site:
    """Makes arrays and cases. On a GPU the arrays are PyTorch's, and it is the only peer."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.backend = nm.device(device).backend
        self.on_gpu = self.backend != "cpu"
        self.rng = np.random.default_rng(0)
        self.torch: Any = (
            importlib.import_module("torch") if importlib.util.find_spec("torch") else None
        )

    def normal(self, *shape: int) -> Any:
        if self.on_gpu:
            return self.torch.randn(shape, device="cuda")
        return self.rng.standard_normal(shape, np.float32)

    def placed(self, array: Any) -> Any:
        return self.torch.as_tensor(array, device="cuda") if self.on_gpu else array

    def cast(self, array: Any, dtype: str) -> Any:
        return array.to(getattr(self.torch, dtype)) if self.on_gpu else array.astype(dtype)

    def own(self, array: Any) -> Any:
        """OpenCL and WebGPU cannot read a tensor in place."""
        if self.backend in ("cpu", "cuda") or isinstance(array, np.ndarray):
            return array
        return nm.asarray(array, device=self.device)

    def case(
        self,
        name: str,
        ours: Callable[..., Any],
        arrays: tuple[Any, ...],
        moved: int = 0,
        **peers: Callable[..., Any],
    ) -> Case:
        """Peers whose names start with "torch" get tensors, and the others run on the CPU only."""
        runs: dict[str, Callable[[], Any]] = {}
        for peer, run in peers.items():
            if peer.startswith("torch") and self.torch:
                runs[peer] = partial(run, *map(self.torch.as_tensor, arrays))
            elif not peer.startswith("torch") and not self.on_gpu:
                runs[peer] = partial(run, *arrays)
        return Case(name, partial(ours, *map(self.own, arrays), device=self.device), runs, moved)

    def seconds(self, run: Callable[[], Any], repeats: int, budget: float) -> float:
        synchronize = nm.device(self.device).synchronize

        def repeat() -> None:
            for _ in range(repeats):
                run()
            if self.backend not in ("cpu", "cuda"):
                synchronize()

        return median_seconds(repeat, self.on_gpu, budget)[0] / repeats
