"""Running Vivado on a project folder."""

from __future__ import annotations

import shutil
import subprocess
import sys

from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.fpga.archive import BUILT, Archive
from semlink_hw.tools import find_program
from semlink_hw.vivado.project import SCRIPT, Project

ARGUMENTS = ("-mode", "batch", "-notrace", "-source", SCRIPT)
FAILURE = "failure.txt"  # where the script says why it stopped


def build_bitstream(project: Project) -> Archive:
    """The checked archive, in `bitstreams/`. Vivado's progress goes to standard error."""
    vivado = find_program("vivado")
    if vivado is None:
        raise SemlinkError(
            f"Vivado is not on the PATH, so no bitstream was made. The project is ready in "
            f"{project.folder}. Copy that folder to a machine with Vivado 2022.1 or 2024.1, which "
            f"needs no semlink, and run this in it:\n  vivado {' '.join(ARGUMENTS)}\n"
            f"That makes {project.archive.name}, for `semlink flash` on the board."
        )
    failure = project.folder / FAILURE
    for stale in (project.archive, failure):
        stale.unlink(missing_ok=True)
    run = subprocess.run([vivado, *ARGUMENTS], cwd=project.folder, stdout=sys.__stderr__)
    if run.returncode or not project.archive.exists():
        cause = failure.read_text().strip() if failure.exists() else "Vivado stopped early."
        raise SemlinkError(f"{cause} The log is {project.folder / 'vivado.log'}.")
    path = BUILT / Archive.open(project.archive).path.name
    with atomic_path(path) as scratch:
        shutil.copyfile(project.archive, scratch)
    return Archive.open(path)
