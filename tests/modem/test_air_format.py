"""A second transmitter, written from docs/modem.md alone, pins the format that recordings hold."""

import hashlib
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

from semlink import SemlinkError, modem
from semlink.burst import Burst, Header, Modulation
from semlink_sim.impairments import noise

PILOTS = [-96, -83, -67, -56, -41, -33, -15, -11, 11, 24, 36, 43, 60, 68, 81, 103]
COLUMNS = [k for k in range(-104, 105) if k not in [0, *PILOTS]] + PILOTS
GENERATOR = [0xD4D7F, 0xDE3C7, 0xB3AEF, 0x7F99E, 0x7FE61, 0xCBFB5, 0xF96DC, 0xAEFFA]


def stream(name, count):
    return hashlib.shake_128(b"semlink " + name.encode()).digest(count)


def turns(name, count):
    return [1j ** (byte % 4) for byte in stream(name, count)]


def shuffled(name, items):
    keys = stream(name, 4 * len(items))
    return [items[i] for i in sorted(range(len(items)), key=lambda i: keys[4 * i : 4 * i + 4])]


def documented_burst(fields, symbols):
    widths = [4, 4, 24, 8, 8, 32, 32, 16, 16, 32, 19, 14, 15]
    bits = "".join(f"{value:0{width}b}" for value, width in zip(fields, widths, strict=True))
    crc = zlib.crc32(int(bits, 2).to_bytes(28, "big"))
    bits += f"{crc:032b}"
    coded = ""
    for byte in np.reshape([shuffled(f"header {n}", bits) for n in range(3)], (-1, 8)):
        coded += f"{np.bitwise_xor.reduce(np.where(byte == '1', GENERATOR, 0)):020b}"
    signs = np.array([1 - 2 * int(bit) for bit in shuffled("header spread", coded)])
    header = (signs[::2] + 1j * signs[1::2]) / 2**0.5

    rows = np.concatenate([header, symbols, np.ones(-len(symbols) % 192)]).reshape(-1, 192)
    cover = turns("header cover", 5 * 208) + turns("data cover", 70_000)[crc % 65_536 :]
    cells = np.hstack([rows, np.ones((len(rows), 16))])
    cells *= np.reshape(cover[: cells.size], cells.shape)
    cells = np.vstack([np.outer([1, 1, -1], turns("preamble", 208)), cells])
    waves = np.exp(2j * np.pi * np.outer(COLUMNS, np.arange(-32, 256)) / 256)
    return (cells @ waves).ravel() / 208**0.5


def test_the_samples_are_as_documented():
    symbols = noise(500, 1, np.random.default_rng(0))
    header = Header(0xABCDEF, 3, Modulation.QAM16, 4, 5, 60, 70, 80, 9, 2, 11)
    expected = documented_burst([1, 4, 0xABCDEF, 3, 4, 5, 60, 70, 80, 9, 2, 11, 500], symbols)
    samples = modem.transmit(Burst(header, symbols[None]), rms=1)
    assert samples.dtype == np.complex64
    np.testing.assert_allclose(samples, expected, atol=1e-5)


@pytest.mark.parametrize("symbols", [np.ones(16_384), np.resize([1, -1], 16_384)])
def test_regular_data_has_the_stated_level_and_no_great_peaks(symbols):
    samples = modem.transmit(modem.wrap(symbols))
    assert np.std(samples) == pytest.approx(modem.DEFAULT_RMS, rel=0.01)
    assert modem.papr_db(samples) < 12


def test_papr_of_two_equal_tones_is_3_db():
    assert modem.papr_db(1 + np.exp(2j * np.pi * np.arange(64) / 64)) == pytest.approx(3.0103)


def test_bad_symbols_and_levels_are_refused():
    with pytest.raises(SemlinkError, match="NaN"):
        modem.transmit(modem.wrap([1, np.nan]))
    with pytest.raises(SemlinkError, match="rms"):
        modem.transmit(modem.wrap([1]), rms=-12)


def test_the_manuals_example_runs(capsys):
    manual = (Path(__file__).parents[2] / "docs/modem.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "20 dB, 0 bit errors\n"
