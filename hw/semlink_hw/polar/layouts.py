"""The sizes and records that the decoder's parts share."""

from amaranth import Const, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from semlink.polar import microcode
from semlink.polar.llr import LLR_LIMIT
from semlink.polar.microcode import HALF_WORDS, LANE_STAGE, LANES, PROGRAM_WORDS

CONTEXTS = 4  # frames that take turns in an engine: the cycles from an instruction to the next
SLOTS = 8  # frames that an engine holds: those, and the ones being loaded or read out
TOP_STAGE = (microcode.LONGEST // 2).bit_length() - 1
MAGNITUDE_BITS = LLR_LIMIT.bit_length()

Header = data.StructLayout(microcode.HEADER)
Instruction = data.StructLayout(microcode.INSTRUCTION)
Row = data.StructLayout(microcode.ROW)

Beat = data.StructLayout({"data": LANES, "last": 1})
Errors = data.StructLayout({"early_last": 1, "missing_last": 1, "bad_program": 1})
ProgramPort = wiring.Signature({"addr": Out(range(PROGRAM_WORDS)), "data": Out(32), "en": Out(1)})

# What decodes: whole frames in, and their information bits out with `last` on each frame.
CorePorts = wiring.Signature(
    {
        "program": In(ProgramPort),
        "header": In(Header),
        "llr": In(stream.Signature(LANES)),
        "bits": Out(stream.Signature(Beat)),
    }
)

# A word of LLRs in sign and magnitude, as bit planes: bit i of each plane belongs to lane i.
Llrs = data.StructLayout({"magnitude": data.ArrayLayout(LANES, MAGNITUDE_BITS), "sign": LANES})

# Where a word of channel LLRs lies in its frame: the half, and the word within it.
Place = data.StructLayout({"word": range(HALF_WORDS), "right": 1})
ChannelWord = data.StructLayout({"llrs": Llrs, "place": Place, "last": 1})

# One cycle's work for an engine: one word of one instruction of one frame.
Task = data.StructLayout(
    {
        **microcode.INSTRUCTION,
        "valid": 1,
        "word": range(HALF_WORDS),  # counts down to 0
        "at_top": 1,  # the node is a child of the root
        "leaf_stage": range(TOP_STAGE + 1),  # of the leaf that this frame decided last
        "context": range(CONTEXTS),
        "slot": range(SLOTS),
    }
)

# Reads the two decoded halves of the oldest finished frame, as the reader sees it.
FramePort = wiring.Signature(
    {
        "waiting": In(1),
        "addr": Out(range(2 * HALF_WORDS)),
        "en": Out(1),
        "data": In(LANES),  # a cycle after `en`
        "release": Out(1),
    }
)


def block_ram(shape: ShapeLike, depth: int) -> Memory:
    """A memory whose output is never used when it reads the word that is being written.

    Saying so spares Yosys a bypass on families whose RAM leaves that case undefined.
    """
    return Memory(shape=shape, depth=depth, init=[], attrs={"no_rw_check": 1})


def last_word(stage: Value) -> Value:
    """The index of the last word of a node at `stage`, which is also the mask of its indices."""
    return ones(stage, HALF_WORDS.bit_length() - 1, offset=LANE_STAGE)


def ones(count: Value, width: int, offset: int = 0) -> Value:
    """A mask of the lowest `count - offset` of `width` bits."""
    return ~(Const(-1) << count)[offset : offset + width]
