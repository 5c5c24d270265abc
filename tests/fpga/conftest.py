import json
import zipfile
from contextlib import closing

import numpy as np
import pytest

import passthrough
from semlink import doctor
from semlink.fpga import archive as archives
from semlink.fpga import driver
from semlink.fpga.archive import MANIFEST, OverlayManifest
from semlink.fpga.design import RECEIVE, TRANSMIT
from semlink.polar import gaussian_approximation
from semlink_hw.overlay import core_sources
from semlink_sim.board import VirtualBoard, open_sim, virtual_archive
from semlink_sim.verilated import compile_core


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """A digital bundle with a pass-through encoder, four tiles to a (256,136) frame."""
    frozen = gaussian_approximation(256, 136)
    framing = passthrough.framing_for(frozen, systematic=True, crc_bits=16)
    return passthrough.write_bundle(tmp_path_factory.mktemp("digital"), framing)


@pytest.fixture(scope="session")
def analog_bundle(tmp_path_factory):
    return passthrough.write_bundle(tmp_path_factory.mktemp("analog"), None)


@pytest.fixture(scope="session")
def libraries_for():
    return lambda bundle: {
        "transmit": compile_core(TRANSMIT.module, passthrough.sources(bundle)),
        "receive": compile_core(RECEIVE.module, core_sources(RECEIVE, None)),
    }


@pytest.fixture(scope="session")
def libraries(bundle, libraries_for):
    return libraries_for(bundle)


@pytest.fixture(scope="session")
def archive(bundle, libraries):
    return virtual_archive(OverlayManifest.of(bundle, virtual=True), libraries)


@pytest.fixture
def board():
    return VirtualBoard()


@pytest.fixture
def fpga(bundle, archive, board):
    with closing(open_sim(bundle, archive, board)) as fpga:
        yield fpga


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def tiles(rng):
    return lambda count: rng.integers(0, 32, (count, *passthrough.TILE_SHAPE), np.uint8)


@pytest.fixture
def altered(archive, tmp_path):
    """A copy of the archive with other manifest fields, or members changed or (None) left out."""

    def write(members=(), path=tmp_path / "altered.zip", **fields):
        with zipfile.ZipFile(archive.path) as original:
            files = {name: original.read(name) for name in original.namelist()}
        files[MANIFEST] = json.dumps({**json.loads(files[MANIFEST]), **fields})
        path.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(path, "w") as copy:
            for name, data in files.items():
                if (change := dict(members).get(name, lambda data: data)) is not None:
                    copy.writestr(name, change(data))
        return path

    return write


@pytest.fixture
def on_a_board(board, tmp_path, monkeypatch):
    """`--fpga board` finds the virtual board, and works in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(archives, "user_data_path", lambda name: tmp_path / "data")
    monkeypatch.setattr(driver, "cache_dir", lambda kind: tmp_path)
    for module in (driver, doctor):
        monkeypatch.setattr(module, "find_device", lambda: board)
    with board.active():
        yield
