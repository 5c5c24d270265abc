"""Measure the live demo as a visitor meets it: `python benchmarks/live.py [OPTION...]`.

Starts `semlink live --radio sim --size 256` and any further options, and times the page in headless
Chromium, which runs on the same machine. The times are wall times, so the machine must be quiet.
"""

from __future__ import annotations

import io
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import Page, sync_playwright

# Each round that is drawn sets `data-shown` to the controls that it was sent with.
COUNT_ROUNDS = """(app, seconds) => new Promise((resolve) => {
    let rounds = 0;
    new MutationObserver((seen) => (rounds += seen.length))
        .observe(app, { attributeFilter: ["data-shown"] });
    setTimeout(() => resolve(rounds / seconds), 1000 * seconds);
})"""
TIME_CHANGE = """(app, [id, name, value]) => new Promise((resolve) => {
    const [control, start] = [app.querySelector(id), performance.now()];
    new MutationObserver((_, observer) => {
        if (JSON.parse(app.dataset.shown)[name] !== value) return;
        observer.disconnect();
        resolve(performance.now() - start);
    }).observe(app, { attributeFilter: ["data-shown"] });
    control.value = value;
    for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind));
})"""
CHANGES = {
    "snr_db": ("#level", [20, 16, 11, 8, 5, 2, 0, 6, 14, 12] * 2),
    "baseline": ("#baseline", ["jpeg@4", "jpeg@10"] * 5),
    "channel": ("#channel", ["awgn", "sim"] * 5),
    "model": ("#model", ["digits", "photo"] * 5),
}


@contextmanager
def dashboard(options: tuple[str, ...]) -> Iterator[Page]:
    command = [str(Path(sys.executable).with_name("semlink")), "live", "--port=0", "--no-browser"]
    command += ["--radio=sim", "--size=256", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1440, "height": 880})
                page.set_default_timeout(600_000)
                page.goto(server.stdout.readline().strip())
                page.locator("#app[data-shown]").wait_for()
                yield page
        finally:
            server.terminate()


def change(page: Page, name: str, value: object) -> float:
    """Milliseconds from moving a control until a picture that was sent with it is drawn."""
    return page.locator("#app").evaluate(TIME_CHANGE, [CHANGES[name][0], name, value])


def pose(page: Page, path: Path) -> None:
    """Sweep the slider, come to rest just below the cliff, and take a screenshot."""
    page.set_viewport_size({"width": 1000, "height": 800})
    for snr_db in (
        *range(25, 11, -1),
        *(half / 2 for half in range(22, 14, -1)),
        *range(7, -4, -1),
    ):
        change(page, "snr_db", snr_db)
        page.wait_for_timeout(500)
    change(page, "snr_db", 7)
    page.wait_for_timeout(3000)
    with Image.open(io.BytesIO(page.locator(".page").screenshot())) as picture:
        picture.convert("RGB").save(path, optimize=True)


def cpu_s() -> np.ndarray:
    """The CPU time so far of the server, and of the browser."""
    server, *browser = sorted(psutil.Process().children(True), key=psutil.Process.create_time)
    return np.array([sum(sum(p.cpu_times()[:2]) for p in group) for group in ([server], browser)])


def measure(page: Page) -> None:
    page.wait_for_timeout(2000)
    for snr_db in (14, 8):  # Below its cliff, the classical decoder tries its whole list.
        change(page, "snr_db", snr_db)
        before_s = cpu_s()
        fps = page.locator("#app").evaluate(COUNT_ROUNDS, 10)
        server_ms, browser_ms = (cpu_s() - before_s) * 100 / fps
        print(f"At {snr_db} dB: {fps:.1f} frames/s, latency {page.inner_text('#latency')}")
        print(f"  CPU a frame: server {server_ms:.0f} ms, browser {browser_ms:.0f} ms", flush=True)
    for name, (_, values) in CHANGES.items():
        times_ms = []
        for number, value in enumerate(values):
            page.wait_for_timeout(300 + 13 * number)  # to meet a round at different points
            times_ms.append(change(page, name, value))
        print(f"{name}: median {statistics.median(times_ms):.0f} ms, most {max(times_ms):.0f} ms")


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--screenshot", type=click.Path(path_type=Path), help="Take one, and time nothing.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def main(screenshot: Path | None, options: tuple[str, ...]) -> None:
    with dashboard(options) as page:
        if screenshot:
            pose(page, screenshot)
        else:
            measure(page)


if __name__ == "__main__":
    main()
