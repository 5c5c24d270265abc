"""`semlink doctor` names the first stage that fails, and its remedy."""

import json
import sys

import pytest
from click.testing import CliRunner

from semlink import doctor
from semlink.cli import semlink
from semlink.fpga import chains
from semlink.fpga.archive import HANDOFF
from semlink_sim.dma import Channel

BOARD_STAGES = ["model", "permissions", "overlay", "DMA", "polar decoder", "transmit chain"]


def examine(*arguments):
    """The details of the stages that passed and of those that failed, by name."""
    result = CliRunner().invoke(semlink, ["doctor", *map(str, arguments), "--json"])
    report = json.loads(result.stdout)
    passed, failed = (
        {check["name"]: check["detail"] for check in report["checks"] if check["ok"] == ok}
        for ok in (True, False)
    )
    assert (result.exit_code, report["ok"]) == ((1, False) if failed else (0, True))
    return passed, failed


@pytest.fixture
def examine_board(on_a_board, altered, bundle, tmp_path):
    def run(**changes):
        altered(path=tmp_path / "bitstreams" / "built.zip", virtual=False, **changes)
        return examine("--fpga", "board", "--model", bundle.folder)

    return run


def test_the_virtual_devices_are_healthy():
    passed, failed = examine("--fpga", "sim", "--polar-only", "--radio", "sim")
    assert not failed
    assert list(passed)[2:] == ["overlay", "DMA", "polar decoder", "libiio", "RF loopback"]


def test_a_plain_install_is_healthy_and_says_what_was_not_checked(monkeypatch):
    monkeypatch.setattr(doctor, "find_spec", lambda name: None)
    for package in ("pynq", "adi", "iio", "torch", "onnxruntime"):
        monkeypatch.setitem(sys.modules, package, None)
    result = CliRunner().invoke(semlink, ["doctor"])
    assert result.exit_code == 0
    assert result.stdout.count("none was checked") == 2
    assert "pip install" in examine("--radio", "sim")[1]["libiio"]


def test_a_healthy_board(examine_board):
    passed, failed = examine_board()
    assert not failed
    assert list(passed)[2:8] == BOARD_STAGES


def test_a_board_with_no_bitstream_still_has_its_radio_checked(on_a_board):
    passed, failed = examine("--fpga", "board", "--radio", "sim")
    assert list(failed) == ["overlay"]
    assert "semlink build --model digits --until bitstream" in failed["overlay"]
    assert "DMA" not in passed
    assert "RF loopback" in passed


def test_a_dma_with_vivado_s_short_length_register(examine_board):
    short = {HANDOFF: lambda text: text.replace(b'VALUE="26"', b'VALUE="14"')}
    assert "at most 16,383 bytes" in examine_board(members=short)[1]["overlay"]


def test_a_dma_that_never_moves(examine_board, monkeypatch):
    monkeypatch.setattr(Channel, "_start", lambda channel, length: None)
    monkeypatch.setattr(chains, "PATIENCE_CYCLES", 100)
    assert "send channel has more to send" in examine_board()[1]["DMA"]


def test_a_core_that_computes_wrongly(examine_board, monkeypatch):
    monkeypatch.setattr(chains, "quantise_llr", lambda llr: -llr)
    passed, failed = examine_board()
    assert "DMA" in passed
    assert "failed the known-answer test" in failed["polar decoder"]


@pytest.mark.parametrize("package", ["pynq", "numpy", "pycparser"])
def test_a_version_that_breaks_pynq(package, monkeypatch):
    installed = doctor.version
    monkeypatch.setattr(doctor, "version", lambda n: "4.0.0" if n == package else installed(n))
    assert f"needs {package} " in examine("--fpga", "sim", "--polar-only")[1]["versions"]
    assert not examine()[1]


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SEMLINK_CACHE", str(tmp_path / "file"))
    assert "Set SEMLINK_CACHE" in examine()[1]["cache"]
