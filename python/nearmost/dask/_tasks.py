"""Makes Dask's tasks, and runs them on a client or on Dask's local default."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

import dask
from dask.callbacks import Callback as LocalCallback
from distributed import as_completed, futures_of, get_client, get_worker

from nearmost._call import ProgressLike
from nearmost._devices import using
from nearmost._progress import progress_bar

Task = Any
"""A Delayed, whose value is on a worker."""

# A wider tree takes fewer rounds, and has more of its parts in one worker's memory at a time.
_BRANCHES = 8


def task(function: Callable[..., Any], *arguments: Any) -> Task:
    # The scheduler learns how long tasks take by the start of their keys.
    key = f"nearmost_{function.__name__.strip('_')}-{uuid4().hex}"
    return dask.delayed(_on_worker)(function, *arguments, dask_key_name=key)


def shared(value: Any) -> Task:
    """Sent to the cluster once, however many tasks take it."""
    return dask.delayed(value, traverse=False, pure=False)


def tree(join: Callable[..., Any], parts: Sequence[Task], *arguments: Any) -> Task:
    """Joins neighbouring parts, in their order, until one is left."""
    while len(parts) > 1:
        runs = (list(parts[i : i + _BRANCHES]) for i in range(0, len(parts), _BRANCHES))
        parts = [task(join, run, *arguments) if len(run) > 1 else run[0] for run in runs]
    return parts[0]


class Cluster:
    def __init__(self, client: Any) -> None:
        if client is None:
            with suppress(ValueError):
                client = get_client()
        elif not hasattr(client, "scheduler_info"):
            raise TypeError(f"client is {client!r}; pass a distributed.Client, or None")
        self._client = client

    def keep(self, tasks: Sequence[Task], progress: ProgressLike = None) -> list[Task]:
        """Runs the tasks and waits. The values stay on the workers, and are made again if lost.

        None may be of a class derived from tuple, which Dask would take apart.
        """
        if progress is True:
            with progress_bar("dask") as callback:
                return self.keep(tasks, callback)
        if progress and not callable(progress):
            raise TypeError(f"progress is {progress!r}; pass True or a function of (done, total)")
        report = progress or (lambda done, total: None)
        if self._client is None:

            def after_task(key: Any, value: Any, graph: Any, state: Any, worker: Any) -> None:
                done = len(state["finished"])
                report(done, done + sum(len(state[it]) for it in ("ready", "waiting", "running")))

            callbacks = [LocalCallback(posttask=after_task)._callback]
            return list(dask.persist(*tasks, callbacks=callbacks if progress else None))
        kept = self._client.persist(list(tasks))
        futures = futures_of(kept)
        for done, future in enumerate(as_completed(futures, loop=self._client.loop), 1):
            if future.status != "finished":
                future.result()
            report(done, len(futures))
        return list(kept)

    def fetch(self, tasks: Sequence[Task]) -> list[Any]:
        if self._client is None:
            return list(dask.compute(*tasks))
        return list(self._client.compute(list(tasks), sync=True))


def _on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask sets OMP_NUM_THREADS to 1, which would leave a machine with one chunk nearly idle."""
    try:
        threads = get_worker().state.nthreads
    except ValueError:  # a local scheduler
        threads = None
    with using(threads=threads):
        return function(*arguments)
