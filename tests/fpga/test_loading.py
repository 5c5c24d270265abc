"""From an archive to a programmed FPGA, and each way in which that is refused."""

import asyncio
import dataclasses
import errno
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pynq
import pytest
from click.testing import CliRunner
from pynq.pl_server import global_state
from pynq.pl_server.device import DeviceMeta
from pynq.pl_server.embedded_device import BitstreamHandler

from semlink.cli import semlink
from semlink.errors import SemlinkError
from semlink.fpga import driver, host, open_fpga
from semlink.fpga.archive import BITSTREAM, HANDOFF, MANIFEST, Archive, overlay_shape
from semlink_sim.board import VirtualBoard, open_sim, virtual_archive


def flash(*arguments):
    return CliRunner().invoke(semlink, ["flash", *map(str, arguments)])


def test_flash_tests_an_archive_and_installs_it(on_a_board, altered, bundle):
    with pytest.raises(SemlinkError, match=r"No bitstream.*semlink build --model passthrough"):
        open_fpga("board", bundle)
    path = altered(virtual=False)
    report = json.loads(flash(path, "--model", bundle.folder, "--json").stdout)
    assert (report["known_answers"], report["clock_mhz"]) == ("passed", 100)
    path.unlink()
    with closing(open_fpga("board", bundle)) as fpga:
        assert str(fpga.archive.path) == report["installed_as"]


def test_flash_on_the_virtual_board():
    report = json.loads(flash("--fpga", "sim", "--polar-only", "--json").stdout)
    assert (report["fpga"], report["known_answers"]) == ("sim", "passed")
    assert json.loads(flash(report["archive"], "--fpga", "sim", "--json").stdout) == report


def test_the_archive_that_fits_is_found_among_others(on_a_board, altered, bundle, tmp_path):
    folder = tmp_path / "bitstreams"
    altered(path=folder / "other.zip", shape=1, virtual=False)
    (folder / "notes.zip").write_text("not an archive")
    with pytest.raises(SemlinkError, match=r"other\.zip was built with the encoder shape"):
        Archive.find(bundle)
    os.utime(altered(path=folder / "right.zip", virtual=False), (0, 0))
    assert Archive.find(bundle).path.name == "right.zip"


def test_one_program_holds_the_board_at_a_time(on_a_board, altered, bundle):
    archive = Archive.open(altered(virtual=False))
    with closing(driver.open_board(bundle, archive)), pytest.raises(SemlinkError, match="in use"):
        driver.open_board(bundle, archive)
    driver.open_board(None, archive).close()


def test_virtual_and_real_archives_are_kept_apart(on_a_board, archive, altered, bundle):
    with pytest.raises(SemlinkError, match="is for the virtual board"):
        driver.open_board(bundle, archive)
    with pytest.raises(SemlinkError, match="is for a real board"):
        open_sim(bundle, Archive.open(altered(virtual=False)))


def test_another_shape_is_refused_by_the_manifest_and_by_the_register(
    archive, analog_bundle, altered
):
    with pytest.raises(SemlinkError, match="does not fit the bundle"):
        open_sim(analog_bundle, archive)
    mislabelled = Archive.open(altered(shape=overlay_shape(analog_bundle)))
    with pytest.raises(SemlinkError, match="shape register reads"):
        open_sim(analog_bundle, mislabelled)


def test_each_core_s_id_is_checked(archive, libraries, bundle):
    swapped = dict(zip(libraries, reversed(libraries.values()), strict=True))
    with pytest.raises(SemlinkError, match="id register reads"):
        open_sim(bundle, virtual_archive(archive.manifest, swapped))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"members": {HANDOFF: None}}, r"lacks its semlink\.hwh"),
        ({"members": {BITSTREAM: None}}, r"lacks its semlink\.bit"),
        ({"members": {HANDOFF: lambda text: text[:300]}}, r"\.hwh file .* is damaged"),
        ({"members": {HANDOFF: lambda text: text.replace(b"0x4041", b"0x4042")}}, "0x40410000"),
        ({"members": {MANIFEST: lambda text: "[]"}}, "is damaged"),
        ({"format_version": 2}, "format version 2"),
        ({"version": 0}, "holds version 0 of the overlay"),
    ],
)
def test_a_bad_archive_is_refused_before_loading(change, message, altered, bundle, board):
    with pytest.raises(SemlinkError, match=message):
        open_sim(bundle, Archive.open(altered(**change)), board)
    assert not hasattr(board, "bitfile_name")


def test_a_truncated_archive_gets_one_message(archive, tmp_path):
    (path := tmp_path / "half.zip").write_bytes(archive.path.read_bytes()[:400])
    result = flash(path, "--polar-only")
    assert result.exit_code == 1
    assert "is damaged" in result.stderr


def test_a_bitstream_that_linux_refuses_gets_one_message(archive, bundle, board, monkeypatch):
    def download(bitstream, parser):
        raise OSError(errno.ETIMEDOUT, "Connection timed out")

    monkeypatch.setattr(board, "download", download)
    with pytest.raises(SemlinkError, match=r"pynq cannot load .*timed out"):
        open_sim(bundle, archive, board)


def test_pynq_s_cached_metadata_is_not_reused(archive, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(global_state, "STATE_DIR", str(tmp_path))
    bitstream = archive.unpack()
    state = {"bitfile_name": str(bitstream), "active_name": "earlier", "timestamp": "earlier"}
    stale = global_state.GlobalState(bitfile_hash=global_state.bitstream_hash(bitstream), **state)
    global_state.save_global_state(stale)
    assert BitstreamHandler(bitstream)._cache_exists()
    open_sim(bundle, archive).close()
    assert not BitstreamHandler(bitstream)._cache_exists()


@pytest.mark.filterwarnings("ignore:Setting frequency")
def test_the_clock_is_read_back_and_put_right(archive, bundle):
    assert open_sim(bundle, archive, VirtualBoard(pll_mhz=1600)).clock_mhz == 100
    slower = dataclasses.replace(archive.manifest, clock_mhz=89)
    with pytest.raises(SemlinkError, match=r"meets its timing at 89 MHz.*90\.9"):
        open_sim(bundle, dataclasses.replace(archive, manifest=slower))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("laptop", "has no FPGA"),
        ("user", "Only root"),
        ("shell", "XILINX_XRT is not set"),
        ("interpreter", "not PYNQ's own Python"),
        ("image", "finds no device"),
    ],
)
def test_each_cause_of_no_devices_found_is_named(fault, message, tmp_path, monkeypatch):
    monkeypatch.setattr(host, "FPGA_MANAGER", tmp_path / "none" if fault == "laptop" else tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: 1000 if fault == "user" else 0)
    monkeypatch.setenv("XILINX_XRT", "" if fault == "shell" else "/usr")
    monkeypatch.setattr(pynq.Device, "_devices", [], raising=False)
    if fault == "interpreter":
        monkeypatch.setitem(sys.modules, "pynq", None)
    with pytest.raises(SemlinkError, match=message):
        open_fpga("board")


def test_the_device_is_found_from_a_worker_thread(board, tmp_path, monkeypatch):
    def probe():
        asyncio.get_event_loop().close()  # as pynq's XrtDevice does, it asks for the thread's loop
        return [board]

    monkeypatch.setattr(host, "FPGA_MANAGER", tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setenv("XILINX_XRT", "/usr")
    monkeypatch.setattr(DeviceMeta, "_subclasses", {0: SimpleNamespace(_probe_=probe)})
    monkeypatch.setattr(pynq.Device, "_devices", [], raising=False)
    del pynq.Device._devices  # so that pynq probes; it is put back as it was afterwards
    with ThreadPoolExecutor(1) as worker:
        assert worker.submit(host.find_device).result() is board
