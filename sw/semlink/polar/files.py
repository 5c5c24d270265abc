"""Reading users' masks and frames."""

from __future__ import annotations

import re
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.polar.construction import check_mask
from semlink.progress import announce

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
            mask = _parse_mask(path.read_text("utf-8-sig"))
    except _UNREADABLE as error:
        raise SemlinkError(
            f"{path} is not a mask. Give an .npy file, or UTF-8 text with a 0 or 1 for each bit."
        ) from error
    mask = check_mask(np.squeeze(mask))
    if mask[-1] and not mask[0]:
        announce(f"{path} freezes the best bit and opens the worst. A 1 must mean frozen.")
    return mask


def _parse_mask(text: str) -> NDArray[np.float64]:
    """Numbers or truth values in any list's punctuation, or one run of digits as in a report."""
    text = text.lower().replace("true", "1").replace("false", "0")
    words = re.findall(r"""[^\s,;"'\[\]]+""", text)
    return np.array(list(words[0]) if len(words) == 1 else words, float)
