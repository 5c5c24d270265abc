"""The files of the page, put together for a browser tab or a notebook."""

from __future__ import annotations

import re
from pathlib import Path

FOLDER = Path(__file__).with_name("page")
_IMPORT = re.compile(r'^import .* from "\./(.+)";\n', re.MULTILINE)


def markup() -> str:
    """The dashboard's elements and their styles."""
    return f"<style>{_read('dashboard.css')}</style>{_read('dashboard.html')}"


def document() -> str:
    return _read("tab.html").replace("<!-- dashboard -->", markup())


def script(entry: str) -> str:
    """One module that holds `entry` and all that it imports: a widget cannot fetch files."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        text = _read(name)
        for imported in _IMPORT.findall(text):
            add(imported)
        modules.setdefault(name, _IMPORT.sub("", text))

    add(entry)
    return "\n".join(modules.values())


def _read(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")
