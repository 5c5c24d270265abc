"""What a bundle is trained on: a data set, a folder of pictures or a stack, as tiles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from semlink.codecs.seam import CodecInfo, Tiles
from semlink.errors import SemlinkError
from semlink.images import with_channels
from semlink.images.sources import Batch, Source, find_sources, with_labels
from semlink.images.stacks import open_npy
from semlink.progress import announce, progress
from semlink.tiling import Grid
from semlink_models.datasets import DATA_SETS
from semlink_models.fit import Examples

MAX_PICTURES = 1_000_000  # 3 GB of colour tiles
SAMPLED_TILES = 50_000  # shared among large pictures, of which one may have thousands
MAX_HELD_OUT = 2000


@dataclass(frozen=True)
class Corpus:
    training: Examples
    validation: Examples
    test: Examples | None = None  # for reporting only
    classes: tuple[str, ...] = ()

    @classmethod
    def load(
        cls,
        data: str | Path,
        tile_shape: tuple[int, int, int],
        *,
        tiled: bool = True,
        labels: Path | None = None,
    ) -> Corpus:
        """Pictures are prepared just as `semlink send` prepares them, and a tenth is held out.

        Labels come from class subfolders, or from the `.npy` file `labels` for a stack. They are
        kept only where each picture is one tile.
        """
        if is_data_set(data):
            if labels:
                raise SemlinkError(f"{data} has labels of its own. Leave out --labels.")
            return _data_set(str(data), tile_shape)
        sources = find_sources(data)
        classes = _subfolders(sources, Path(data))
        if labels:
            sources = with_labels(sources, numbers := open_npy(labels))
            if not 0 <= numbers.min() <= numbers.max() < 1000:
                raise SemlinkError(f"The class numbers in {labels} must be from 0 to 999.")
            classes = tuple(map(str, range(int(numbers.max()) + 1)))
        examples = _read(
            sources, CodecInfo("the model", "", tile_shape, 1, 1, tiled, classes=classes)
        )
        if len(examples) < 2:
            raise SemlinkError(
                f"Training needs at least two tiles, and {data} has {len(examples)}."
            )
        order = np.random.default_rng(0).permutation(len(examples))
        held_out = min(max(1, len(examples) // 10), MAX_HELD_OUT)
        classes = () if examples.labels is None else classes
        return cls(examples[order[held_out:]], examples[order[:held_out]], classes=classes)


def is_data_set(data: str | Path) -> bool:
    return str(data) in DATA_SETS and not Path(data).exists()


def _data_set(name: str, tile_shape: tuple[int, int, int]) -> Corpus:
    data_set = DATA_SETS[name]
    examples = Examples(*data_set.load("train"))
    if (shape := examples.tiles.shape[1:]) != tile_shape:
        raise SemlinkError(f"{name} has pictures of {shape}, and this model takes {tile_shape}.")
    training = examples[np.delete(np.arange(len(examples)), data_set.validation)]
    test = Examples(*data_set.load("test"))
    return Corpus(training, examples[data_set.validation], test, data_set.classes)


def _subfolders(sources: list[Source], root: Path) -> tuple[str, ...]:
    """The classes: each picture's innermost folder names its own."""
    paths = [source.path for source in sources if source.path]
    names = sorted({path.parent.name for path in paths if path.parent != root})
    if len(names) < 2:
        return ()
    if stray := next((path for path in paths if path.parent == root), None):
        announce(f"The subfolders are not taken for classes, since {stray} lies in none of them.")
        return ()
    return tuple(names)


def _read(sources: list[Source], info: CodecInfo) -> Examples:
    if (pictures := sum(source.count for source in sources)) > MAX_PICTURES:
        raise SemlinkError(f"Training takes at most {MAX_PICTURES:,} pictures, not {pictures:,}.")
    quota, rng = max(1, SAMPLED_TILES // pictures), np.random.default_rng(0)
    tiles, labels, notes = list[Tiles](), [], Counter[str | None]()
    for batch in _readable(sources, info):
        count, height, width, _ = batch.pictures.shape
        grid = Grid(height, width, info.tile_shape)
        cut = np.concatenate([*grid.split(with_channels(batch.pictures, info.tile_shape[2]))])
        if grid.tiles > quota:
            cut = rng.choice(cut, count * quota, replace=False)
            notes[f"gave a random {quota:,} tiles each"] += count
        tiles.append(cut)
        labels.append(batch.labels if grid.tiles == 1 else None)
        notes[batch.note and f"were {batch.note}"] += count
    if not tiles:
        raise SemlinkError("None of the pictures could be read.")
    for note in filter(None, notes):
        announce(f"{notes[note]:,} of {pictures:,} pictures {note}.")
    known = [numbers for numbers in labels if numbers is not None]
    return Examples(
        np.concatenate(tiles), np.concatenate(known) if len(known) == len(labels) else None
    )


def _readable(sources: list[Source], info: CodecInfo) -> Iterator[Batch]:
    with progress("Reading", len(sources)) as advance:
        for source in sources:
            try:
                yield from source.batches(info)
            except SemlinkError as error:
                if len(sources) == 1:
                    raise
                announce(f"Left out: {error}")
            advance(1)
