"""Every server and radio in these tests is their own, on 127.0.0.1."""

import asyncio
import queue
import shutil
import threading
import time
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from semlink.live import audience
from semlink.live.engine import Engine
from semlink.live.server import serving
from semlink.live.setup import Setup
from semlink.radio import RadioSettings
from semlink_sim.pluto.bench import Bench
from semlink_sim.pluto.channel import Channel
from semlink_sim.pluto.clock import SampleClock

DEADLINE_S = 180  # which even a loaded machine does not reach by accident


@pytest.fixture(autouse=True)
def _few_rounds_and_long_leases(monkeypatch):
    monkeypatch.setattr("semlink.live.engine.MAX_FPS", 5)
    monkeypatch.setattr(audience, "LEASE_S", DEADLINE_S * 2)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + DEADLINE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never came true"
            time.sleep(0.05)
        return result

    return wait


@pytest.fixture
def make_engine(stack):
    return lambda model="digits", **setup: stack.enter_context(
        closing(Engine(Setup(model, **setup)))
    )


class Pluto:
    """A virtual radio in loopback, which the engine takes for a real one."""

    def __init__(self, bench):
        self.server, self._radio = bench.servers[0], bench.radios[0]
        self.options = {"radio": bench.uris[0], "settings": RadioSettings(timeout_s=DEADLINE_S)}

    @property
    def tx(self):
        return self._radio.chip.tx

    def is_silent(self):
        return self.tx.powered_down and self.tx.gain_db == -89.75


@pytest.fixture
def pluto(stack):
    return Pluto(stack.enter_context(Bench(SampleClock(), Channel())))


@pytest.fixture
def serve(stack):
    """Serves an engine from another thread, and returns the address."""

    def start(engine, host="127.0.0.1"):
        addresses, done = queue.Queue(), threading.Event()

        async def run():
            async with serving(engine, host) as address:
                addresses.put(address)
                await asyncio.to_thread(done.wait)

        thread = threading.Thread(target=asyncio.run, args=[run()])
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        return addresses.get(timeout=DEADLINE_S)

    return start


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=DEADLINE_S * 1000)
    # There is no internet, and `board.test` is this machine under a name that is not localhost.
    names = "MAP board.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--no-proxy-server",
        f"--host-resolver-rules={names}",
    ]
    camera = ["--use-fake-device-for-media-stream=fps=5", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags + camera)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1100, "height": 900}) as context:
        context.set_default_timeout(DEADLINE_S * 1000)
        yield context.new_page()


@pytest.fixture
def shown(page):
    """Waits until the page shows pictures that were sent with these controls."""

    def wait(**controls):
        texts = {k: f'"{v}"' if isinstance(v, str) else f"{v}," for k, v in controls.items()}
        wanted = "".join(f"""[data-shown*='"{name}":{text}']""" for name, text in texts.items())
        page.locator(f"#app[data-shown]{wanted}").wait_for()

    return wait
