"""How everything is timed."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any


def median_seconds(run: Callable[[], Any], on_gpu: bool, budget: float) -> tuple[float, Any]:
    """After a warm-up, repeats for `budget` seconds, and three times if five budgets allow."""
    times: list[float] = []
    spent = 0.0
    while len(times) < 2 or spent < budget * (5 if len(times) < 4 else 1):
        result = None  # frees its memory for the next
        start = time.perf_counter()
        result = run()
        if on_gpu:
            sys.modules["torch"].cuda.synchronize()
        times.append(time.perf_counter() - start)
        spent += times[-1] if len(times) > 1 else 0
    return statistics.median(times[1:]), result
