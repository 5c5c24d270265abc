"""When the compiled decoder takes over from NumPy.

Importing numba and loading the kernel takes half a second, and compiling it the first time takes
several. That is far longer than NumPy needs for a few pictures, so small jobs never start it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

FREE_CALLS = 8
FREE_LLRS = 1 << 22

_calls = _llrs = 0


def accelerate() -> None:
    """Have `PolarCode.decode` use numba, if it is installed, from its next call on."""
    global _calls
    _calls = FREE_CALLS


def compiled_decoder(llrs: int) -> Callable[..., Any] | None:
    """The kernel, once this process has decoded enough to be worth it, counting `llrs` more."""
    global _calls, _llrs
    _calls, _llrs = _calls + 1, _llrs + llrs
    return _load() if _calls > FREE_CALLS or _llrs >= FREE_LLRS else None


@cache
def _load() -> Callable[..., Any] | None:
    if not find_spec("numba"):
        return None
    from semlink.polar.kernels.fast_ssc import decode

    return decode
