"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Callback = Callable[[int, int], object]


@contextmanager
def progress_bar(label: str, *, transient: bool = False) -> Iterator[Callback]:
    """A bar on standard error, and the callback that moves it."""
    if transient and not sys.stderr.isatty():  # nothing would show, so Rich need not be loaded
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True),
        transient=transient,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
