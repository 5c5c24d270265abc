"""`virtual-pluto`, `tx` and `rx` as a user runs them: each in a process of its own."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from semlink import Link, samples
from semlink.cli import semlink
from semlink.radio.recording import RecordingSender
from semlink_sim.pluto.clock import WallClock

PATIENT = ("--timeout-s", 60)
# A shell starts a background job with Ctrl-C ignored, which its children would inherit.
MAIN = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from semlink.cli import main; main()"
)


@pytest.fixture
def start(stack, tmp_path):
    def start(*arguments):
        command = [sys.executable, "-c", MAIN, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        stack.callback(process.kill)
        return process

    return start


@pytest.fixture
def listen(start):
    def listen(*arguments):
        rx = start("rx", "--out", "out", "--json", *arguments)
        assert any("Listening" in line for line in rx.stderr)
        return rx

    return listen


@pytest.fixture
def digits(tmp_path):
    np.save(tmp_path / "digits.npy", samples.digits()[0])
    return tmp_path / "digits.npy"


def report_of(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return json.loads(output)


def noiseless(path):
    with Link(radio="ideal") as link:
        return link.send(np.load(path)).received


def picture(folder, number):
    return np.asarray(Image.open(folder / f"{number:06}.png"))


def test_digits_cross_two_virtual_plutos_and_again_from_the_recording(
    start, listen, digits, tmp_path
):
    server = start("virtual-pluto", "--port", 0, "--speed", 0.05, "--json")
    tx_uri, rx_uri = json.loads(server.stdout.readline())["uris"]
    rx = listen("--radio", rx_uri, "--reference", digits, "--record", "a.sigmf-meta", *PATIENT)
    report_of(start("tx", digits, "--radio", tx_uri, "--json", *PATIENT))
    report = report_of(rx)
    server.terminate()
    assert server.wait() == 0

    assert (report["images"], report["frames_lost"]) == (100, 0)
    assert report["psnr_db"] > 20
    assert report["snr_db_measured"] == pytest.approx(20.5, abs=1)
    report_of(start("rx", "--radio", "a.sigmf-meta", "--out", "again", "--json"))
    for folder in ("out", "again"):
        received = [picture(tmp_path / folder, number) for number in range(100)]
        np.testing.assert_array_equal(received, noiseless(digits))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_silences_the_sender_and_the_listener_keeps_its_pictures(
    make_bench, start, listen, digits, tmp_path, is_silent, number
):
    bench = make_bench(clock=WallClock(speed=0.05))
    rx = listen("--radio", bench.uris[1], "--record", "a.sigmf-meta", *PATIENT)
    tx = start("tx", digits, "--radio", bench.uris[0], "--repeat", 0, *PATIENT)
    while not (tmp_path / "out" / "000099.png").exists():
        assert tx.poll() is rx.poll() is None
        time.sleep(0.05)
    assert not is_silent(bench.radios[0])
    for process in (tx, rx):
        process.send_signal(number)
    assert report_of(rx)["images"] >= 100
    assert "Traceback" not in tx.communicate()[1]
    assert all(map(is_silent, bench.radios))
    assert (tmp_path / "a.sigmf-data").stat().st_size > 0


def test_tx_writes_a_recording_that_rx_reads(digits, tmp_path):
    recording = ["--radio", str(tmp_path / "a.sigmf-meta")]
    for command in (["tx", str(digits)], ["rx", "--out", str(tmp_path)]):
        assert CliRunner().invoke(semlink, command + recording).exit_code == 0
    np.testing.assert_array_equal(picture(tmp_path, 99), noiseless(digits)[99])


def test_a_burst_that_a_stalled_sender_repeats_is_received_once(digits, tmp_path, monkeypatch):
    transmit = RecordingSender.transmit
    monkeypatch.setattr(
        RecordingSender, "transmit", lambda self, bursts: transmit(self, np.repeat([*bursts], 2))
    )
    recording = ["--radio", str(tmp_path / "a.sigmf-meta")]
    CliRunner().invoke(semlink, ["tx", str(digits), *recording], catch_exceptions=False)
    result = CliRunner().invoke(semlink, ["rx", "--out", str(tmp_path), "--json", *recording])
    report = json.loads(result.stdout)
    assert (report["images"], report["lost"]) == (100, [])


def test_a_port_that_is_taken_gets_a_message(bench):
    port = str(bench.servers[0].server_address[1])
    result = CliRunner().invoke(semlink, ["virtual-pluto", "--port", port])
    assert result.exit_code == 1
    assert "Choose another --port" in result.output


@pytest.mark.soak
@pytest.mark.timeout(1800)
def test_each_of_100_000_digits_is_in_its_place_or_reported_lost(start, listen, digits, tmp_path):
    # Shuffled, so that a digit in a wrong place differs from the one that belongs there.
    order = np.random.default_rng(0).integers(100, size=100_000)
    np.save(tmp_path / "many.npy", np.load(digits)[order])
    expected = noiseless(digits).astype(int)
    server = start(
        *("virtual-pluto", "--port", 0, "--json", "--path-loss-db", 56),
        *("--echo-db", 6, "--doppler-hz", 3, "--wifi-duty", 0.01, "--wifi-dbm", -80),
        *("--stall-every-s", 12, "--unplug-every-s", 12, "--fault-s", 1.5),
    )
    tx_uri, rx_uri = json.loads(server.stdout.readline())["uris"]
    options = ("--timeout-s", 1, "--retries", 10, "--json")
    rx = listen("--radio", rx_uri, "--idle-s", 3, *options)
    sent = report_of(start("tx", "many.npy", "--radio", tx_uri, *options))
    report = report_of(rx)

    lost, damaged = (
        {n for a, b in report[key] for n in range(a, b + 1)} for key in ("lost", "damaged")
    )
    written = {int(path.stem) for path in (tmp_path / "out").glob("*.png")}
    assert written == set(range(len(order))) - lost
    assert lost <= set(range(len(order)))
    for number in written - damaged:
        # The float decoder may round differently in a batch of another size.
        assert np.abs(picture(tmp_path / "out", number) - expected[order[number]]).max() <= 1
    faults = sent["transmitter"], report["receiver"]
    print(f"{len(written - damaged)} whole, {len(damaged)} damaged, {len(lost)} lost; {faults}")
    assert all(end["interruptions"] for end in faults)
    assert len(written - damaged) > len(order) / 2
