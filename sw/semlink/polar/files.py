"""Reading users' masks and frames."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.polar.construction import check_mask

_UNREADABLE = (ValueError, EOFError, BadZipFile, zlib.error)


def read_arrays(path: Path, *names: str) -> list[NDArray[Any]]:
    """The named arrays of an .npz file."""
    remedy = f"Write it with `np.savez(path, {', '.join(f'{name}=...' for name in names)})`."
    try:
        with np.lib.npyio.NpzFile(path) as archive:  # type: ignore[arg-type]
            if missing := [name for name in names if name not in archive]:
                raise SemlinkError(f"{path} holds no array named '{missing[0]}'. {remedy}")
            return [archive[name] for name in names]
    except _UNREADABLE as error:
        raise SemlinkError(f"{path} is not an .npz file of numbers. {remedy}") from error


def read_mask(path: Path) -> NDArray[np.bool_]:
    """A frozen mask from an .npy file, from `frozen` in an .npz, or from text of 0s and 1s."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".npz":
            (mask,) = read_arrays(path, "frozen")
        elif suffix == ".npy":
            mask = np.load(path)
        else:
            mask = np.array(path.read_text("utf-8-sig").replace(",", " ").split(), float)
    except _UNREADABLE as error:
        raise SemlinkError(
            f"{path} is not a mask. Give an .npy file, or text with a 0 or 1 for each bit."
        ) from error
    return check_mask(np.squeeze(mask))
