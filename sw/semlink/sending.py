"""Sending files to a folder, in memory that does not grow with their number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from semlink.codecs.seam import CodecInfo
from semlink.deliveries import Delivery, Judged, judged
from semlink.errors import SemlinkError
from semlink.images import Pictures
from semlink.images.outputs import write_received
from semlink.images.sources import Batch, Source
from semlink.link import Link
from semlink.progress import announce, progress
from semlink.reports import link_report, write_report
from semlink.scores import Totals
from semlink.traffic import Traffic


def readable_batches(
    sources: Sequence[Source], info: CodecInfo, problems: list[str]
) -> Iterator[Batch]:
    """The sources' pictures. One that cannot be read is named, in `problems` too, and left out."""
    for source in sources:
        try:
            yield from source.batches(info)
        except SemlinkError as error:
            if len(problems) + 1 == len(sources):
                raise
            announce(f"Not sent: {error}")
            problems.append(str(error))


def readable_sources(
    sources: Sequence[Source], info: CodecInfo, problems: list[str]
) -> list[Source]:
    """Those that `tx` numbers its pictures by. Finding them takes reading them all once."""
    return list(dict.fromkeys(batch.source for batch in readable_batches(sources, info, problems)))


def send_to_folder(link: Link, paths: Mapping[Source, Path], folder: Path) -> dict[str, Any]:
    """Write each source's received pictures to its path, and `report.json` to the folder.

    If a device fails on the way, what has arrived is kept, and the report says why it `stopped`.
    """
    info, sources = link.codec.info, list(paths)
    traffic, problems = Traffic(info), list[str]()
    totals = Totals()
    files: list[dict[str, Any]] = []
    stopped: str | None = None

    def until_failure(deliveries: Iterable[Delivery]) -> Iterator[Delivery]:
        nonlocal stopped
        try:
            yield from deliveries
        except SemlinkError as error:
            if not traffic.bursts:
                raise
            stopped = str(error)

    def counted(parts: Iterable[Judged], entry: dict[str, Any]) -> Iterator[Pictures]:
        own, damaged = Totals(), 0
        for delivery, scores, verdict in parts:
            own.add(scores)
            totals.add(scores)
            damaged += int(delivery.damaged.sum())
            entry["verdict"] = verdict
            yield delivery.received
        entry["psnr_db"] = own.report()["psnr_db"]
        entry["images_damaged"] = damaged or None
        entry["note"] = delivery.sent.note

    with progress("Sending", sum(source.count for source in sources)) as advance:
        stream = link.stream(readable_batches(sources, info, problems), traffic, advance)
        arrived = judged(until_failure(stream), info, name_files=True)
        for source, parts in groupby(arrived, key=lambda part: part[0].sent.source):
            entry = {"input": source.name, "output": paths[source].name}
            write_received(source, counted(parts, entry), paths[source])
            files.append({key: value for key, value in entry.items() if value is not None})
    notes = Counter(entry["note"] for entry in files if "note" in entry)
    report = link_report(
        {
            "stopped": stopped,
            **link.setup(),  # which says so too if a radio failed within the last few bursts
            "notes": [f"{count} of {len(files)} {note}" for note, count in notes.items()] or None,
            "unreadable": problems or None,
            "files": files,
        },
        totals,
        traffic,
    )
    write_report(report, folder)
    return report
