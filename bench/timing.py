"""How everything is timed."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any


def median_seconds(run: Callable[[], Any], on_gpu: bool, budget: float) -> tuple[float, Any]:
    """After a warm-up, repeats for `budget` seconds and at least three times."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < budget:
        result = None  # frees its memory for the next
        start = time.perf_counter()
        result = run()
        if on_gpu:
            sys.modules["torch"].cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), result
