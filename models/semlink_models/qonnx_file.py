"""A Brevitas encoder as a QONNX file."""

from __future__ import annotations

import ast
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from brevitas.export import export_qonnx
from torch import nn

from semlink.errors import SemlinkError


def write_qonnx(encoder: nn.Module, tile_shape: tuple[int, int, int], path: Path) -> None:
    """Write one self-contained file, which says nothing of the machine that made it."""
    height, width, channels = tile_shape
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tile = torch.zeros(1, channels, height, width)
            model = export_qonnx(encoder.eval(), tile, verbose=False)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise SemlinkError(f"PyTorch cannot export the encoder: {cause}") from error
    graph = model.graph
    for number, node in enumerate(graph.node):
        node.name = f"{_module_path(node)}#{number}"
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in (model, graph, *graph.node, *values):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    path.write_bytes(model.SerializeToString())


def _module_path(node: Any) -> str:
    """The path of the module that a node came from, so that messages can name it."""
    metadata = {entry.key: entry.value for entry in node.metadata_props}
    scopes = ast.literal_eval(metadata.get("pkg.torch.onnx.name_scopes", "[]"))
    return f"encoder.{scopes[-2]}" if len(scopes) > 2 else "encoder"
