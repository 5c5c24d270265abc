"""`--fpga tcp://` against a server on the virtual board."""

import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from semlink.errors import SemlinkError
from semlink.fpga import open_fpga, remote, wire
from semlink.fpga.model import ModelFpga
from semlink.fpga.server import FpgaServer
from semlink.polar import PolarCode, gaussian_approximation
from semlink_sim.board import open_sim

CODE = PolarCode(gaussian_approximation(512, 301))


@contextmanager
def serving(opener, *bundles):
    with FpgaServer(opener, bundles, port=0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(bundle, archive):
    with serving(lambda bundle: open_sim(bundle, archive), bundle) as server:
        yield server


@pytest.fixture
def client(server, bundle):
    with closing(open_fpga(server.url, bundle)) as client:
        yield client


@pytest.fixture
def llr(rng):
    return rng.integers(-31, 32, (9, CODE.n), np.int8)


def test_the_remote_fpga_equals_the_reference(client, server, bundle, tiles, llr, monkeypatch):
    monkeypatch.setattr(remote, "REQUEST_BYTES", 2048)
    sent = tiles(101)
    coded = client.encode(sent)
    assert coded.dtype == np.uint8
    assert np.array_equal(coded, ModelFpga(bundle).encode(sent))
    assert np.array_equal(client.decode(llr, CODE), CODE.decode(llr))
    assert client.decode(llr[:0], CODE).shape == (0, CODE.k)
    assert {"encoder_cycles_per_tile", "decoder_cycles_per_frame"} <= client.report().keys()
    assert client.name == f"{server.url} (sim)"
    assert server.server_address[0] == "127.0.0.1"


def test_two_clients_each_get_their_own_bundle(bundle, analog_bundle, tiles):
    sent = tiles(3)
    with serving(ModelFpga, bundle, analog_bundle) as server:
        clients = [(open_fpga(server.url, each), each) for each in (bundle, analog_bundle)]
        for client, each in clients * 2:
            assert np.array_equal(client.encode(sent), ModelFpga(each).encode(sent))
        for client, _ in clients:
            client.close()


def test_a_connection_that_drops_in_mid_reply_is_made_again(client, llr, monkeypatch):
    send = wire.send

    def drop_once(connection, fields, array=None):
        if "op" in fields:
            return send(connection, fields, array)
        monkeypatch.undo()
        connection.sendall(wire.PREFIX.pack(wire.MAGIC, 10, 10) + b"{")
        raise ConnectionResetError

    monkeypatch.setattr(wire, "send", drop_once)
    assert np.array_equal(client.decode(llr, CODE), CODE.decode(llr))
    assert wire.send is send


def test_a_client_that_leaves_in_mid_request_harms_no_other(server, client, llr):
    with socket.create_connection(server.server_address) as other:
        other.sendall(wire.PREFIX.pack(wire.MAGIC, 100, 100) + b"{")
    assert np.array_equal(client.decode(llr, CODE), CODE.decode(llr))


def test_a_slow_server_is_waited_for(monkeypatch):
    monkeypatch.setattr(wire, "HEARTBEAT_S", 0.01)
    monkeypatch.setattr(remote, "SILENCE_S", 1.0)
    with serving(lambda bundle: time.sleep(1.3) or ModelFpga(bundle)) as server:
        open_fpga(server.url).close()


def test_a_silent_or_absent_server_gets_the_remedy(monkeypatch):
    monkeypatch.setattr(remote, "SILENCE_S", 0.05)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SemlinkError, match=r"refused.*ssh -N -L"):
            open_fpga(url)
        silent.listen()
        with pytest.raises(SemlinkError, match=r"timed out.*ssh -N -L"):
            open_fpga(url)


def test_the_server_s_refusals_reach_the_client(server, client, analog_bundle, llr):
    with pytest.raises(SemlinkError, match="does not have this version of the bundle"):
        open_fpga(server.url, analog_bundle)
    with pytest.raises(SemlinkError, match=r"shape \(frames, 512\)"):
        client.decode(llr[:, :100], CODE)
    assert np.array_equal(client.decode(llr, CODE), CODE.decode(llr))


def message(text, array=b""):
    return wire.PREFIX.pack(wire.MAGIC, len(text), len(array)) + text + array


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"GET / HTTP/1", "does not speak"),
        (wire.PREFIX.pack(wire.MAGIC, 2, wire.MAX_ARRAY_BYTES + 1), "too long"),
        (message(b"[1]"), "malformed"),
        (message(b'{"dtype": "object", "shape": [1]}', bytes(8)), "malformed"),
        (message(b'{"dtype": "bool", "shape": [1000000, 1000000]}', bytes(8)), "malformed"),
        (message(b'{"op": "dance", "bundle": null}'), "malformed"),
    ],
)
def test_a_bad_message_is_answered_with_its_fault(data, complaint):
    with serving(ModelFpga) as server, socket.create_connection(server.server_address) as peer:
        peer.sendall(data)
        assert complaint in wire.receive(peer)[0]["error"]


@pytest.mark.parametrize("url", ["tcp://", "tcp://127.0.0.1:port", "tcp://:7020"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(SemlinkError, match="is not of the form"):
        open_fpga(url)


def test_a_port_in_use_is_refused():
    with serving(ModelFpga) as server, pytest.raises(SemlinkError, match="Choose another"):
        FpgaServer(ModelFpga, [], server.server_address[1])


def test_the_command_serves_until_it_is_stopped(llr):
    command = [sys.executable, "-c", "from semlink.cli import main; main()"]
    command += ["serve", "--fpga", "sim", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with closing(open_fpga(process.stdout.readline().split()[-1])) as client:
                assert np.array_equal(client.decode(llr, CODE), CODE.decode(llr))
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
