r"""The decoding core: an unpacker, engines that take frames in turn, and an extractor.

       +----------+    +----------+    +-----------+
llr -> | Unpacker | -> | Engine 0 | -> | Extractor | -> bits
       +----------+ \  +----------+  / +-----------+
                     > | Engine 1 | >
                       +----------+
"""

from amaranth import Array, Module, Mux, Signal, Value
from amaranth.lib import wiring

from semlink_hw.polar.engine import Engine
from semlink_hw.polar.extractor import Extractor
from semlink_hw.polar.layouts import CorePorts
from semlink_hw.polar.unpacker import Unpacker

ENGINES = 2  # enough to keep pace with the input stream on the main code


class Core(wiring.Component):
    """Decodes well-formed frames, in order."""

    def __init__(self) -> None:
        super().__init__(CorePorts)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.unpacker = unpacker = Unpacker()
        m.submodules.extractor = extractor = Extractor()
        engines = [Engine() for _ in range(ENGINES)]
        for index, engine in enumerate(engines):
            m.submodules[f"engine{index}"] = engine
            wiring.connect(m, wiring.flipped(self.program), engine.program)
            m.d.comb += engine.header.eq(self.header)

        wiring.connect(m, wiring.flipped(self.program), extractor.program)
        m.d.comb += unpacker.header.eq(self.header)
        wiring.connect(m, wiring.flipped(self.llr), unpacker.beats)
        _deal(m, unpacker, engines)
        _collect(m, engines, extractor)
        wiring.connect(m, extractor.beats, wiring.flipped(self.bits))
        return m


def _turn(m: Module, passes: Value, name: str) -> Signal:
    turn = Signal(range(ENGINES), name=name)
    with m.If(passes):
        m.d.sync += turn.eq(Mux(turn == ENGINES - 1, 0, turn + 1))
    return turn


def _deal(m: Module, unpacker: Unpacker, engines: list[Engine]) -> None:
    words = unpacker.words
    turn = _turn(m, words.valid & words.ready & words.payload.last, "loading")
    m.d.comb += words.ready.eq(Array(engine.channel.ready for engine in engines)[turn])
    for index, engine in enumerate(engines):
        m.d.comb += engine.channel.payload.eq(words.payload)
        m.d.comb += engine.channel.valid.eq(words.valid & (turn == index))


def _collect(m: Module, engines: list[Engine], extractor: Extractor) -> None:
    frame = extractor.frame
    turn = _turn(m, frame.release, "reading")
    answering = Signal.like(turn)
    with m.If(frame.en):
        m.d.sync += answering.eq(turn)
    m.d.comb += [
        frame.waiting.eq(Array(engine.frame.waiting for engine in engines)[turn]),
        frame.data.eq(Array(engine.frame.data for engine in engines)[answering]),
    ]
    for index, engine in enumerate(engines):
        m.d.comb += [
            engine.frame.addr.eq(frame.addr),
            engine.frame.en.eq(frame.en),
            engine.frame.release.eq(frame.release & (turn == index)),
        ]
