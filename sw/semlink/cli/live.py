"""`semlink live`."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from typing import Any

import click

from semlink.cli import options
from semlink.cli.radio_options import radio_options


@click.command()
@click.option("--model", default="photo", help="A bundle's name or folder, or FILE.py:FUNCTION.")
@options.fpga_option
@options.radio_option
@click.option("--tx-radio", metavar="URI", help="The transmitting one of two radios.")
@click.option("--rx-radio", metavar="URI", help="The receiving one.")
@click.option(
    "--snr-db",
    type=float,
    help="Where the slider starts. Without it, a real radio has a gain slider.  [default: 12]",
)
@click.option("--baseline", default="jpeg@10", help="The classical link to start with.")
@click.option(
    "--size", default=0, help="A photograph's side: 32 to 256, or 0 for what this machine holds."
)
@options.seed_option
@click.option("--host", default="127.0.0.1", help="Any but loopback puts a token in the address.")
@click.option("--port", type=click.IntRange(0, 65535), default=7030, help="0 takes a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the dashboard.")
@radio_options
def live(host: str, port: int, browser: bool, tx_radio: str | None, **setup: Any) -> None:
    """Show the link at work in a browser, beside a classical one."""
    # The link, the scoring and the browser already work side by side. A library's own threads
    # would only spin while they wait for a core. This must be set before NumPy is imported.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    import asyncio
    import threading
    import webbrowser

    from semlink.live.engine import Engine
    from semlink.live.server import serving
    from semlink.live.setup import Setup
    from semlink.progress import announce

    if bool(tx_radio) != bool(setup["rx_radio"]) or (tx_radio and setup["radio"] != "awgn"):
        raise click.UsageError("Give either --radio, or both --tx-radio and --rx-radio.")
    setup["radio"] = tx_radio or setup["radio"]

    async def serve(engine: Engine) -> None:
        async with serving(engine, host, port) as address:
            click.echo(address)
            announce("The link runs while this page is open. Ctrl-C ends it.")
            if browser:  # Some browsers do not return until they are closed.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            await asyncio.Event().wait()

    with closing(Engine(Setup(**setup))) as engine, suppress(KeyboardInterrupt):
        asyncio.run(serve(engine))
