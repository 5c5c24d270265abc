"""`semlink virtual-pluto`."""

from __future__ import annotations

import json
import random
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from semlink.cli.output import json_option

if TYPE_CHECKING:
    from semlink_sim.pluto.iiod import IiodServer

POSITIVE = click.FloatRange(0, 1e6, min_open=True)
LEVEL = click.FloatRange(-200, 200)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65534),
    default=30431,
    help="Of the first radio; the second has the next. 0 takes any that are free.",
)
@click.option("--board", type=click.Choice(["pluto", "ad9361"]), default="pluto")
@click.option(
    "--crystal-ppm",
    type=click.FloatRange(-200, 200),
    nargs=2,
    default=(25.0, -25.0),
    help="The error of each radio's crystal.",
)
@click.option("--path-loss-db", type=LEVEL, default=50.0)
@click.option("--saturation-dbm", type=LEVEL, default=6.0, help="Of the transmit amplifier.")
@click.option("--echo-db", type=LEVEL, help="Add an echo, this far below the direct path.")
@click.option("--echo-samples", type=click.IntRange(1, 1024), default=5, help="Its delay.")
@click.option("--doppler-hz", type=click.FloatRange(0, 1000), default=0.0, help="Of the fading.")
@click.option(
    "--rician-k", type=click.FloatRange(0, 1e6), default=4.0, help="0 is Rayleigh fading."
)
@click.option(
    "--wifi-duty", type=click.FloatRange(0, 1), default=0.0, help="Its share of the time."
)
@click.option("--wifi-dbm", type=LEVEL, default=-70.0, help="Its level at the receivers.")
@click.option("--wifi-frequency-hz", type=float, default=2.452e9, help="The centre of its 20 MHz.")
@click.option("--stall-every-s", type=POSITIVE, help="The mean time between stalls of a radio.")
@click.option("--unplug-every-s", type=POSITIVE, help="The mean time between disconnections.")
@click.option("--fault-s", type=POSITIVE, default=1.0, help="How long each of those lasts.")
@click.option("--speed", type=POSITIVE, default=1.0, help="Below 1, slows time for a slow host.")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@json_option
def virtual_pluto(
    port: int,
    board: str,
    crystal_ppm: tuple[float, float],
    stall_every_s: float | None,
    unplug_every_s: float | None,
    fault_s: float,
    speed: float,
    seed: int,
    as_json: bool,
    **channel: Any,
) -> None:
    """Run two virtual Plutos on 127.0.0.1, on one channel, until Ctrl-C.

    Any libiio program can use them, and each also hears itself.
    """
    from semlink.errors import SemlinkError
    from semlink_sim.pluto.bench import Bench
    from semlink_sim.pluto.channel import Channel
    from semlink_sim.pluto.clock import WallClock
    from semlink_sim.pluto.front_end import Flaws

    flaws = [Flaws(crystal_ppm=ppm) for ppm in crystal_ppm]
    try:
        bench = Bench(
            WallClock(speed), Channel(**channel), flaws, board=board, seed=seed, port=port
        )
    except OSError as error:
        raise SemlinkError(
            f"Cannot serve on ports {port} and {port + 1}: {error.strerror}. Choose another --port."
        ) from error
    with bench, suppress(KeyboardInterrupt):
        click.echo(json.dumps({"uris": bench.uris}) if as_json else "\n".join(bench.uris))
        _inject_faults(bench.servers, stall_every_s, unplug_every_s, fault_s, random.Random(seed))


def _inject_faults(
    servers: list[IiodServer],
    stall_every_s: float | None,
    unplug_every_s: float | None,
    fault_s: float,
    rng: random.Random,
) -> None:
    """For ever, at random times, and to one radio at a time."""
    from semlink.progress import announce

    rates_hz = [1 / every_s if every_s else 0.0 for every_s in (stall_every_s, unplug_every_s)]
    while not any(rates_hz):
        time.sleep(60)
    while True:
        time.sleep(fault_s + rng.expovariate(sum(rates_hz)))
        server = rng.choice(servers)
        if rng.uniform(0, sum(rates_hz)) < rates_hz[0]:
            announce(f"Stalling {server.uri}.")
            server.stall(fault_s)
        else:
            announce(f"Unplugging {server.uri}.")
            server.disconnect(fault_s)
