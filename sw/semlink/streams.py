"""Following each transmitter's stream of bursts, and giving its pictures their numbers.

Pictures keep the numbers that they were sent with, and those of a later stream follow on. A
stream says how many it has, so its numbers are set aside at once, and another may interleave
with it. An endless one takes numbers as its pictures come.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from semlink.burst import Header
from semlink.codecs.seam import Decoded
from semlink.images import Pictures
from semlink.progress import announce
from semlink.tiling import Assembled, Assembler, Grid
from semlink.traffic import Traffic

MOST_OPEN = 8  # unfinished streams; each may hold a large picture
Runs = list[list[int]]  # the first and last number of each run of pictures


@dataclass(frozen=True)
class Reception:
    """Consecutive pictures of one stream."""

    first: int  # the first one's number
    pictures: Pictures
    position: int  # the first one's place among the senders' inputs, which repeat
    skipped: int  # pictures of its stream that were lost just before it


@dataclass(eq=False)
class _Stream:
    assembler: Assembler
    offset: int  # from a picture's number in the stream to its own
    origin: int  # the same, to its position
    first_heard: int  # these two count the bursts of all streams
    last_heard: int
    latest: Header
    due: int = 0  # the picture that should come next


class Streams:
    """Sorts bursts into their streams, and counts in `traffic` those that are missing."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic, self._info = traffic, traffic.info
        self.pictures_sent = 0  # as far as the headers tell
        self.lost: Runs = []  # those that never came; in order after `finish`
        self.damaged: Runs = []  # the same, for those that lack a frame
        self.cut_off: list[range] = []  # the positions that a stream never reached
        self.at_an_end = False  # a stream has just ended whole, with no other beside it
        self._open: list[_Stream] = []  # the one that was heard last comes first
        self._clock, self._origin, self._warned = count(), 0, False

    def add(self, header: Header, decoded: Decoded) -> Iterator[Reception]:
        """Place a burst, and yield the pictures that can get no more."""
        if any(header == stream.latest for stream in self._open):
            return  # A sender repeats a burst whose push stalled.
        stream = self._continued_by(header) or self._begin(header)
        self._open = [stream, *(other for other in self._open if other is not stream)]
        stream.latest, stream.last_heard = header, next(self._clock)
        for assembled in stream.assembler.add(header, decoded):
            yield self._numbered(stream, assembled)
        whole = self._tiles_to_come(header) == 0
        self.at_an_end = whole and all(s.last_heard < stream.first_heard for s in self._open[1:])
        for ended in [stream] if whole else self._open[MOST_OPEN:]:
            yield from self._end(ended)

    def finish(self) -> Iterator[Reception]:
        """End every stream, and count as lost all that has not come."""
        while self._open:
            yield from self._end(self._open[-1])
        self.lost, self.damaged = _merged(self.lost), _merged(self.damaged)

    def _continued_by(self, header: Header) -> _Stream | None:
        """Two senders may draw one stream number, so the nearest sequence number decides."""
        candidates = (
            stream
            for stream in self._open
            if (stream.latest.stream, stream.latest.pictures) == (header.stream, header.pictures)
            and stream.latest.sequence < header.sequence
            and stream.due <= header.picture
        )
        stream = max(candidates, key=lambda stream: stream.latest.sequence, default=None)
        if stream:
            self._count_gap(header, stream.latest.sequence + 1, *self._after(stream.latest))
            if stream is not self._open[0] and not self._warned:
                announce("Two transmitters are on the air at once. Each has numbers of its own.")
                self._warned = True
        return stream

    def _begin(self, header: Header) -> _Stream:
        self._count_gap(header, 0, 0, 0)
        offset, origin = self.pictures_sent, self._origin if header.pictures else 0
        self.pictures_sent += header.pictures
        self._origin += header.pictures
        now = next(self._clock)
        return _Stream(Assembler(self._info), offset, origin, now, now, header)

    def _count_gap(self, header: Header, sequence: int, picture: int, tile: int) -> None:
        """What is missing before `header`, where a burst with these three was expected."""
        if bursts := header.sequence - sequence:
            # The lost pictures are taken to have this one's size, which is all that can be known.
            tiles = (header.picture - picture) * self._tiles(header) + header.tile - tile
            self._traffic.missed(bursts=bursts, tiles=max(tiles, bursts))

    def _numbered(self, stream: _Stream, assembled: Assembled) -> Reception:
        due, stream.due = stream.due, assembled.first + len(assembled.pictures)
        if not stream.latest.pictures:
            stream.offset = self.pictures_sent - due
            self.pictures_sent = stream.offset + stream.due
        first, skipped = stream.offset + assembled.first, assembled.first - due
        _extend(self.lost, first - skipped, first - 1)
        for number in np.flatnonzero(assembled.damaged).tolist():
            _extend(self.damaged, first + number, first + number)
        return Reception(first, assembled.pictures, stream.origin + assembled.first, skipped)

    def _end(self, stream: _Stream) -> Iterator[Reception]:
        for assembled in stream.assembler.flush():
            yield self._numbered(stream, assembled)
        self._open.remove(stream)
        if tiles := self._tiles_to_come(stream.latest):
            self._traffic.never_came(tiles)
            due, end = stream.due, stream.latest.pictures
            _extend(self.lost, stream.offset + due, stream.offset + end - 1)
            self.cut_off.append(range(stream.origin + due, stream.origin + end))

    def _tiles(self, header: Header) -> int:
        return Grid(header.height, header.width, self._info.tile_shape).tiles

    def _after(self, header: Header) -> tuple[int, int]:
        """The picture and the tile that follow this burst's last."""
        pictures, tile = divmod(header.tile + header.tiles, self._tiles(header))
        return header.picture + pictures, tile

    def _tiles_to_come(self, header: Header) -> int | None:
        picture, tile = self._after(header)
        remaining = (header.pictures - picture) * self._tiles(header) - tile
        return max(remaining, 0) if header.pictures else None


def _extend(runs: Runs, first: int, last: int) -> None:
    if first > last:
        return
    if runs and runs[-1][1] == first - 1:
        runs[-1][1] = last
    else:
        runs.append([first, last])


def _merged(runs: Runs) -> Runs:
    merged: Runs = []
    for first, last in sorted(runs):
        _extend(merged, first, last)
    return merged
