import json
from contextlib import closing

import numpy as np
import pytest
from sigmf import sigmffile

from semlink import modem
from semlink.errors import SemlinkError
from semlink.radio import RadioSettings, open_listener, open_radio, open_sender


def write(path, bursts, **settings):
    with closing(open_sender(str(path), settings=RadioSettings(**settings))) as sender:
        sender.transmit(bursts)


def read(path):
    with closing(open_listener(str(path))) as listener:
        return [arrival for arrivals in listener.receive(None) for arrival in arrivals]


def write_foreign(path, data, datatype, **more):
    """With no more metadata than the format demands."""
    fields = {"core:datatype": datatype, "core:version": "1.0.0", **more}
    path.write_text(json.dumps({"global": fields, "captures": [], "annotations": []}))
    path.with_suffix(".sigmf-data").write_bytes(bytes(data))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "take.1.sigmf-meta"


@pytest.mark.parametrize("sample_format", ["ci16_le", "cf32_le"])
def test_a_recording_is_valid_sigmf_and_decodes(path, make_bursts, true_snrs_db, sample_format):
    bursts = make_bursts(12, symbols=16_384)
    write(path, bursts, sample_format=sample_format, frequency_hz=915e6)
    recording = sigmffile.fromfile(path)
    recording.validate()
    assert recording.get_global_field("core:datatype") == sample_format
    assert recording.get_captures()[0]["core:frequency"] == 915e6
    assert np.std(recording.read_samples()) == pytest.approx(modem.DEFAULT_RMS, rel=0.05)
    assert true_snrs_db(bursts, read(path)).min() > 50
    assert len(list(path.parent.glob("*sigmf*"))) == 2


@pytest.mark.parametrize(
    ("datatype", "dtype", "scale", "offset"),
    [("ci16_le", "<i2", 2048, 0), ("cf32_be", ">f4", 1e-4, 0), ("cu8", "u1", 127, 127.5)],
)
def test_another_programs_recording_decodes(
    path, make_bursts, true_snrs_db, datatype, dtype, scale, offset
):
    bursts = make_bursts(2)
    parts = np.concatenate([modem.transmit(burst) for burst in bursts]).view(np.float32)
    write_foreign(path, (parts * scale + offset).astype(dtype).tobytes(), datatype)
    assert true_snrs_db(bursts, read(path.with_suffix(".sigmf-data"))).min() > 30


def test_metadata_as_notepad_saves_it_is_read(path, make_bursts):
    write(path, make_bursts(1))
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert len(read(path)) == 1


def test_a_count_may_be_written_with_a_point(path, make_bursts):
    samples = modem.transmit(make_bursts(1)[0])
    write_foreign(path, samples.tobytes(), "cf32_le", **{"core:num_channels": 1.0})
    assert len(read(path)) == 1


def test_a_recording_that_was_cut_short_gives_what_it_holds(path, make_bursts, true_snrs_db):
    bursts = make_bursts(3)
    write(path, bursts)
    data = path.with_suffix(".sigmf-data")
    data.write_bytes(data.read_bytes()[:-4001])
    *whole, cut = read(path)
    assert true_snrs_db(bursts[:2], whole).min() > 50
    assert np.isinf(cut.noise_var[-1])


def test_samples_that_are_not_numbers_cost_only_their_own_burst(path, make_bursts):
    samples = np.concatenate([modem.transmit(burst) for burst in make_bursts(3)])
    samples[len(samples) // 2 :][:2] = np.nan, np.inf
    write_foreign(path, samples.tobytes(), "cf32_le")
    arrivals = read(path)
    assert {0, 2} <= {arrival.header.sequence for arrival in arrivals}
    assert all(np.isfinite(arrival.symbols).all() for arrival in arrivals)


def test_foreign_signals_give_nothing(shared, path):
    assert read(next(shared.glob("data/iq/nbiot/*.sigmf-meta"))) == []
    wifi = b"".join(file.read_bytes() for file in shared.glob("data/iq/openofdm/*.dat"))
    write_foreign(path, wifi, "ci16_le")
    assert read(path) == []


def test_an_earlier_recording_outlives_a_sender_that_sent_nothing(path, make_bursts):
    write(path, make_bursts(2))
    write(path, [])
    assert len(read(path)) == 2
    assert len(list(path.parent.glob("*sigmf*"))) == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "no recording"),
        (lambda path: path.with_suffix(".sigmf-data").unlink(), "samples are missing"),
        (lambda path: path.with_suffix(".sigmf-data").write_bytes(b""), "holds no samples"),
        (lambda path: path.write_text("{"), "not a readable SigMF"),
        (lambda path: path.write_text("[]"), "not a readable SigMF"),
        (lambda path: write_foreign(path, 64, "rf32_le"), "complex samples"),
        (lambda path: write_foreign(path, 64, "ci16_le", **{"core:num_channels": 2}), "one chan"),
    ],
)
def test_a_bad_recording_gets_a_message(path, make_bursts, spoil, message):
    write(path, make_bursts(1))
    spoil(path)
    with pytest.raises(SemlinkError, match=message):
        read(path)


def test_a_recording_is_one_end_only(path):
    with pytest.raises(SemlinkError, match="one end"):
        open_radio(str(path))
    with pytest.raises(SemlinkError, match="needs a radio"):
        open_listener(str(path), record=path)
