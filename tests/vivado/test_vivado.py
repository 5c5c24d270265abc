"""The Vivado project, run by a real tclsh with stand-ins for Vivado's commands.

This shows that the scripts agree with the RTL, the driver and the virtual board. It cannot show
that Vivado accepts each property, or that the design meets its timing.
"""

import json
import os
import re
import shutil
import subprocess
import zipfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from semlink import Bundle
from semlink.fpga.archive import Archive, OverlayManifest
from semlink.fpga.design import CORES, INSTANCE, STREAM_BITS, TOP
from semlink_hw import tools
from semlink_hw.vivado.project import write_project
from semlink_sim.board import open_sim, virtual_archive
from semlink_sim.handoff import handoff
from semlink_sim.verilated import compile_core

STAND_INS = Path(__file__).parent
WORKING = {"PROGRESS": "100%", "SETUP_SLACK": "0.412", "HOLD_SLACK": "0.031"}

# The pins and buses that AMD's guides give each block, for this configuration.
CLOCKS = {
    "processing_system7": ["M_AXI_GP0_ACLK", "S_AXI_HP0_ACLK"],
    "proc_sys_reset": ["slowest_sync_clk"],
    "axi_dma": ["s_axi_lite_aclk", "m_axi_mm2s_aclk", "m_axi_s2mm_aclk"],
}
BUSES = {
    "processing_system7": ["M_AXI_GP0", "S_AXI_HP0"],
    "axi_dma": ["S_AXI_LITE", "M_AXI_MM2S", "M_AXI_S2MM", "M_AXIS_MM2S", "S_AXIS_S2MM"],
}

pytestmark = pytest.mark.skipif(not shutil.which("tclsh"), reason="needs tclsh")


@pytest.fixture
def vivado(monkeypatch):
    monkeypatch.setenv("PATH", f"{STAND_INS}{os.pathsep}{os.environ['PATH']}")
    for name, value in WORKING.items():
        monkeypatch.setenv(name, value)


class Design:
    """What the scripts asked of Vivado, in a folder that was moved after it was written."""

    def __init__(self, scratch):
        write_project(Bundle.open("digits"), scratch / "written")
        self.folder = (scratch / "written").rename(scratch / "moved elsewhere")
        command = [STAND_INS / "vivado", "-source", "build.tcl"]
        subprocess.run(command, cwd=self.folder, env={**os.environ, **WORKING}, check=True)
        lines = (self.folder / "calls.tsv").read_text().splitlines()
        self.calls = [line.split("\t") for line in lines]
        cells = self.called("create_bd_cell")
        self.kinds = {cell: kind.split(":")[-2:][0] for *_, kind, cell in cells}
        top = (self.folder / "rtl" / f"{TOP}.v").read_text()
        ports = re.findall(r"(?:input|output) wire (?:\[(\d+):0\] )?(\w+)", top)
        self.widths = {name: int(high or 0) + 1 for high, name in ports}

    def called(self, name):
        return [call[1:] for call in self.calls if call[0] == name]

    def parameters(self, cell):
        (text,) = [call[1] for call in self.called("set_property") if call[-1] == cell]
        return dict(re.findall(r"CONFIG\.(\w+) ({.*?}|\S+)", text))

    def pins(self, table):
        return {f"{c}/{pin}" for c, kind in self.kinds.items() for pin in table.get(kind, [])}

    def interconnect_pins(self, suffix):
        for cell in (cell for cell, kind in self.kinds.items() if kind == "axi_interconnect"):
            counts = self.parameters(cell)
            for side in "SM":
                yield from (
                    f"{cell}/{side}{i:02}_{suffix}" for i in range(int(counts[f"NUM_{side}I"]))
                )
            if suffix != "AXI":
                yield f"{cell}/{suffix}"


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return Design(tmp_path_factory.mktemp("project"))


def test_every_clock_and_reset_is_driven_once(design):
    resets = design.pins({"axi_dma": ["axi_resetn"], TOP: ["aresetn"]})
    clocks = design.pins({**CLOCKS, TOP: ["aclk"]})
    assert {"aclk", "aresetn"} <= set(design.widths)
    assert sorted(design.called("connect_bd_net")) == sorted(
        [["ps7/FCLK_RESET0_N", "reset/ext_reset_in"]]
        + [["ps7/FCLK_CLK0", pin] for pin in (*clocks, *design.interconnect_pins("ACLK"))]
        + [
            ["reset/peripheral_aresetn", pin]
            for pin in (*resets, *design.interconnect_pins("ARESETN"))
        ]
    )


def test_every_bus_joins_one_master_to_one_slave(design):
    own = {name.rpartition("_")[0] for name in design.widths if "_" in name}
    links = design.called("connect_bd_intf_net")
    buses = [*design.pins({**BUSES, TOP: own}), *design.interconnect_pins("AXI")]
    assert Counter(end for link in links for end in link) == Counter(buses)
    for link in links:
        assert {end.partition("/")[2][0].upper() for end in link} == {"M", "S"}
        assert len({"axis" in end.lower() for end in link}) == 1


def test_each_core_streams_through_the_dma_that_the_driver_uses(design):
    links = design.called("connect_bd_intf_net")
    for core in CORES.values():
        dma = design.parameters(core.dma)
        assert [f"{core.dma}/M_AXIS_MM2S", f"{INSTANCE}/s_axis_{core.name}"] in links
        assert [f"{INSTANCE}/m_axis_{core.name}", f"{core.dma}/S_AXIS_S2MM"] in links
        assert int(dma["c_m_axis_mm2s_tdata_width"]) == design.widths[f"s_axis_{core.name}_tdata"]
        assert int(dma["c_s_axis_s2mm_tdata_width"]) == design.widths[f"m_axis_{core.name}_tdata"]
        assert (dma["c_sg_length_width"], dma["c_include_sg"]) == ("26", "0")
    assert int(design.parameters("ps7")["PCW_S_AXI_HP0_DATA_WIDTH"]) == STREAM_BITS


def test_addresses_and_dmas_are_those_of_the_virtual_board(design):
    virtual = ElementTree.fromstring(handoff(tuple(CORES.values())))
    mapped = {
        (space, segment.rpartition("/")[0]): (int(first, 16), int(span, 16))
        for _, first, _, span, _, space, segment, _ in design.called("assign_bd_address")
    }
    for entry in virtual.iter("MEMRANGE"):
        cell, bus = entry.get("INSTANCE"), entry.get("SLAVEBUSINTERFACE")
        first, span = mapped.pop(("ps7/Data", f"{cell}/{bus}"))
        assert (first, first + span - 1) == tuple(
            int(entry.get(k), 16) for k in ("BASEVALUE", "HIGHVALUE")
        )
        if cell == INSTANCE:
            assert span == 2 ** design.widths[f"{bus}_awaddr"]
    for core in CORES.values():
        parameters = virtual.iterfind(f".//MODULE[@INSTANCE='{core.dma}']//PARAMETER")
        assert design.parameters(core.dma) == {p.get("NAME"): p.get("VALUE") for p in parameters}
        for channel in ("MM2S", "S2MM"):
            assert mapped.pop((f"{core.dma}/Data_{channel}", "ps7/S_AXI_HP0")) == (0, 512 * 2**20)
    assert not mapped


def test_vivado_alone_makes_an_archive_that_the_driver_accepts(design):
    (path,) = design.folder.glob("*.zip")
    archive = Archive.open(path)
    archive.check(Bundle.open("digits"))
    assert archive.unpack().read_bytes() == bytes(range(256))
    assert archive.manifest.report == {
        "vivado": "2024.1",
        "lut": 30001,
        "ff": 20002,
        "dsp": 155,
        "bram36": 60.5,
        "setup_slack_ns": 0.412,
        "hold_slack_ns": 0.031,
        "power_w": 1.75,
    }
    assert b"power_w          1.750" in zipfile.ZipFile(path).read("report.txt")


def test_the_build_puts_the_archive_in_bitstreams(semlink, vivado):
    words = ("build", "--polar-only", "--until", "bitstream", "--clock-mhz", 90, "--json")
    report = json.loads(semlink(*words).stdout)
    assert (report["clock_mhz"], report["setup_slack_ns"]) == (83.333, 0.412)
    assert Archive.open(Path(report["archive"])).manifest.clock_mhz == 83.333
    assert [str(path) for path in Path("bitstreams").iterdir()] == [report["archive"]]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"SETUP_SLACK": "-1.3"}, "misses 100 MHz by 1.3 ns.*`--clock-mhz 83.33`"),
        ({"HOLD_SLACK": "-0.01"}, "hold time"),
        ({"PROGRESS": "60%"}, "place_design ERROR"),
    ],
)
def test_a_failed_build_says_why_and_leaves_no_archive(semlink, vivado, monkeypatch, fault, cause):
    monkeypatch.setenv(*next(iter(fault.items())))
    result = semlink("build", "--polar-only", "--until", "bitstream")
    assert result.exit_code == 1
    assert re.search(cause, result.stderr)
    assert not list(Path().rglob("*.zip"))


def test_the_clock_that_a_failure_names_is_the_clock_that_is_built(tmp_path):
    for named, built in (83.33, 83.333), (90.91, 90.909), (100, 100):
        assert write_project(None, tmp_path, clock_mhz=named).clock_mhz == built


def test_without_vivado_the_folder_is_left_with_instructions(semlink, monkeypatch, tmp_path):
    monkeypatch.setattr(tools, "search_path", lambda: str(tmp_path))
    result = semlink("build", "--polar-only", "--until", "bitstream")
    assert result.exit_code == 1
    assert "vivado -mode batch -notrace -source build.tcl" in result.stderr
    assert Path("build/polar-only/vivado/build.tcl").is_file()
    assert not Path("bitstreams").exists()


def test_the_hls_route_adds_what_vitis_makes_of_each_kernel(semlink, vivado):
    assert semlink("build", "--until", "bitstream", "--flow", "hls").exit_code == 0
    folder = Path("build/digits/vivado")
    added = re.search(r"add_files\t-norecurse\t(.*)", (folder / "calls.tsv").read_text())[1].split()
    kernels = [path.stem for path in folder.glob("hls/*.tcl")]
    assert len(kernels) == 1 + sum(
        s.op in ("conv", "dense") for s in Bundle.open("digits").encoder.steps
    )
    assert sorted(Path(name).stem for name in added if name.startswith("hls/")) == sorted(kernels)
    assert "polar_kernel" in (folder / "rtl/polar_decoder.v").read_text()


@pytest.mark.slow
def test_the_moved_sources_simulate_with_no_cache(design, monkeypatch, tmp_path):
    monkeypatch.setenv("SEMLINK_CACHE", str(tmp_path))
    names = re.search(r"set sources {(.*)}", (design.folder / "settings.tcl").read_text())[1]
    sources = {name: (design.folder / "rtl" / name).read_text() for name in names.split()}
    libraries = {name: compile_core(core.module, sources) for name, core in CORES.items()}
    bundle = Bundle.open("digits")
    archive = virtual_archive(OverlayManifest.of(bundle, virtual=True), libraries)
    with closing(open_sim(bundle, archive)) as fpga:
        fpga.self_test()
        assert fpga.report()["encoder_cycles_per_tile"] <= 3000
    assert not (tmp_path / "encoders").exists()
