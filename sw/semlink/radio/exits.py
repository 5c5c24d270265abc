"""Running a clean-up on every way out of Python, for scripts that never close their radio."""

from __future__ import annotations

import atexit
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Left alone, these end Python without any clean-up. SIGHUP is what a dropped SSH login sends.
_ABRUPT = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def on_every_exit(clean_up: Callable[[], None]) -> Iterator[None]:
    """While this lasts, `clean_up` runs if Python ends. A program's own handlers are kept."""
    taken = [n for n in _ABRUPT if _in_main_thread() and signal.getsignal(n) is signal.SIG_DFL]
    atexit.register(clean_up)
    for number in taken:
        signal.signal(number, _exit)
    try:
        yield
    finally:
        atexit.unregister(clean_up)
        for number in taken:
            if _in_main_thread() and signal.getsignal(number) is _exit:
                signal.signal(number, signal.SIG_DFL)


def _exit(number: int, _frame: object) -> None:
    sys.exit(128 + number)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
