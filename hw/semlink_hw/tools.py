"""Finding Verilator, and the environment in which its output compiles."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sysconfig
from functools import cache
from pathlib import Path

from semlink.errors import SemlinkError

SCRIPTS = Path(sysconfig.get_path("scripts"))
OLDEST_VERILATOR = (5, 36)  # older ones cannot parse FINN's RTL


def search_path() -> str:
    """The PATH, led by this Python environment's programs even if it is not activated."""
    return os.pathsep.join([str(SCRIPTS), os.environ.get("PATH", "")])


def find_program(name: str) -> str | None:
    return shutil.which(name, path=search_path())


@cache
def verilator_version() -> str:
    """What `verilator --version` prints; an error unless that Verilator can be used."""
    program = find_program("verilator")
    if program is None:
        raise SemlinkError("Verilator is not installed. Run `semlink setup`.")
    banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout.strip()
    # The PyPI wheel is recent enough, but prints no number.
    number = re.match(r"Verilator (\d+)\.(\d+)", banner)
    if not banner or (number and tuple(map(int, number.groups())) < OLDEST_VERILATOR):
        raise SemlinkError(f"{program} is not Verilator 5.036 or newer. Run `semlink setup`.")
    return banner


def verilator_environment() -> dict[str, str]:
    """The environment for `verilator` and for the `make` that compiles its output."""
    verilator_version()
    for program in ("g++", "make"):
        if not find_program(program):
            raise SemlinkError(f"Simulation needs {program}. Run `semlink setup`.")
    # conda-forge's makefile names conda's own compiler, and the wheel's lacks the header flag.
    flags = f"-j{os.cpu_count()} CXX=g++ LINK=g++ AR=ar CFG_CXXFLAGS_PCH_I=-include"
    if find_program("ccache"):
        flags += " OBJCACHE=ccache"
    return {**os.environ, "PATH": search_path(), "MAKEFLAGS": flags}
