"""A core's RTL, compiled by Verilator with `harness.cpp` into a library that Python calls."""

from __future__ import annotations

import ctypes
import platform
import shutil
import subprocess
import weakref
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int32, c_uint32, c_void_p
from enum import IntEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from semlink.cache import cached_build, content_key
from semlink.errors import SemlinkError
from semlink.progress import announce
from semlink_hw.tools import verilator_environment, verilator_version

HARNESS = Path(__file__).with_name("harness.cpp")
LIBRARIES, LIBRARY = "simulators", "core.so"  # the cache folder, and the file in each entry
LANGUAGE_FLAGS = ["--assert", "--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"]
LIBRARY_FLAGS = [
    *("--cc", "--exe", "--build", "--prefix", "Vcore", "-O3", "-o", f"../{LIBRARY}"),
    *("--x-assign", "fast", "--x-initial", "fast"),
    *("-CFLAGS", "-fPIC -fvisibility=hidden", "-LDFLAGS", "-shared"),
    *("-MAKEFLAGS", "OPT_FAST=-O1 OPT_SLOW=-O0 OPT_GLOBAL=-O0"),
]
FAULTS = {
    1: "A register access got no answer from the RTL, which would have hung a real board.",
    2: "An assertion in the RTL failed; Verilator has printed which.",
}


class State(IntEnum):
    STOPPED = 0
    MOVING = 1
    FINISHED = 2
    OVERRUN = 3  # a beat came for which the buffer had no room


class Transfer(ctypes.Structure):
    """A buffer that the harness streams into the core, or fills from it. Sizes are in bytes."""

    _fields_ = (("memory", c_void_p), ("length", c_uint32), ("moved", c_uint32), ("state", c_int32))


def compile_core(top: str, sources: Mapping[str, str]) -> Path:
    """The library for the module `top`, which has a core's ports. It is built once."""
    flags = [*LANGUAGE_FLAGS, *LIBRARY_FLAGS, "--top-module", top]
    command = ["verilator", *flags, *sources, HARNESS.name]

    def build(folder: Path) -> None:
        announce(f"Compiling {top} with Verilator; this is done once")
        log = folder / "build.log"
        # Not in the cache, whose path may have a space in it, which `make` refuses.
        with TemporaryDirectory() as scratch, log.open("w") as output:
            for name, text in {**sources, HARNESS.name: HARNESS.read_text()}.items():
                Path(scratch, name).write_text(text)
            environment = verilator_environment()
            if subprocess.call(command, cwd=scratch, env=environment, stdout=output, stderr=output):
                raise SemlinkError(f"Verilator could not compile {top}. See {log}.")
            shutil.move(Path(scratch, LIBRARY), folder)

    key = content_key(verilator_version(), platform.machine(), HARNESS, *command, *sources.values())
    return cached_build(LIBRARIES, key, build) / LIBRARY


class VerilatedCore:
    """One core, out of reset. Its clock runs only during calls."""

    def __init__(self, library: Path) -> None:
        self.source, self.sink = Transfer(), Transfer()
        self._library = c = ctypes.CDLL(str(library))
        c.harness_create.argtypes, c.harness_create.restype = [POINTER(Transfer)] * 2, c_void_p
        c.harness_destroy.argtypes = c.harness_drop_held.argtypes = [c_void_p]
        c.harness_run.argtypes = [c_void_p, c_uint32]
        c.harness_write.argtypes = [c_void_p, c_uint32, c_char_p, c_uint32]
        c.harness_read.argtypes = [c_void_p, c_uint32, POINTER(c_uint32)]
        self._harness = c.harness_create(self.source, self.sink)
        weakref.finalize(self, c.harness_destroy, self._harness).atexit = False

    def run(self, cycles: int) -> None:
        """Clock the core for `cycles`, or until neither transfer is moving."""
        _check(self._library.harness_run(self._harness, cycles))

    def drop_held_beats(self) -> None:
        """Forget the output that was taken with no transfer to put it in."""
        self._library.harness_drop_held(self._harness)

    def read(self, offset: int) -> int:
        word = c_uint32()
        _check(self._library.harness_read(self._harness, offset, byref(word)))
        return word.value

    def write(self, offset: int, data: bytes) -> None:
        _check(self._library.harness_write(self._harness, offset, data, len(data) // 4))


def _check(fault: int) -> None:
    if fault:
        raise SemlinkError(FAULTS[fault])
