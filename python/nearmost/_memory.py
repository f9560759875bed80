"""A device's memory pool."""

from typing import NamedTuple

from nearmost import _core
from nearmost._arguments import integer, text


class MemoryStats(NamedTuple):
    """In bytes, since the process began."""

    in_use: int
    cached: int
    peak: int
    """Of `in_use`."""
    hit_rate: float
    allocations: int
    hits: int
    """Allocations that took no new memory from the system."""
    uploaded: int
    downloaded: int
    upload_bandwidth: float
    """Bytes a second, over the copies of at least 1 MiB; 0 before the first."""
    download_bandwidth: float


class Memory:
    """The pool from which nearmost takes all of its memory on one device."""

    __slots__ = ("_pool",)

    def __init__(self, device: str) -> None:
        self._pool = _core.DeviceMemory(device)

    @property
    def limit(self) -> int | None:
        """Of the bytes in use and cached together.

        Search, k-means and `pairwise` stream host rows that do not fit. Any other allocation beyond
        it is a `DeviceError`.
        """
        return self._pool.limit()

    @limit.setter
    def limit(self, limit: int | None) -> None:
        self._pool.set_limit(None if limit is None else integer("limit", limit))

    @property
    def policy(self) -> str:
        """What becomes of freed memory: "adaptive", "conservative" or "aggressive"."""
        return self._pool.policy()

    @policy.setter
    def policy(self, policy: str) -> None:
        self._pool.set_policy(text("policy", policy))

    def stats(self) -> MemoryStats:
        return MemoryStats(*self._pool.stats())

    def trim(self) -> None:
        """Gives back what is cached."""
        self._pool.trim()
