"""`--model FILE.py:FUNCTION`: a codec that a function in the user's own file returns."""

from __future__ import annotations

import runpy
import sys
from pathlib import Path

from semlink.codecs.seam import Codec, CodecInfo
from semlink.errors import SemlinkError


def is_script(model: str) -> bool:
    return model.endswith(".py") or model.rpartition(":")[0].endswith(".py")


def script_codec(model: str) -> Codec:
    """Run the file, and call the function. An error in that code keeps its traceback."""
    file, _, name = model.rpartition(":")
    if not name.isidentifier():
        raise SemlinkError(f"Name the function that returns the codec, as in {model}:codec.")
    if not Path(file).is_file():
        raise SemlinkError(f"There is no file {file}.")
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import the files beside it
    function = runpy.run_path(file).get(name)
    if not callable(function):
        raise SemlinkError(f"{file} has no function '{name}'.")
    codec = function()
    if not isinstance(getattr(codec, "info", None), CodecInfo):
        raise SemlinkError(
            f"{model} returned a {type(codec).__name__}, not a codec. For PyTorch networks, "
            "return `semlink_models.torch_codec.torch_codec(encoder, decoder, tile_shape)`."
        )
    return codec
