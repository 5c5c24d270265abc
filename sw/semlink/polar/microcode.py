"""The host's side of the hardware decoder: its program, and the beats of its two streams.

A program is a list of 32-bit words. First comes a table with a row for each 64-bit word of the
decoded frame that holds information bits, then one instruction for each F or G of the schedule.
The RTL and the HLS kernel take their field layouts from here.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.polar.reference import compand
from semlink.polar.schedule import CHANNEL_KNEE, Op, Step, compile_schedule

if TYPE_CHECKING:
    from semlink.polar.code import PolarCode

SHORTEST, LONGEST = 128, 2048  # code lengths
LANE_STAGE = 6  # the stage whose nodes fill one word
LANES = 1 << LANE_STAGE  # bits in a beat, and LLRs in a word
PLANES = 5  # beats for a word of LLRs: four bits of magnitude, lowest first, then the signs
HALF_WORDS = LONGEST // 2 // LANES  # the right half of a frame always starts at this word


class Descent(IntEnum):
    """How an instruction gets its node's LLRs. FINISH hands over the frame instead."""

    F = 0
    G = 1
    G0 = 2
    FINISH = 3


class Leaf(IntEnum):
    """How it then decides the node, unless the node is split further."""

    NONE = 0
    RATE0 = 1
    RATE1 = 2
    REP = 3
    SPC = 4


# Fields and their widths, from the lowest bit.
HEADER = {"top": 4, "beats_in": 8}  # `top` is the stage of the root's children
INSTRUCTION = {"stage": 4, "descent": 2, "leaf": 3}
ROW = {
    "word": 5,  # of the decoded halves
    "span": 5,  # the sum of all words that differ from `word` in these address bits is taken
    "transform": 1,  # that sum then goes through the 64-bit polar transform
    "fill": 6,  # bits that earlier rows have left in the outgoing beat
    "send": 1,  # this row completes that beat
    "last": 1,
}

# A row's words are the header (read from the first row only), ROW, and the gathering swaps.
HEADER_AT, ROW_AT, SWAPS_AT, ROW_WORDS = 0, 1, 2, 8
ROWS = 2 * HALF_WORDS + 1  # one more, to send the bits that spill over from the last word
TABLE_WORDS = ROWS * ROW_WORDS
INSTRUCTIONS = 2 * LONGEST  # more than the tree has nodes, so every mask fits
PROGRAM_WORDS = TABLE_WORDS + INSTRUCTIONS


@dataclass(frozen=True, eq=False)
class Program:
    """What the hardware needs for one (n, k) code. Word `i` is written to address `i`, in order."""

    words: NDArray[np.uint32]
    n: int
    k: int

    @property
    def beats_in(self) -> int:
        return self.n // LANES * PLANES

    @property
    def beats_out(self) -> int:
        return -(-self.k // LANES)

    def pack(self, llr: NDArray[np.int8]) -> NDArray[np.uint64]:
        """Beats `(frames, beats_in)` for LLRs `(frames, N)` in steps of 0.5."""
        if llr.dtype != np.int8 or llr.shape[1:] != (self.n,):
            raise SemlinkError(
                f"The decoder is set for int8 LLRs of shape (frames, {self.n}), "
                f"not {llr.dtype} of shape {llr.shape}."
            )
        magnitude = np.abs(compand(llr))
        level = np.minimum(magnitude, (magnitude + CHANNEL_KNEE) >> 1)
        planes = [level & (1 << bit) for bit in range(PLANES - 1)] + [llr < 0]
        beats = [np.packbits(plane, bitorder="little").view("<u8") for plane in planes]
        return np.stack(beats, axis=1).reshape(len(llr), self.beats_in)

    def unpack(self, beats: NDArray[np.uint64]) -> NDArray[np.uint8]:
        """Information bits `(frames, K)` from beats `(frames, beats_out)`."""
        octets = np.ascontiguousarray(beats, "<u8").view(np.uint8)
        return np.unpackbits(octets, axis=1, count=self.k, bitorder="little")


@lru_cache(maxsize=16)
def compile_program(code: PolarCode) -> Program:
    """The program for any code of a length that the hardware holds."""
    if not SHORTEST <= code.n <= LONGEST:
        raise SemlinkError(
            f"The hardware decodes lengths from {SHORTEST} to {LONGEST}, and this code's is "
            f"{code.n}. Decode it in software, with `--fpga model`."
        )
    top = code.n.bit_length() - 2
    table = np.zeros((ROWS, ROW_WORDS), np.uint32)
    table[0, HEADER_AT] = _encode(HEADER, top=top, beats_in=code.n // LANES * PLANES)
    for index, row in enumerate(_rows(code)):
        table[index, ROW_AT:] = row
    instructions = np.fromiter(_instructions(compile_schedule(code.frozen), top), np.uint32)
    words = np.concatenate([table.ravel(), instructions])
    words.flags.writeable = False
    return Program(words, code.n, code.k)


def _encode(layout: Mapping[str, int], **fields: int) -> int:
    word = 0
    for name, width in reversed(list(layout.items())):
        word = word << width | int(fields[name])
    return word


def _instructions(schedule: Sequence[Step], top: int) -> Iterator[int]:
    """A leaf rides on the step that computes its LLRs, and combining takes no instruction."""
    for step, after in pairwise(schedule):
        if step.op in (Op.F, Op.G, Op.G0):
            decided = after.stage == step.stage
            descent, leaf = Descent[step.op.name], Leaf[after.op.name] if decided else Leaf.NONE
        elif step.op is Op.RATE0 and step.offset >> step.stage & 1:
            # A frozen right child needs no LLRs, but it is a G that stores its sibling's bits.
            descent, leaf = Descent.G, Leaf.RATE0
        else:
            continue
        yield _encode(INSTRUCTION, stage=step.stage, descent=descent, leaf=leaf)
    yield _encode(INSTRUCTION, stage=top, descent=Descent.FINISH, leaf=Leaf.NONE)


def _rows(code: PolarCode) -> Iterator[list[int]]:
    """Rows that turn the codewords of the root's two children into packed information bits.

    The frame's codeword is (left + right, right), and its transform is theirs side by side.
    """
    masks = ~code.frozen.reshape(-1, LANES)
    half = len(masks) // 2
    span = HALF_WORDS if code.systematic else half - 1
    sources = [(index, np.flatnonzero(mask)) for index, mask in enumerate(masks) if mask.any()]
    if 0 < code.k % LANES < len(sources[-1][1]):  # the last word's bits spill into one more beat
        sources.append((len(masks) - 1, np.arange(0)))
    fill = 0
    for count, (index, lanes) in enumerate(sources, 1):
        word = index // half * HALF_WORDS + index % half
        last = count == len(sources)
        row = _encode(
            ROW,
            word=word,
            span=span & ~word,
            transform=not code.systematic,
            fill=fill,
            send=last or fill + len(lanes) >= LANES,
            last=last,
        )
        yield [row, *_swaps(lanes, fill)]
        fill = (fill + len(lanes)) % LANES


def _swaps(lanes: NDArray[np.intp], first: int) -> Iterator[int]:
    """Switch settings that gather `lanes` side by side from lane `first`, wrapping around.

    Level `l` of an inverse butterfly may swap each pair of lanes 2**l apart, which sets bit `l`
    of a lane's number. Bits that stay in order and end up adjacent never contend for a switch.
    """
    targets = first + np.arange(len(lanes))
    for level in range(LANE_STAGE):
        low = (1 << level) - 1
        pairs = lanes >> 1 & ~low | targets & low
        moving = (lanes ^ targets) >> level & 1 == 1
        yield sum(1 << pair for pair in set(pairs[moving].tolist()))
