import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from semlink.codecs.seam import LOST_GREY, CodecInfo, Decoded
from semlink.tiling import BURSTS_PER_CHUNK, Assembler, cut

INFO = CodecInfo("toy", "abcdef", (4, 4, 1), symbols_per_frame=5000, tiles_per_frame=2)
shapes = st.lists(
    st.tuples(st.integers(1, 9), st.integers(1, 21), st.sampled_from([1, 4, 13])), min_size=1
)


def stacks_of(shapes):
    rng = np.random.default_rng(0)
    return [rng.integers(0, LOST_GREY, (*shape, 1), np.uint8) for shape in shapes]


def bursts_of(stacks):
    for tiles, headers in cut(stacks, INFO, stream=0):
        assert (
            len(tiles) == sum(h.tiles for h in headers) <= BURSTS_PER_CHUNK * INFO.tiles_per_burst
        )
        for header, part in zip(headers, np.split(tiles, range(6, len(tiles), 6)), strict=True):
            yield header, Decoded(part, np.zeros(INFO.frames(len(part)), bool))


def assemble(bursts):
    assembler = Assembler(INFO)
    runs = [run for burst in bursts for run in assembler.add(*burst)] + list(assembler.flush())
    return {
        run.first + i: (picture, run.damaged[i])
        for run in runs
        for i, picture in enumerate(run.pictures)
    }


@given(shapes)
def test_any_mix_of_sizes_comes_back_whole(shapes):
    stacks = stacks_of(shapes)
    received = assemble(bursts_of(stacks))
    sent = [picture for stack in stacks for picture in stack]
    assert list(received) == list(range(len(sent)))
    for picture, (back, damaged) in zip(sent, received.values(), strict=True):
        assert np.array_equal(picture, back)
        assert not damaged


@given(shapes, st.randoms(use_true_random=False))
def test_a_lost_burst_costs_only_its_own_tiles(shapes, random):
    stacks = stacks_of(shapes)
    kept = [burst for burst in bursts_of(stacks) if random.random() < 0.7]
    sent = [picture for stack in stacks for picture in stack]
    tiles_in_place = 0
    for number, (back, damaged) in assemble(kept).items():
        missing = back == LOST_GREY
        assert np.array_equal(back[~missing], sent[number][~missing])
        assert damaged == missing.any()
        tiles_in_place += (~missing[::4, ::4]).sum()
    assert tiles_in_place == sum(header.tiles for header, _ in kept)


def test_separate_pictures_of_one_size_share_a_burst():
    ((header, _),) = bursts_of(stacks_of([(1, 4, 4)] * 5))
    assert header.tiles == 5
