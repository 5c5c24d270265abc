"""A Brevitas encoder as a QONNX file."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path

import torch
from brevitas.export import export_qonnx
from torch import nn


def write_qonnx(encoder: nn.Module, tile_shape: tuple[int, int, int], path: Path) -> None:
    """Write one self-contained file, which says nothing of the machine that made it."""
    height, width, channels = tile_shape
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = export_qonnx(encoder.eval(), torch.zeros(1, channels, height, width), verbose=False)
    graph = model.graph
    for part in (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    path.write_bytes(model.SerializeToString())
