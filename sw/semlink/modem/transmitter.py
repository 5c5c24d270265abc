"""From a burst to its samples."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from semlink.burst import Burst, Header, Modulation
from semlink.errors import SemlinkError
from semlink.modem import header_code
from semlink.modem.header import pack
from semlink.modem.waveform import (
    CARRIERS,
    DATA,
    LEAD_ROWS,
    PREAMBLE_ROWS,
    ROW_SYMBOLS,
    Complex,
    burst_rows,
    cover,
    synthesise,
)

# I or Q then passes a full scale of 1 about once in 30 million samples.
DEFAULT_RMS = 0.25


def transmit(burst: Burst, rms: float = DEFAULT_RMS) -> Complex:
    """The samples of a burst, which have this `rms` if its symbols have unit mean power."""
    if not 0 < rms < np.inf:
        raise SemlinkError(f"`rms` must be a positive amplitude, such as {DEFAULT_RMS}, not {rms}.")
    symbols = np.ravel(burst.symbols)
    packed = pack(burst.header, symbols.size)
    if not np.isfinite(symbols).all():
        raise SemlinkError("The burst holds NaN or infinite symbols; check what produced them.")

    cells = np.ones((burst_rows(symbols.size), CARRIERS.size), np.complex64)
    cells[PREAMBLE_ROWS:LEAD_ROWS, DATA] = header_code.encode(packed)
    padding = np.ones(-symbols.size % ROW_SYMBOLS, np.complex64)
    cells[LEAD_ROWS:, DATA] = np.concatenate([symbols, padding]).reshape(-1, ROW_SYMBOLS)
    return synthesise(cells * cover(len(cells), packed) * np.float32(rms))


def wrap(
    symbols: ArrayLike, modulation: Modulation = Modulation.ANALOG, sequence: int = 0
) -> Burst:
    """A burst of symbols that belong to no picture, for using the modem alone."""
    header = Header(
        codec_id=0,
        mode=0,
        modulation=modulation,
        stream=0,
        sequence=sequence,
        pictures=0,
        height=1,
        width=1,
        picture=0,
        tile=0,
        tiles=1,
    )
    return Burst(header, np.atleast_2d(np.asarray(symbols, np.complex64)))
