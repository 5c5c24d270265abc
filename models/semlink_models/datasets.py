"""MNIST and CIFAR-10, from their official files. Nothing here needs torch.

The files are read from `$SEMLINK_DATA/<name>/`, or else from the cache. Missing ones are
downloaded there. Either way, each is checked against the original's hash.
"""

from __future__ import annotations

import gzip
import hashlib
import os
import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from semlink.cache import cache_dir
from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.progress import announce

Labelled = tuple[NDArray[np.uint8], NDArray[np.uint8]]  # (count, H, W, C) and (count,)
Split = Literal["train", "test"]

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_MD5 = {  # once unzipped
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
CIFAR10_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CIFAR10_SHA1 = {
    "data_batch_1.bin": "aadd24acce27caa71bf4b10992e9e7b2d74c2540",
    "data_batch_2.bin": "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
    "data_batch_3.bin": "1dd00a74ab1d17a6e7d73e185b69dbf31242f295",
    "data_batch_4.bin": "aab85764eb3584312d3c7f65fd2fd016e36a258e",
    "data_batch_5.bin": "26e2849e66a845b7f1e4614ae70f4889ae604628",
    "test_batch.bin": "67eb016db431130d61cd03c7ad570b013799c88c",
}


def mnist(split: Split = "test", folder: Path | None = None) -> Labelled:
    """Handwritten digits, by LeCun, Cortes and Burges. The files may be zipped or not."""
    folder = folder or _folder("mnist")
    prefix = "train" if split == "train" else "t10k"
    pixels = _mnist_file(folder, f"{prefix}-images-idx3-ubyte")[16:]
    return pixels.reshape(-1, 28, 28, 1), _mnist_file(folder, f"{prefix}-labels-idx1-ubyte")[8:]


def cifar10(split: Split = "test", folder: Path | None = None) -> Labelled:
    """Small colour photographs, by Krizhevsky, Nair and Hinton, from the binary version."""
    folder = folder or _folder("cifar10")
    names = [name for name in CIFAR10_SHA1 if name.startswith("test") == (split == "test")]
    records = np.concatenate([_cifar10_file(folder, name) for name in names]).reshape(-1, 3073)
    pixels = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(pixels), records[:, 0].copy()


@dataclass(frozen=True)
class DataSet:
    load: Callable[[Split], Labelled]
    classes: tuple[str, ...]
    validation: slice  # the training pictures that are held out


DATA_SETS = {
    "mnist": DataSet(mnist, tuple("0123456789"), slice(0, 6000)),
    "cifar10": DataSet(
        cifar10,
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        slice(48000, 50000),
    ),
}


def _folder(name: str) -> Path:
    return Path(os.environ.get("SEMLINK_DATA") or cache_dir("data")) / name


def _mnist_file(folder: Path, name: str) -> NDArray[np.uint8]:
    path = folder / name
    if path.is_file():
        return _checked(path, path.read_bytes(), "md5", MNIST_MD5[name])
    path = _download(f"{MNIST_URL}{name}.gz", folder)
    try:
        return _checked(path, gzip.decompress(path.read_bytes()), "md5", MNIST_MD5[name])
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _damaged(path) from error


def _cifar10_file(folder: Path, name: str) -> NDArray[np.uint8]:
    path = next(folder.rglob(name), folder / name)
    if not path.is_file():
        archive = _download(CIFAR10_URL, folder)
        try:
            with tarfile.open(archive) as members, atomic_path(path) as scratch:
                member = members.extractfile(f"cifar-10-batches-bin/{name}")
                scratch.write_bytes(member.read() if member else b"")
        except (tarfile.TarError, KeyError, EOFError, zlib.error) as error:
            raise _damaged(archive) from error
    return _checked(path, path.read_bytes(), "sha1", CIFAR10_SHA1[name])


def _download(url: str, folder: Path) -> Path:
    path = folder / url.rpartition("/")[2]
    if not path.is_file():
        import pooch

        announce(f"Downloading {url}")
        try:
            with atomic_path(path) as scratch:
                pooch.HTTPDownloader(timeout=30)(url, str(scratch), None)
        except OSError as error:
            raise SemlinkError(
                f"{url} could not be downloaded ({type(error).__name__}). Put the file in "
                f"{folder}, or set SEMLINK_DATA to a folder with a copy in {folder.name}/."
            ) from error
    return path


def _checked(path: Path, data: bytes, algorithm: str, expected: str) -> NDArray[np.uint8]:
    if hashlib.new(algorithm, data, usedforsecurity=False).hexdigest() != expected:
        raise _damaged(path)
    return np.frombuffer(data, np.uint8)


def _damaged(path: Path) -> SemlinkError:
    return SemlinkError(f"{path} is not the official file. Delete it, and it will be downloaded.")
