"""Half an hour of the whole demo, with a browser, a camera, and a radio that is unplugged."""

import itertools
import time

import psutil
import pytest
from playwright.sync_api import expect

MINUTES = 30


@pytest.mark.soak
def test_memory_stays_flat_and_every_unplugging_is_survived(
    pluto, make_engine, serve, page, shown, monkeypatch
):
    monkeypatch.undo()  # the real pace, and the real lease
    engine = make_engine("photo", size=256, **pluto.options)
    page.goto(serve(engine))
    shown()
    tools, gains_db = page.context.new_cdp_session(page), itertools.cycle(range(-44, -20, 4))
    python_mb, page_mb = [], []
    for minute in range(MINUTES):
        ends_s = time.monotonic() + 60
        page.get_by_role("button", name=("Sample", "Camera")[minute % 2]).click()
        pluto.server.disconnect(3600)
        expect(page.locator("#status")).to_have_text("Retrying")
        pluto.server.disconnect(0)
        while time.monotonic() < ends_s:
            page.locator("#level").fill(str(gain_db := next(gains_db)))
            shown(tx_gain_db=gain_db)
            page.wait_for_timeout(3000)
        expect(page.locator("#status")).to_have_text("Running")
        tools.send("HeapProfiler.collectGarbage")
        page_mb.append(tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6)
        python_mb.append(psutil.Process().memory_info().rss / 1e6)
        print(
            f"Minute {minute + 1}: {engine.round.number} rounds, Python {python_mb[-1]:.0f} MB, "
            f"the page's heap {page_mb[-1]:.1f} MB"
        )
    assert max(python_mb[-5:]) < 1.1 * max(python_mb[:5])
    assert max(page_mb[-5:]) < 2 + max(page_mb[:5])
