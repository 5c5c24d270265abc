"""`semlink live`, and who may reach its server."""

import asyncio
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from semlink.live import server
from semlink.live.views import MAX_UPLOAD_BYTES, pack, unpack


def get(address, **headers):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc, timeout=180)
    connection.request("GET", f"/?{parts.query}", headers=headers)
    with connection.getresponse() as response:
        connection.close()
        return response


async def connect(address, **headers):
    url = urlsplit(address)._replace(scheme="ws", path="/socket").geturl()
    timeouts = {"connect_timeout": 180, "request_timeout": 180}
    return await websocket_connect(HTTPRequest(url, headers=headers, **timeouts))


async def next_view(page):
    await page.write_message(pack({"type": "next"}), binary=True)
    return unpack(await page.read_message(), limit=2**20)[0]


def socket_status(address, **headers):
    async def attempt():
        try:
            (await connect(address, **headers)).close()
        except HTTPClientError as error:
            return error.code
        return 101

    return asyncio.run(attempt())


def test_other_web_pages_cannot_reach_it(make_engine, serve):
    address = serve(make_engine())
    assert address.startswith("http://127.0.0.1:")
    assert "frame-ancestors 'none'" in get(address).getheader("Content-Security-Policy")
    assert socket_status(address, Origin=address.rstrip("/")) == 101
    assert socket_status(address, Origin="http://localhost:9000", Host="localhost:9000") == 101
    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        assert socket_status(address, Origin=origin) == 403
    assert get(address, Host="rebound.example").status == 403
    assert socket_status(address, Host="rebound.example", Origin="http://rebound.example") == 403


def test_beyond_loopback_it_needs_the_token(make_engine, serve, monkeypatch):
    monkeypatch.setattr(server, "LOOPBACK", ())
    address = serve(make_engine())
    assert (get(address).status, socket_status(address)) == (200, 101)
    for wrong in (address.partition("?")[0], address + "x"):
        assert (get(wrong).status, socket_status(wrong)) == (403, 403)


def test_a_message_past_the_limit_is_not_read(make_engine, serve):
    address = serve(make_engine())

    async def attempt():
        page = await connect(address)
        # Only the frame's header is sent, so the refusal cannot have waited for its body.
        await page.protocol.stream.write(b"\x82\xff" + (2 * MAX_UPLOAD_BYTES).to_bytes(8, "big"))
        assert await page.read_message() is None
        return page.close_code

    assert asyncio.run(attempt()) == 1009


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_the_command_prints_its_address_and_ends_with_the_radio_silent(pluto, ending):
    words = ["live", "--model=digits", "--baseline=qam256", "--port=0", "--no-browser"]
    command = [Path(sys.executable).with_name("semlink"), *words, "--radio", pluto.options["radio"]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    async def watch_and_end(process):
        page = await connect(process.stdout.readline().strip())
        while "round" not in await next_view(page):
            pass
        assert not pluto.is_silent()
        process.send_signal(ending)
        return process.communicate(timeout=180)[1]

    def as_in_a_terminal():
        signal.signal(ending, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=as_in_a_terminal, **pipes) as process:
        try:
            errors = asyncio.run(watch_and_end(process))
        finally:
            process.kill()
    assert process.returncode == (0 if ending == signal.SIGINT else 128 + ending)
    assert "Traceback" not in errors
    assert pluto.is_silent()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--model nothing", "neither a bundle's folder"),
        ("--fpga nothing", "There is no FPGA"),
        ("--radio nothing", "There is no radio"),
        ("--baseline nothing", "There is no baseline"),
        ("--size 100", "The size is one of"),
        ("--snr-db nan", "An SNR must lie"),
        ("--rx-radio sim", "both --tx-radio and --rx-radio"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_served(semlink, words, reason):
    result = semlink("live", "--no-browser", *words.split())
    assert result.exit_code and reason in result.stderr and not result.stdout


def test_a_port_in_use_is_named(semlink):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = semlink("live", "--no-browser", "--port", taken.getsockname()[1])
    assert result.exit_code and "Choose another --host or --port" in result.stderr
