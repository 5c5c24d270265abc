"""What a user may give as input, read a bounded batch at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semlink.errors import SemlinkError
from semlink.images import Pictures
from semlink.images.digit import is_prepared, prepare_digit
from semlink.images.pictures import FOREIGN_SUFFIXES, SUFFIXES, PictureLike, read_picture
from semlink.images.stacks import as_pictures, is_one_picture, open_npy
from semlink.plugins import load_plugin

if TYPE_CHECKING:
    from semlink.codecs.seam import CodecInfo

Input = str | Path | Image.Image | NDArray[Any]
_BATCH_BYTES = 2**20
_ALL = slice(None)


@dataclass(frozen=True)
class Batch:
    """Pictures of one source, ready for the link."""

    source: Source
    pictures: Pictures
    labels: NDArray[np.integer[Any]] | None = None
    note: str | None = None  # how the picture was changed to suit the model

    def __getitem__(self, part: slice) -> Batch:
        labels = None if self.labels is None else self.labels[part]
        return Batch(self.source, self.pictures[part], labels, self.note)


@dataclass(frozen=True, eq=False)
class PictureSource:
    name: str
    picture: PictureLike
    path: Path | None = None
    count = 1

    def batches(self, info: CodecInfo, part: slice = _ALL) -> Iterator[Batch]:
        pixels, note = self._fitted(read_picture(self.picture, self.name), info)
        folder = self.path.parent.name if self.path else None
        labels = np.array([info.classes.index(folder)]) if folder in info.classes else None
        yield Batch(self, np.atleast_3d(pixels)[None], labels, note)[part]

    @staticmethod
    def _fitted(image: Image.Image, info: CodecInfo) -> tuple[NDArray[np.uint8], str | None]:
        height, width, channels = info.tile_shape
        note = None
        if channels == 1 and image.mode != "L":
            image, note = image.convert("L"), "turned grey, for a grey model"
        if info.tiled or is_prepared(image.convert("L"), height, width):
            return np.asarray(image), note
        note = f"prepared like an MNIST digit: light on dark, centred, {width}x{height}"
        return prepare_digit(image.convert("L"), height, width), note


@dataclass(frozen=True, eq=False)
class StackSource:
    name: str
    load: Callable[[], NDArray[Any]]  # called for each batch, so that a file's pages are let go
    labels: NDArray[Any] | None = None
    path: Path | None = None

    @property
    def count(self) -> int:
        return len(as_pictures(self.load(), self.name))

    def batches(self, info: CodecInfo, part: slice = _ALL) -> Iterator[Batch]:
        count, height, width, channels = as_pictures(self.load(), self.name).shape
        self._check(info, height, width, channels)
        step = max(_BATCH_BYTES // (height * width * channels), 1)
        first, end, _ = part.indices(count)
        for start in range(first, end, step):
            whole = Batch(self, as_pictures(self.load(), self.name), self.labels)
            batch = whole[start : min(start + step, end)]
            yield replace(batch, pictures=np.array(batch.pictures))

    def _check(self, info: CodecInfo, height: int, width: int, channels: int) -> None:
        shape, (tile_height, tile_width, model_channels) = self.load().shape, info.tile_shape
        labels = self.labels if info.classes else None
        if labels is not None and not 0 <= labels.min() <= labels.max() < len(info.classes):
            raise SemlinkError(
                f"The labels of {self.name} run from {labels.min()} to {labels.max()}, but "
                f"{info.name} numbers its classes from 0 to {len(info.classes) - 1}."
            )
        resized = not info.tiled and (height, width) != (tile_height, tile_width)
        if resized or channels > model_channels:
            size = "" if info.tiled else f"{tile_width}x{tile_height} "
            raise SemlinkError(
                f"{self.name} has the shape {shape}, but {info.name} takes {size}"
                f"{'grey' if model_channels == 1 else 'colour'} pictures, and an array is never "
                "altered. Choose another model, or give picture files."
            )
        if model_channels == 3 and len(shape) == 3 and shape[0] == 3 and not is_one_picture(shape):
            raise SemlinkError(
                f"{self.name} has the shape {shape}. If it is one picture with its channels first, "
                "use `x.transpose(1, 2, 0)`; if it is three grey pictures, use `x[..., None]`."
            )


Source = PictureSource | StackSource


def find_sources(inputs: Input | Sequence[Input], *, skip: Path | None = None) -> list[Source]:
    """Pictures, folders, stacks and data sets as a flat list. Folders do not yield `skip`."""
    return _find(inputs, lambda folder: skip is not None and folder.resolve() == skip.resolve())


def find_stream(inputs: Sequence[Input], *, skip: Path) -> list[Source]:
    """The same for `tx` and `rx`, which must number their pictures alike.

    `tx` cannot know where `rx` writes, so both pass over every subfolder that holds its report.
    """

    def is_output(folder: Path) -> bool:
        report = folder / "report.json"
        received = report.is_file() and b'"images_lost"' in report.read_bytes()
        return received or folder.resolve() == skip.resolve()

    return _find(inputs, is_output)


def _find(inputs: Input | Sequence[Input], skip: Callable[[Path], bool]) -> list[Source]:
    several = isinstance(inputs, Sequence | Iterator) and not isinstance(inputs, str)
    items = cast(Sequence[Input], inputs if several else [inputs])
    sources = [source for item in items for source in _sources(item, skip)]
    if not sources:
        raise SemlinkError("There is no picture to send.")
    return sources


def is_single(images: Input | Sequence[Input]) -> bool:
    """Whether this is one picture by itself, rather than a collection that may hold just one."""
    if isinstance(images, str | Path):
        return Path(images).is_file() and Path(images).suffix.lower() != ".npy"
    return isinstance(images, Image.Image) or is_one_picture(getattr(images, "shape", ()))


def with_labels(sources: Sequence[Source], labels: NDArray[Any]) -> list[Source]:
    """The one stack among `sources`, with a class number for each picture."""
    stack = sources[0]
    if len(sources) > 1 or not isinstance(stack, StackSource):
        raise SemlinkError("Labels go with a single stack. For files, name subfolders by class.")
    if labels.shape != (stack.count,) or labels.dtype.kind not in "iu":
        raise SemlinkError(
            f"{stack.name} needs {stack.count} whole class numbers as labels, "
            f"not {labels.dtype} of the shape {labels.shape}."
        )
    return [replace(stack, labels=labels)]


def _sources(item: Input, skip: Callable[[Path], bool]) -> Iterator[Source]:
    if isinstance(item, Image.Image):
        yield PictureSource("The picture", item)
    elif not isinstance(item, str | os.PathLike):
        array = np.asarray(item)
        yield StackSource("The array", lambda: array)
    elif item == "":  # as from an unset shell variable; as a path, it is the current folder
        raise SemlinkError("An input's name is empty. For the current folder, give `.`.")
    elif (path := Path(item)).is_dir():
        files = list(_pictures_in(path, skip))
        if not files:
            raise SemlinkError(f"The folder {path} holds no picture.")
        yield from (PictureSource(str(file), file, file) for file in files)
    elif path.is_file() and path.suffix.lower() == ".npy":
        yield StackSource(str(path), lambda: open_npy(path), path=path)
    elif path.is_file():
        yield PictureSource(str(path), path, path)
    elif dataset := load_plugin("datasets", str(item)):
        pictures, labels = dataset()
        yield StackSource(str(item), lambda: pictures, labels)
    else:
        raise SemlinkError(f"{item} is not a file, a folder or the name of a data set.")


def _pictures_in(folder: Path, skip: Callable[[Path], bool]) -> Iterator[Path]:
    """Every picture in and below `folder`, by name; hidden and stray files are passed over."""
    for entry in sorted(folder.glob("[!.]*")):
        if not entry.is_dir():
            if entry.suffix.lower() in SUFFIXES + FOREIGN_SUFFIXES:
                yield entry
        elif not skip(entry) and entry.resolve() not in (folder / "_").resolve().parents:
            yield from _pictures_in(entry, skip)  # unless it is a link back to a folder above
