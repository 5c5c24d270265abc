"""The Fast-SSC polar decoder, in Amaranth. `decoder` shows how its parts fit together."""

from semlink_hw.polar.decoder import PolarDecoder
from semlink_hw.polar.layouts import Beat

__all__ = ["Beat", "PolarDecoder"]
