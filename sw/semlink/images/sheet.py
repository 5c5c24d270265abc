"""One picture that sets what was received beside what was sent."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from semlink.images.pictures import Resampling, to_image

MOST_PAIRS = 40
_WIDTH, _GAP, _MARGIN = 1120, 4, 60
_DAMAGED = "#d62728"


def contact_sheet(
    sent: Sequence[NDArray[np.uint8]],
    received: Sequence[NDArray[np.uint8]],
    damaged: Sequence[bool],
) -> Image.Image:
    """The first pictures in pairs of rows, with a red line under each that lost a frame."""
    count = min(len(sent), MOST_PAIRS)
    height, width = sent[0].shape[:2]
    columns = min(count, 20 if width <= 32 else 4)
    zoom = min(_WIDTH / columns / width, 512 / max(height, width), 6)
    zoom = int(zoom) if zoom >= 1 else zoom
    cell = max(round(width * zoom), 1), max(round(height * zoom), 1)
    pitch_x, pitch_y = cell[0] + _GAP, cell[1] + _GAP
    band = 2 * pitch_y + 3 * _GAP
    sheet = Image.new("RGB", (_MARGIN + columns * pitch_x, -(-count // columns) * band), "white")
    pen = ImageDraw.Draw(sheet)
    resampling = Resampling.NEAREST if zoom >= 1 else Resampling.LANCZOS
    for index in range(count):
        row, column = divmod(index, columns)
        left, top = _MARGIN + column * pitch_x, _GAP + row * band
        for word, picture in ("sent", sent[index]), ("received", received[index]):
            image = to_image(picture)
            fit = min(cell[0] / image.width, cell[1] / image.height)
            size = max(round(image.width * fit), 1), max(round(image.height * fit), 1)
            sheet.paste(image.resize(size, resampling), (left, top))
            if column == 0:
                pen.text((_GAP, top + cell[1] // 2 - 6), word, fill="black")
            top += pitch_y
        if damaged[index]:
            pen.rectangle((left, top - 2, left + cell[0] - 1, top + 1), fill=_DAMAGED)
    return sheet
