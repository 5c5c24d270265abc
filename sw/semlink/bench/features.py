"""What the scaling benchmark times. It imports nothing heavy, as `--help` lists the names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Feature:
    """One job, through each interface that offers it.

    `input` is a function in `semlink.bench.inputs`, which takes each of `sizes`; those after the
    second are for `--large`. `job` and the values of `peers` are functions in `semlink.bench.jobs`.
    `needs` and the keys of `peers` are modules, without which the cases are left out.
    """

    name: str
    input: str
    sizes: tuple[int, ...]
    command: str | None  # run in a folder that holds the file {}
    job: str | None
    peers: Mapping[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()


DIGITS = 1, 1000, 100_000
WIDTHS = 32, 1152, 4000  # a tile, and 1 and 12 megapixels
FRAMES = 1, 1000, 10_000

FEATURES = (
    Feature("help", "nothing", (0,), "--help", None),
    Feature("digits", "digits", DIGITS, "send {}", "send_digits"),
    Feature("photo", "photo", (*WIDTHS, 8192), "send {} --model photo", "send_photo"),
    Feature("jpeg", "photo", WIDTHS, "send {} --model jpeg", "send_jpeg", {"PIL": "pillow_jpeg"}),
    Feature("sweep", "digits", DIGITS, "sweep {} --snr-db 2,3,4 --workers 1", "sweep_digits"),
    Feature("tx", "digits", DIGITS, "tx {} --radio air.sigmf-meta", "transmit"),
    Feature("rx", "recording", DIGITS, "rx --radio {}", "receive"),
    Feature("radio-sim", "digits", DIGITS, "send {} --radio sim", "radio_sim", needs=("adi",)),
    Feature(
        "fpga-sim",
        "digits",
        (1, 100, 1000),
        "send {} --fpga sim",
        "fpga_sim",
        needs=("finn", "pynq"),
    ),
    Feature("polar", "frames", FRAMES, "polar decode {} --out bits.npy", "fast_ssc"),
    Feature(
        "polar-exact",
        "frames",
        FRAMES,
        "polar decode {} --decoder exact --out bits.npy",
        "exact_sc",
        {"sionna": "sionna_sc"},
    ),
    Feature(
        "polar-list",
        "frames",
        (1, 100, 1000),
        None,
        "list_of_8",
        {"sionna": "sionna_list_of_8"},
        needs=("numba",),
    ),
)
