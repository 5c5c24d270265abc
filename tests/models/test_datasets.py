import gzip
import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from semlink.errors import SemlinkError
from semlink_models import datasets


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder that stands in for both download sites, on loopback."""
    (folder := tmp_path / "site").mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(datasets, "MNIST_URL", url)
        monkeypatch.setattr(datasets, "CIFAR10_URL", url + "cifar.tar.gz")
        monkeypatch.setenv("SEMLINK_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder
        server.shutdown()


def test_mnist_is_downloaded_once_and_read_zipped_or_not(shared, site, tmp_path):
    for file in (shared / "data/mnist").glob("t10k-*"):
        (site / file.name).write_bytes(file.read_bytes())
    pictures, labels = datasets.mnist()
    assert pictures.shape == (10_000, 28, 28, 1) and list(labels[:5]) == [7, 2, 1, 0, 4]
    assert pictures.mean() / 255 == pytest.approx(0.13251, abs=1e-5)
    for file in site.iterdir():
        (tmp_path / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        file.unlink()
    assert (datasets.mnist()[1] == labels).all() and (
        datasets.mnist("test", tmp_path)[1] == labels
    ).all()


def test_cifar10_is_unpacked_with_its_channels_last(site, monkeypatch):
    record = bytes([9]) + np.repeat(np.uint8([1, 2, 3]), 1024).tobytes()
    monkeypatch.setitem(datasets.CIFAR10_SHA1, "test_batch.bin", hashlib.sha1(record).hexdigest())
    with tarfile.open(site / "cifar.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("cifar-10-batches-bin/test_batch.bin")
        member.size = len(record)
        archive.addfile(member, io.BytesIO(record))
    pictures, labels = datasets.cifar10()
    assert (pictures == [1, 2, 3]).all() and list(labels) == [9]


@pytest.mark.parametrize("content", [b"not zipped", gzip.compress(b"something else")])
def test_a_missing_or_wrong_file_is_refused(site, content):
    with pytest.raises(SemlinkError, match=r"could not be downloaded.*SEMLINK_DATA"):
        datasets.mnist()
    (site / "t10k-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(SemlinkError, match="not the official file"):
        datasets.mnist()
