"""Writing each source's received pictures under a name that overwrites nothing that matters."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from semlink.errors import SemlinkError
from semlink.images import Pictures
from semlink.images.pictures import write_png
from semlink.images.sources import Source, StackSource
from semlink.images.stacks import npy_writer


def output_paths(
    sources: Sequence[Source], folder: Path, labels: Path | None = None
) -> dict[Source, Path]:
    """`<stem>.png` or `<stem>.npy` for each source; a stem that recurs gets `-2` and so on."""
    wanted = [
        (Path(s.name).stem, ".npy" if isinstance(s, StackSource) else ".png") for s in sources
    ]
    # Names are compared without case, as some file systems do.
    reserved = {(stem + suffix).casefold() for stem, suffix in wanted}
    alternatives: dict[str, Iterable[str]] = {}
    paths = {}
    for source, (stem, suffix) in zip(sources, wanted, strict=True):
        key = (stem + suffix).casefold()
        numbers = alternatives.setdefault(key, chain([""], map("-{}".format, count(2))))
        number = next(n for n in numbers if not n or (stem + n + suffix).casefold() not in reserved)
        reserved.add((stem + number + suffix).casefold())
        paths[source] = folder / (stem + number + suffix)
    refuse_to_overwrite([labels, *(s.path for s in sources)], paths.values())
    return paths


def refuse_to_overwrite(inputs: Iterable[Path | None], outputs: Iterable[Path]) -> None:
    kept = {_identity(path) for path in inputs if path and path.exists()}
    for path in outputs:
        if path.exists() and _identity(path) in kept:
            raise SemlinkError(f"Writing {path} would overwrite an input. Choose another --out.")


def _identity(path: Path) -> tuple[int, int]:
    """Names do not tell: on macOS, and on a memory stick, `A.PNG` and `A.png` are one file."""
    status = path.stat()
    return status.st_dev, status.st_ino


def write_received(source: Source, parts: Iterable[Pictures], path: Path) -> None:
    if isinstance(source, StackSource):
        with npy_writer(path, source.load().shape) as append:
            for pictures in parts:
                append(pictures)
    else:
        for pictures in parts:
            write_png(pictures[0], path)
