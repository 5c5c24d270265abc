"""`semlink serve`."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

import click


@click.command()
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A bundle to offer beside the shipped ones; the first is loaded at once. May be repeated.",
)
@click.option("--fpga", type=click.Choice(["board", "sim", "model"]), default="board")
@click.option("--port", type=click.IntRange(0, 65535), default=7020, help="0 takes a free one.")
def serve(models: tuple[str, ...], fpga: str, port: int) -> None:
    """Lend this board's FPGA to a laptop's `--fpga tcp://...`, through an SSH tunnel."""
    from semlink.bundle import Bundle, shipped_bundles
    from semlink.fpga import open_fpga
    from semlink.fpga.server import FpgaServer
    from semlink.progress import announce

    bundles = {model: Bundle.open(model) for model in (*shipped_bundles(), *models)}
    with FpgaServer(partial(open_fpga, fpga), list(bundles.values()), port) as server:
        # Loading something now shows a fault here, and not first on the laptop.
        server.fpga_for(bundles[models[0]] if models else None)
        port = server.server_address[1]
        click.echo(f"Serving --fpga {fpga} at {server.url}")
        announce(f"On the laptop, keep this running: ssh -N -L {port}:127.0.0.1:{port} USER@BOARD")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
