"""How the kernels are compiled, cached and spread over threads."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba

from semlink.cache import cache_dir, content_key

# numba would notice a change to a kernel's own file, but not to the parts and constants in it.
_HERE = Path(__file__).parent
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "llr.py", _HERE.parent / "schedule.py"]
_CACHE = cache_dir("numba") / content_key(*_SOURCES)

# A part of a kernel. It allocates nothing, so it needs no reference counts.
inlined = numba.njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, error_model="numpy")


def kernel(function: Callable[..., Any]) -> Any:
    """A function that is compiled at its first call, cached on disk, and run without the GIL."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = usual


def in_threads(work: Callable[[slice], None], count: int, grain: int, threads: int | None) -> None:
    """Call `work` on slices of `count` frames, each `grain` long. By default every core helps."""
    if count <= grain:
        work(slice(count))
        return
    pieces = [slice(start, start + grain) for start in range(0, count, grain)]
    threads = min(threads or numba.config.NUMBA_NUM_THREADS, len(pieces))
    if threads <= 1:
        for piece in pieces:
            work(piece)
        return
    # A pool that lives for one call survives a fork, which numba's own threads may not.
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, pieces))
