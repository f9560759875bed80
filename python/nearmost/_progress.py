"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Callback = Callable[[int, int], object]


@contextmanager
def progress_bar(label: str, *, transient: bool = False) -> Iterator[Callback]:
    """A bar on standard error, and the callback that moves it."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console,
        transient=transient,
        disable=transient and not console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
