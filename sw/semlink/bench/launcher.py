"""Runs a command, and then prints its times and peak memory: `python launcher.py COMMAND...`.

On Linux a process inherits its parent's peak memory, so the parent has to be as small as this.
"""

import json
import os
import sys
import time

_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


def main(*command: str) -> int:
    started_s = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    figures = {
        "wall_s": time.perf_counter() - started_s,
        "cpu_s": usage.ru_utime + usage.ru_stime,
        "peak_mb": usage.ru_maxrss * _BYTES_PER_UNIT / 1e6,
    }
    print(json.dumps(figures))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
