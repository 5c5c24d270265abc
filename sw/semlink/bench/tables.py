"""A benchmark's report as Markdown, which reads as well in a terminal as on a page."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import groupby
from textwrap import fill
from typing import Any

import numpy as np

Report = Mapping[str, Any]
ASSUMED_CLOCK_HZ = 100e6


def computer() -> dict[str, Any]:
    return {
        "machine": platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "accelerators": [name for name in ("numba", "onnxruntime") if find_spec(name)],
    }


def markdown(report: Report) -> str:
    about = report["computer"]
    blocks = [
        f"{about['machine']}, {about['cores']} cores, Python {about['python']}, NumPy "
        f"{about['numpy']}, {' and '.join(about['accelerators']) or 'no accelerator'}."
    ]
    if "stages" in report:
        blocks += _stages(report["stages"])
    if "scaling" in report:
        blocks += _scaling(report["scaling"])
    if "interrupted" in report:
        blocks.append("Interrupted: the rest was not measured.")
    return "\n\n".join(blocks)


def _stages(report: Report) -> Iterator[str]:
    yield f"### Stages of {report['model']}"
    compared, simulated = "fpga_ms" in report["loads"][0], report["simulated"]
    heading = ["Load", "Stage", "Processor"]
    if compared:
        heading += ["Simulator"] if simulated else ["FPGA", "Speed-up"]
        yield fill(
            f"The FPGA `{report['fpga']}` is SIMULATED. Its times are those of software, and say "
            "nothing of a board's."
            if simulated
            else f"The times of the FPGA `{report['fpga']}` include its driver, the DMA and any "
            "network. The processor is this computer's.",
            100,
        )
    rows = []
    for load in report["loads"]:
        title, processor_ms = f"a {load['load']} of {load['tiles']}", load["processor_ms"]
        fpga_ms = load.get("fpga_ms", {})
        totals = sum(processor_ms.values()), sum({**processor_ms, **fpga_ms}.values())
        times = [(stage, ms, fpga_ms.get(stage)) for stage, ms in processor_ms.items()]
        for stage, own_ms, other_ms in (*times, ("all", *totals)):
            other = [_time(other_ms / 1e3), f"{own_ms / other_ms:.1f}x"] if other_ms else ["", ""]
            rows.append([title, stage, _time(own_ms / 1e3), *other][: len(heading)])
            title = ""
    yield _table(heading, rows, labels=2)
    if report["cycles"]:
        heading = ["Counted in the RTL", "Cycles", f"Assuming {ASSUMED_CLOCK_HZ / 1e6:g} MHz"]
        counts = report["cycles"].items()
        rows = [[name, f"{n:,.0f}", _time(n / ASSUMED_CLOCK_HZ)] for name, n in counts]
        yield _table(heading, rows, labels=1)


def _scaling(report: Report) -> Iterator[str]:
    yield "### Features"
    rows = []
    for feature, cases in groupby(report["cases"], key=lambda case: case["feature"]):
        for case in cases:
            figures = ["failed", "", ""]
            if "error" not in case:
                figures = [_time(case["wall_s"]), _time(case["cpu_s"]), f"{case['peak_mb']:.0f} MB"]
            rows.append([feature, case["input"], case["through"], *figures])
            feature = ""
    yield _table(["Feature", "Input", "Through", "Wall", "CPU", "Peak"], rows, labels=3)
    for case in report["cases"]:
        if "error" in case:
            yield f"{case['feature']}, {case['input']}, {case['through']} failed: {case['error']}"
    if report["not_installed"]:
        yield f"Left out, as it is not installed: what needs {', '.join(report['not_installed'])}."


def _time(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]], *, labels: int) -> str:
    """The first `labels` columns are set to the left, and the figures to the right."""
    columns = []
    for number, (title, *cells) in enumerate(zip(heading, *rows, strict=True)):
        width = max(map(len, (title, *cells)))
        pad, rule = (str.ljust, "-") if number < labels else (str.rjust, ":")
        columns.append([pad(cell, width) for cell in (title, rule.rjust(width, "-"), *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
