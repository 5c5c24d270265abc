"""The messages between a page and the engine, and what a page is told.

Either way, a message is the length of a JSON object in four bytes, that object, and a payload.
"""

from __future__ import annotations

import json
import math
import time
from dataclasses import asdict
from typing import Any

import numpy as np

from semlink.errors import SemlinkError
from semlink.live.controls import SIDES
from semlink.live.engine import Engine, Round
from semlink.live.scope import Scope
from semlink.result import Result
from semlink.scores import verdicts

Fields = dict[str, Any]
MAX_UPLOAD_BYTES = 8 * 2**20  # Jupyter drops a connection over a message of 10 MiB.
MAX_FIELDS_BYTES = 2**12


def pack(fields: Fields, payload: bytes = b"") -> bytes:
    text = json.dumps(fields, separators=(",", ":"), allow_nan=False).encode()
    return len(text).to_bytes(4, "big") + text + payload


def unpack(message: bytes, limit: int = MAX_FIELDS_BYTES) -> tuple[Fields, bytes]:
    end = 4 + int.from_bytes(message[:4], "big")
    try:
        fields = json.loads(message[4:end]) if end <= limit else None
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise SemlinkError("The page sent a message that cannot be read. Reload it.")
    return fields, message[end:]


def describe_state(engine: Engine) -> Fields:
    status, controls, menu = engine.status, engine.order.controls, engine.menu
    dial = menu.channels[controls.channel]
    return {
        "status": status.name,
        "text": status.text,
        "elapsed_s": time.monotonic() - status.since_s,
        "controls": asdict(controls),
        "dial": dial and asdict(dial),
        "models": menu.models,
        "baselines": menu.baselines,
        "channels": list(menu.channels),
        "sides": SIDES,
        "max_upload_bytes": MAX_UPLOAD_BYTES,
    }


def describe_round(round_: Round) -> tuple[Fields, bytes]:
    """Its figures, and the pixels of what was sent, of ours, and of the classical link's."""
    contest, scope = round_.contest, round_.contest.scopes[0]
    ours, classical = contest.ours, contest.classical
    sent = np.concatenate([delivery.sent.pictures for delivery in ours.deliveries])
    fields = {
        "number": round_.number,
        "scene": round_.order.scene,
        "controls": asdict(round_.order.controls),
        "fpga": round_.fpga,
        "radio": ours.setup["radio"],
        "fps": round_.fps,
        "latency_ms": 1000 * contest.latency_s,
        "snr_db_measured": ours.traffic.snr_db_measured,
        "shape": sent.shape,
        "tiled": ours.traffic.info.tiled,
        "verdict": verdicts(sent[:1], ours.traffic.info)[0],
        "rate_hz": scope.rate_hz,
        "spectrum_db": np.nan_to_num(scope.spectrum_db).round(1).tolist(),
        "ours": _describe_link(round_, "ours", ours, scope),
        "classical": _describe_link(round_, "classical", classical, contest.scopes[1]),
    }
    return fields, b"".join(stack.tobytes() for stack in (sent, ours.received, classical.received))


def _describe_link(round_: Round, name: str, result: Result, scope: Scope) -> Fields:
    traffic, ssim = result.traffic, float(result.scores.ssim.mean())
    points = np.nan_to_num(scope.constellation.view(np.float32)).clip(-9, 9)
    return {
        "psnr_db": float(result.scores.psnr_db.mean()),
        "ssim": None if math.isnan(ssim) else ssim,
        "verdict": verdicts(result.deliveries[0].received[:1], traffic.info)[0],
        "damaged": bool(result.damaged[0]),
        "symbols": traffic.symbols / len(result.damaged),
        "frames": round_.counts[f"{name}_frames"],
        "frames_lost": round_.counts[f"{name}_lost"] if traffic.info.detects_errors else None,
        "constellation": (100 * points).round().astype(int).tolist(),  # I, Q, I, Q in hundredths
    }
