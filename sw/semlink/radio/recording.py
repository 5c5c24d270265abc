"""SigMF recordings in place of a radio. One needs no metadata of ours to be decoded."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from semlink import modem
from semlink.burst import Arrival, Burst
from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.radio import RECORDING_SUFFIXES
from semlink.radio.listening import Demodulator
from semlink.radio.settings import RadioSettings

if TYPE_CHECKING:
    from sigmf import SigMFFile

SIGMF_VERSION = "1.2.0"
GAP_SAMPLES = 512  # of silence between bursts
READ_SAMPLES = 1 << 18


class Recorder:
    """Writes samples of full scale 1. An earlier recording stays until this one is closed."""

    def __init__(self, path: Path, settings: RadioSettings) -> None:
        if path.suffix not in RECORDING_SUFFIXES:
            raise SemlinkError(f"A recording's name must end in .sigmf-meta, unlike {path}.")
        self.samples = 0
        self._is_integer = settings.sample_format == "ci16_le"
        metadata = {
            "global": {
                "core:datatype": settings.sample_format,
                "core:sample_rate": float(settings.rate_hz),
                "core:recorder": f"semlink {version('semlink')}",
                "core:version": SIGMF_VERSION,
            },
            "captures": [{"core:sample_start": 0, "core:frequency": float(settings.frequency_hz)}],
            "annotations": [],
        }
        with ExitStack() as files:
            meta, data = (
                files.enter_context(atomic_path(path.with_suffix(suffix)))
                for suffix in RECORDING_SUFFIXES
            )
            meta.write_text(json.dumps(metadata, indent=4) + "\n", encoding="utf-8")
            self._data = files.enter_context(data.open("wb"))
            self._files = files.pop_all()

    def write(self, samples: NDArray[np.complex64]) -> None:
        parts = samples.view(np.float32)
        if self._is_integer:
            parts = np.rint(parts * 32768).clip(-32768, 32767).astype("<i2")
        self._data.write(parts.data)
        self.samples += len(samples)

    def close(self) -> None:
        """Keep all that was written, even after an error. If that is nothing, leave no trace."""
        with suppress(EOFError), self._files:
            if not self.samples:
                raise EOFError


class RecordingSender:
    def __init__(self, path: Path, settings: RadioSettings) -> None:
        self.name = str(path)
        self._recorder = Recorder(path, settings)

    def transmit(self, bursts: Iterable[Burst]) -> None:
        for burst in bursts:
            self._recorder.write(np.pad(modem.transmit(burst), GAP_SAMPLES // 2))

    def report(self) -> dict[str, object]:
        return {"samples": self._recorder.samples, "overhead": asdict(modem.overhead())}

    def close(self) -> None:
        self._recorder.close()


class RecordingListener:
    """Reads any single channel of complex samples, taken at the rate at which they were sent."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._recording = _open(path.with_suffix(".sigmf-meta"))
        self._demodulator = Demodulator()
        self._position = 0

    def receive(self, idle_s: float | None) -> Iterator[list[Arrival]]:
        """Reads to the end, however long the silences in the recording are."""
        while count := min(READ_SAMPLES, self._recording.sample_count - self._position):
            samples = self._recording.read_samples(self._position, count)
            self._position += count
            if arrivals := self._demodulator.feed(samples):
                yield arrivals
        if arrivals := self._demodulator.flush():
            yield arrivals

    def report(self) -> dict[str, object]:
        return {"samples": self._position, **self._demodulator.report()}

    def close(self) -> None:
        pass


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _open(path: Path) -> SigMFFile:
    # Only reading needs the package. Beside Jupyter, its import of jsonschema takes a second.
    from sigmf import SigMFFile, sigmffile

    if not path.is_file():
        raise SemlinkError(f"There is no recording at {path}.")
    try:
        # Unlike the package, this takes a byte-order mark, and counts that are written as 1.0.
        metadata = json.loads(path.read_bytes(), parse_float=_number)
        recording = SigMFFile(metadata)
        data = sigmffile.get_dataset_filename_from_metadata(path, metadata)
        offset = sum(first.get("core:header_bytes", 0) for first in recording.get_captures()[:1])
        sample_bytes = recording.get_sample_size()
    except Exception as error:  # The package raises whatever its parser happens to meet.
        raise SemlinkError(f"{path} is not a readable SigMF recording: {error!r}.") from error
    if data is None:
        raise SemlinkError(f"The samples are missing: {path.with_suffix('.sigmf-data')}.")
    is_complex = recording.get_global_field("core:datatype").startswith("c")
    if not is_complex or recording.get_global_field("core:num_channels", 1) != 1:
        raise SemlinkError(f"{path} must hold one channel of complex samples, such as ci16_le.")
    # A recording that was cut short is still worth reading, up to its last whole sample.
    size = (Path(data).stat().st_size - offset) // sample_bytes * sample_bytes
    if size <= 0:
        raise SemlinkError(f"{data} holds no samples.")
    recording.set_data_file(data, skip_checksum=True, offset=offset, size_bytes=size)
    return recording
