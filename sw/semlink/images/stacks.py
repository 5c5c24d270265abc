"""Arrays of pictures, in memory and in `.npy` files. Their values are never altered."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.images import Pictures, check_size


def open_npy(path: Path) -> NDArray[Any]:
    """The file's array, mapped rather than read."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise SemlinkError(f"{path} is not a whole .npy array of numbers: {error}.") from error


def is_one_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[-1] in (1, 3))


def as_pictures(array: NDArray[Any], name: str) -> Pictures:
    """A view of `(N, H, W)`, `(N, H, W, 3)` or one picture, with all four axes."""
    if array.dtype != np.uint8:
        raise SemlinkError(
            f"{name} holds {array.dtype}, whose range cannot be known. Give uint8 from 0 to 255: "
            "for values from 0 to 1, `(255 * x).round().astype('uint8')`."
        )
    if array.size == 0:
        raise SemlinkError(f"{name} is empty: its shape is {array.shape}.")
    stack = array[None] if is_one_picture(array.shape) else array
    stack = stack[..., None] if stack.ndim == 3 and array.shape[-1] not in (2, 4) else stack
    if stack.ndim != 4 or stack.shape[-1] not in (1, 3):
        channels_first = array.ndim == 4 and array.shape[1] in (1, 3)
        raise SemlinkError(
            f"{name} has the shape {array.shape}, not (N, H, W) or (N, H, W, 3)."
            + " Its channels seem to come first: use `x.transpose(0, 2, 3, 1)`." * channels_first
        )
    check_size(stack.shape[1], stack.shape[2], f"Each picture of {name}")
    return stack


@contextmanager
def npy_writer(path: Path, shape: tuple[int, ...]) -> Iterator[Callable[[Pictures], object]]:
    """Yields a function that appends pictures, so that a stack need never be whole in memory.

    If fewer come than `shape` has, the file is a shorter stack.
    """
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()
        yield lambda pictures: file.write(np.ascontiguousarray(pictures).data)
        header["shape"] = ((file.tell() - start) // math.prod(shape[1:]), *shape[1:])
        file.seek(0)  # The header is padded to 128 bytes, whatever the count.
        np.lib.format.write_array_header_1_0(file, header)
