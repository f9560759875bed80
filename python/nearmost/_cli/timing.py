"""Times the main calls on every device against the CPU."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import nearmost as nm

_QUERIES = 1000
_PAIRWISE_ROWS = 4000
_TOKENS = 128
_SECONDS = 0.3
# Two devices may each be this far from float64, on either side.
_TOLERANCE = 2e-5


class Timing(NamedTuple):
    task: str
    device: str
    from_host: float
    """Seconds, transfers included."""
    resident: float
    """Seconds, with the arrays already on the device."""
    agrees: bool
    """With the CPU's answer, or for the CPU with that of its plainest kernels."""


class Task(NamedTuple):
    name: str
    arrays: tuple[Any, ...]
    run: Callable[..., Any]
    agree: Callable[[Any, Any], bool]


def built_in_rows(count: int = 100_000, width: int = 128) -> np.ndarray[Any, Any]:
    """Near a surface of few dimensions, as embeddings are."""
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((16, width), np.float32) / 4
    return np.asarray(np.tanh(rng.standard_normal((count, 16), np.float32) @ mixing))


def tasks_for(rows: np.ndarray[Any, Any]) -> list[Task]:
    queries = np.ascontiguousarray(rows[:: -(-len(rows) // _QUERIES)])
    some, clusters = rows[:_PAIRWISE_ROWS], min(256, len(queries))
    length = min(_TOKENS, len(rows))
    tokens = rows[: len(rows) // length * length].reshape(-1, length, rows.shape[1])

    def search(data: Any, asked: Any, device: str) -> Any:
        return nm.knn(data, asked, 10, device=device).distances

    def cluster(data: Any, start: Any, device: str) -> Any:
        return nm.kmeans(data, clusters, init=start, max_iter=10, tol=0, device=device)

    def fits_agree(fit: Any, other: Any) -> bool:
        """A last digit can move a label, and then the centres. So each is held to its own."""
        nearest = nm.knn(np.asarray(fit.centers), rows, 1, device="cpu").distances[:, 0]
        return _agree(fit.distances, nearest) and math.isclose(
            fit.inertia, other.inertia, rel_tol=0.05
        )

    return [
        Task(f"search, {len(queries):,} queries", (rows, queries), search, _agree),
        Task(f"k-means, k={clusters}", (rows, queries[:clusters]), cluster, fits_agree),
        Task(f"pairwise, {len(some):,} rows", (some,), nm.pairwise, _agree),
        Task(f"pooling, {length} tokens", (tokens,), nm.pool, _agree),
    ]


def time_task(task: Task, devices: list[nm.Device]) -> Iterator[Timing]:
    """The first of the devices is the CPU."""
    expected = task.run(*task.arrays, device=f"cpu/{devices[0].variants[-1]}")
    for device in devices:
        from_host, answer = _median(partial(task.run, *task.arrays, device=device), device)
        loaded = [nm.asarray(array, device=device) for array in task.arrays]
        resident, same = _median(partial(task.run, *loaded, device=device), device)
        agrees = task.agree(answer, expected) and task.agree(same, expected)
        yield Timing(task.name, device.name, from_host, resident, agrees)


def table_of(timings: list[Timing]) -> str:
    lines = [f"{'task':26}{'device':9}{'from the host':>22}{'on the device':>22}  answers"]
    for each in timings:
        cells = (
            f"{seconds * 1e3:11.2f} ms{speed_up(timings, each, seconds):7.1f}x"
            for seconds in (each.from_host, each.resident)
        )
        verdict = "agree" if each.agrees else "DIFFER"
        lines.append(f"{each.task:26}{each.device:9}{''.join(cells)}  {verdict}")
    return "\n".join(lines)


def speed_up(timings: list[Timing], timing: Timing, seconds: float) -> float:
    """Over the CPU on host arrays."""
    return next(each.from_host for each in timings if each.task == timing.task) / seconds


def advice_for(timings: list[Timing]) -> Iterator[str]:
    if all(each.device == "cpu" for each in timings):
        for backend, reason in nm.absent_backends().items():
            yield f"Use the CPU. There is no {backend} device: {reason}."
        return
    for task in dict.fromkeys(each.task for each in timings):
        own = [each for each in timings if each.task == task]
        from_host = min(own, key=lambda each: each.from_host)
        resident = min(own, key=lambda each: each.resident)
        advice = f"{task}: use {from_host.device}"
        if resident.device != "cpu" and 1.5 * resident.resident < from_host.from_host:
            gain = from_host.from_host / resident.resident
            advice += f"; {gain:.1f}x that with the data kept on {resident.device} by nm.asarray"
        yield advice + "."


def _median(run: Callable[[], Any], device: nm.Device) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < _SECONDS:
        start = time.perf_counter()
        answer = run()
        device.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), answer


def _agree(answer: Any, expected: Any) -> bool:
    answer, expected = np.asarray(answer), np.asarray(expected)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(answer, expected, rtol=0, atol=_TOLERANCE * size))
