"""FINN's conversion of the streamlined graph into hardware layers, folded as planned."""

from __future__ import annotations

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from finn.transformation.fpgadataflow.convert_to_hw.conv_inp_gen import InferConvInpGen
from finn.transformation.fpgadataflow.convert_to_hw.quantized_matrix_vector_activation import (
    InferQuantizedMatrixVectorActivation,
)
from finn.transformation.fpgadataflow.convert_to_hw.thresholding import InferThresholdingLayer
from finn.transformation.fpgadataflow.specialize_layers import SpecializeLayers
from onnx import NodeProto
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp

from semlink.cache import cache_dir
from semlink_hw.finn import costs
from semlink_hw.finn.encoder import Encoder
from semlink_hw.finn.folding import Fold
from semlink_hw.finn.layers import Layer, Tensor
from semlink_hw.finn.rules import source
from semlink_hw.finn.streamlining import transformed

PART, CLOCK_NS = "xc7z020clg400-1", 10.0
MEMORY_FILE = re.compile(r'\b(INIT_FILE|THRESHOLDS_PATH) = "[^"]*"')

# FINN finds its own library only once it has been given a folder to build in.
os.environ.setdefault("FINN_BUILD_DIR", str(cache_dir("finn")))


def hardware_graph(encoder: Encoder, folds: dict[str, Fold], style: str) -> ModelWrapper:
    """The graph with its windows, products and thresholds as FINN's hardware layers.

    `style` is "rtl" or "hls". The nodes are not yet specialised to it.
    """
    model = transformed(
        encoder.graph,
        InferThresholdingLayer(),
        InferQuantizedMatrixVectorActivation(),
        InferConvInpGen(),
    )
    for layer in encoder.layers:
        for role, node in units(model, layer).items():
            settings = _SETTINGS[role](layer, folds[layer.name])
            set_attributes(node, preferred_impl_style=style, **settings)
    return model


def unit_sources(encoder: Encoder, folds: dict[str, Fold], prefix: str) -> dict[str, str]:
    """FINN's Verilog for each unit, as the module `<prefix>_<layer>_<role>`, with empty memories."""
    model = transformed(hardware_graph(encoder, folds, "rtl"), SpecializeLayers(PART))
    with TemporaryDirectory() as folder:
        for layer in encoder.layers:
            for role, node in units(model, layer).items():
                node.name = f"{prefix}_{layer.name}_{role}"
                unit = set_attributes(node, code_gen_dir_ipgen=folder)
                if role == "thresholds":
                    set_attributes(node, depth_trigger_bram=_shallowest_block(layer, folds))
                unit.generate_params = lambda *_: None  # they are loaded at run time
                unit.generate_hdl(model, PART, CLOCK_NS)
        paths = sorted(Path(folder).iterdir())
        return {path.name: MEMORY_FILE.sub(r'\1 = ""', path.read_text()) for path in paths}


def units(model: ModelWrapper, layer: Layer) -> dict[str, NodeProto]:
    """The FINN nodes that make up a layer, by their roles."""
    node = source(model, layer.name, through=("Transpose",))
    if not layer.multiplies:
        return {"thresholds": node} if layer.op == "threshold" else {}
    found = {"multiplier": node}
    if layer.slides:
        found["window"] = model.find_producer(node.input[0])
    if layer.padding:
        found["padding"] = model.find_producer(found["window"].input[0])
    return found


def set_attributes(node: NodeProto, **attributes: Any) -> Any:
    unit = getCustomOp(node)
    for name, value in attributes.items():
        unit.set_nodeattr(name, value)
    return unit


def datatype(tensor: Tensor, bits: int | None = None) -> str:
    return f"{'INT' if tensor.signed else 'UINT'}{bits or tensor.bits}"


def _padding(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {"SIMD": fold.window, "inputDataType": datatype(layer.input)}


def _window(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {
        **_padding(layer, fold),
        "outputDataType": datatype(layer.input),
        "parallel_window": int(fold.parallel),
        "ram_style": costs.ram_style(*costs.line_buffer(layer, fold.window, fold.parallel)),
    }


def _multiplier(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {
        "PE": fold.pe,
        "SIMD": fold.simd,
        "inputDataType": datatype(layer.input),
        "weightDataType": f"INT{layer.weight_bits}",
        "accDataType": datatype(layer.output),
        "outputDataType": datatype(layer.output),
        "mem_mode": "internal_decoupled",
        "runtime_writeable_weights": 1,
        "ram_style": costs.ram_style(*costs.weight_memory(layer, fold.pe, fold.simd)),
    }


def _thresholds(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {
        "PE": fold.pe,
        "inputDataType": datatype(layer.input),
        "weightDataType": datatype(layer.input, layer.threshold_bits),
        "outputDataType": datatype(layer.output),
        "runtime_writeable_weights": 1,
    }


def _shallowest_block(layer: Layer, folds: dict[str, Fold]) -> int:
    """The depth from which a threshold memory goes into block RAM."""
    stages = costs.threshold_stages(layer, folds[layer.name].pe)
    blocks = (depth for depth, width in stages if costs.ram_style(depth, width) == "block")
    return next(blocks, stages[-1][0] + 1)


_SETTINGS = {
    "padding": _padding,
    "window": _window,
    "multiplier": _multiplier,
    "thresholds": _thresholds,
}
