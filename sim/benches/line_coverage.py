"""Verilator's line coverage of a bench run: pass `FLAGS` to `simulate`, then read its folder."""

import linecache
import re

FLAGS = ["--coverage-line"]

# Yosys opens each combinational block with this empty branch on a constant, to make it run once.
NOT_LOGIC = re.compile(r"if \(\\\$auto\$verilog_backend\S+ \) begin end")


def line_coverage(folder):
    """Counts of the blocks and branches that ran and that exist, and where the others are."""
    total, missed = 0, []
    for record, count in re.findall(r"C '(.*)' (\d+)", (folder / "coverage.dat").read_text()):
        point = dict(field.split("\x02") for field in record.split("\x01")[1:])
        if not NOT_LOGIC.search(linecache.getline(point["f"], int(point["l"]))):
            total += 1
            if not int(count):
                missed.append(f"{point['f']}:{point['l']} {point['o']} in {point['h']}")
    return total - len(missed), total, missed
