"""Where builds and downloads are kept."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def cache_dir(kind: str) -> Path:
    """The folder for one kind of product, under `SEMLINK_CACHE` or the user's cache folder."""
    folder = Path(os.environ.get("SEMLINK_CACHE") or user_cache_path("semlink")).resolve() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def content_key(*parts: str | bytes | Path) -> str:
    """A short hash of texts, bytes and the contents of files."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.read_bytes() if isinstance(part, Path) else part
        digest.update(hashlib.sha256(data.encode() if isinstance(data, str) else data).digest())
    return digest.hexdigest()[:16]


def cached_build(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills, built at most once for each `key`.

    A second process waits for the first. What an interrupted build left behind is discarded.
    """
    folder = cache_dir(kind) / key
    finished = folder / ".finished"
    with FileLock(f"{folder}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            finished.touch()
    return folder
