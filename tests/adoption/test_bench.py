"""`semlink bench`. No test asserts on how long anything takes."""

import json
import os
import signal
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from semlink import SemlinkError
from semlink.bench import inputs, jobs, scaling, stages, tables
from semlink.bench.features import FEATURES
from semlink.bundle import Bundle
from semlink.fpga import open_fpga
from semlink.fpga.model import ModelFpga
from semlink.fpga.server import FpgaServer

BY_NAME = {feature.name: feature for feature in FEATURES}


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr(stages, "BUDGET_S", 0)


def test_a_model_alone_gives_its_stages_on_the_processor(semlink):
    report = json.loads(semlink("bench", "--model", "digits", "--json").stdout)
    assert "scaling" not in report and report["format_version"] == 1
    frame, burst = report["stages"]["loads"]
    assert (frame["tiles"], burst["tiles"]) == (10, 80)
    assert tuple(frame["processor_ms"]) == stages.STAGES and "fpga_ms" not in frame


def test_a_stage_leaves_out_those_within_it(monkeypatch):
    now_s = [0.0]

    def spend(seconds):
        now_s[0] += seconds

    monkeypatch.setattr(stages.time, "perf_counter", lambda: now_s[0])
    watched = stages._Watched(ModelFpga(None))
    watched.timed("first", spend, 4)
    watched.timed("outer", lambda: (spend(1), watched.timed("inner", spend, 2)))
    assert watched.seconds == {"first": 4, "outer": 1, "inner": 2}


def test_a_served_fpga_that_is_no_board_is_called_simulated(semlink):
    with FpgaServer(partial(open_fpga, "model"), [Bundle.open("digits")], 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        text = semlink("bench", "--fpga", server.url).stdout
        server.shutdown()
    assert "SIMULATED" in text and "Speed-up" not in text


def test_a_board_is_compared_with_the_processor(monkeypatch):
    monkeypatch.setattr(ModelFpga, "name", "board")
    monkeypatch.setattr(stages, "open_fpga", lambda _, bundle: ModelFpga(bundle))
    report = stages.measure("digits", "board")
    frame = report["loads"][0]
    assert set(frame["fpga_ms"]) == {"encoder", "polar decoder"}

    frame["processor_ms"] = {"encoder": 80.0, "modem in": 10.0, "polar decoder": 10.0}
    frame["fpga_ms"] = {"encoder": 2.0, "polar decoder": 0.5}
    text = tables.markdown({"computer": tables.computer(), "stages": report})
    rows = [[cell.strip() for cell in line.split("|")[2:-1]] for line in text.splitlines()]
    assert ["polar decoder", "10 ms", "500 us", "20.0x"] in rows
    assert ["all", "100 ms", "12.5 ms", "8.0x"] in rows
    assert "DMA" in text and "SIMULATED" not in text


def test_an_fpga_that_gives_other_pictures_is_not_timed(monkeypatch):
    class Faulty(ModelFpga):
        def encode(self, tiles):
            return super().encode(tiles // 2)

    monkeypatch.setattr(stages, "open_fpga", lambda _, bundle: Faulty(bundle))
    with pytest.raises(SemlinkError, match="different pictures"):
        stages.measure("digits", "board")


def test_peak_memory_is_the_case_s_own():
    ballast = np.ones(200_000_000, np.uint8)
    small, _ = scaling.run_python("-c", "pass")
    large, output = scaling.run_python("-c", "print(len(b'x' * 100_000_000))")
    assert small["peak_mb"] < 50 < ballast.nbytes / 1e6
    assert large["peak_mb"] - small["peak_mb"] == pytest.approx(100, abs=10)
    assert output == ["100000000"]


def test_a_feature_runs_through_each_interface_and_its_installed_peers():
    peers = {"PIL": "pillow_jpeg", "not_a_package": "pillow_jpeg"}
    photo = replace(BY_NAME["photo"], sizes=(32,), peers=peers)
    features = [photo, replace(photo, needs=("nor_this",))]
    cases = list(scaling.measure(features, large=False))
    assert [case["through"] for case in cases] == ["Python", "command", "PIL"]
    assert all({"wall_s", "cpu_s", "peak_mb"} < case.keys() for case in cases)
    assert scaling.not_installed(features) == ["nor_this", "not_a_package"]


def test_ctrl_c_prints_what_was_measured_and_ends_the_running_case(semlink, monkeypatch, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = f"""
import os, time
held = open({str(pipe)!r}, "w")
os.kill({os.getpid()}, {signal.SIGUSR1})
time.sleep(600)
"""
    monkeypatch.setattr(scaling, "_job", lambda *_: scaling.run_python("-c", script))
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        result = semlink("bench", "help", "digits")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert result.exit_code == 1
    assert "| help " in result.stdout and "Interrupted" in result.stdout
    os.set_blocking(reader, True)
    with os.fdopen(reader) as file:
        assert file.read() == ""  # which returns only once the case has let go of the pipe


def test_a_case_that_fails_is_shown_and_sets_the_exit_status(semlink, monkeypatch):
    broken = replace(BY_NAME["help"], command="no-such-command")
    monkeypatch.setattr("semlink.cli.bench.FEATURES", [broken])
    result = semlink("bench", "help")
    assert result.exit_code == 1 and "No such command" in result.stdout


def test_a_decoder_that_gets_the_frames_wrong_is_not_timed(tmp_path):
    path, _ = inputs.frames(tmp_path, 4)
    assert jobs.exact_sc(path)().shape == (4, 1600)
    with pytest.raises(SemlinkError, match="wrong"):
        jobs._decoding(lambda code, llr: partial(code.decode, -llr))(path)


@pytest.mark.slow
def test_every_feature_runs(semlink):
    result = semlink("bench", "--json")
    cases = json.loads(result.stdout)["scaling"]["cases"]
    assert [case for case in cases if "error" in case] == []
    assert {case["feature"] for case in cases} == set(BY_NAME)


@pytest.mark.slow
def test_the_virtual_board_is_called_simulated_and_gives_its_cycles(semlink):
    text = semlink("bench", "--fpga", "sim").stdout
    assert "SIMULATED" in text and "encoder_latency_cycles" in text and "Assuming 100 MHz" in text
