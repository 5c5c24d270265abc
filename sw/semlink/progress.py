"""Progress on standard error, so that standard output stays the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(message: str) -> None:
    """Say that a slow step begins, or warn."""
    if listener := _listener.get():
        listener(message)
    else:
        console.print(message, style="dim")


@contextmanager
def announcing_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Hand this thread's announcements to `listener`, and not to standard error."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal; yields the function that advances it. Bars must not be nested."""
    if not console.is_terminal:
        yield lambda amount: None
        return
    from rich.progress import Progress

    with Progress(console=console, transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
