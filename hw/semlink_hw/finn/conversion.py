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
from semlink.errors import SemlinkError
from semlink.fpga.design import PART
from semlink_hw.finn import costs
from semlink_hw.finn.encoder import Encoder
from semlink_hw.finn.folding import Fold
from semlink_hw.finn.layers import Layer, Tensor
from semlink_hw.finn.rules import source
from semlink_hw.finn.streamlining import transformed

HLS_BEATS = 1024

# FINN finds its own library only once it has been given a folder to build in.
os.environ.setdefault("FINN_BUILD_DIR", str(cache_dir("finn")))


def unit_sources(
    encoder: Encoder, folds: dict[str, Fold], prefix: str, *, hls_clock_mhz: float | None = None
) -> dict[str, str]:
    """FINN's Verilog for each unit, as the module `<prefix>_<layer>_<role>`, by file name.

    Given an HLS clock, each multiplier is C++ with the Tcl script that makes that module of it.
    """
    model = hardware_graph(encoder, folds, hls=hls_clock_mhz is not None)
    clock_ns = 1000 / (hls_clock_mhz or 100)  # FINN's RTL for this part does not depend on it
    with TemporaryDirectory() as folder:
        for layer in encoder.layers:
            for role, node in units(model, layer).items():
                node.name = f"{prefix}_{layer.name}_{role}"
                unit = _configure(node, code_gen_dir_ipgen=folder)
                unit.generate_params = lambda *_: None  # they are loaded at run time
                unit.code_generation_ipgen(model, PART, clock_ns)
        texts = {path.name: path.read_text() for path in sorted(Path(folder).iterdir())}
    return {name: _without_paths(text, folder) for name, text in texts.items()}


def hardware_graph(encoder: Encoder, folds: dict[str, Fold], *, hls: bool) -> ModelWrapper:
    """The graph with its windows, products and thresholds as FINN's folded hardware layers."""
    model = transformed(
        encoder.graph,
        InferThresholdingLayer(),
        InferQuantizedMatrixVectorActivation(),
        InferConvInpGen(),
    )
    for layer in encoder.layers:
        if hls and layer.multiplies and layer.fan_in > HLS_BEATS * folds[layer.name].simd:
            raise SemlinkError(
                f"FINN's HLS needs {layer.name} to take its inputs in at most {HLS_BEATS} beats. "
                "Fold the encoder for fewer cycles, or take the RTL route."
            )
        for role, node in units(model, layer).items():
            style = "hls" if hls and role == "multiplier" else "rtl"
            settings = _SETTINGS[role](layer, folds[layer.name])
            _configure(node, preferred_impl_style=style, **settings)
    model = transformed(model, SpecializeLayers(PART))
    for layer in encoder.layers:
        if node := units(model, layer).get("thresholds"):  # only the RTL variant has this setting
            _configure(node, depth_trigger_bram=costs.shallowest_block(layer, folds[layer.name].pe))
    return model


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


def _without_paths(text: str, folder: str) -> str:
    """The text with no memory file, and no path of this machine."""
    text = re.sub(r'\b(INIT_FILE|THRESHOLDS_PATH) = "[^"]*"', r'\1 = ""', text)
    # A multiplier needs only the first of the three libraries that FINN's script names.
    libraries = r'"(?:[^"\n]*-hlslib|\$::env\(FINN_CUSTOM_HLS\))"'
    return re.sub(libraries, '"$::env(FINN_HLSLIB)"', text).replace(folder, ".")


def _configure(node: NodeProto, **attributes: Any) -> Any:
    unit = getCustomOp(node)
    for name, value in attributes.items():
        unit.set_nodeattr(name, value)
    return unit


def _datatype(tensor: Tensor, bits: int | None = None) -> str:
    return f"{'INT' if tensor.signed else 'UINT'}{bits or tensor.bits}"


def _padding(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {"SIMD": fold.window, "inputDataType": _datatype(layer.input)}


def _window(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {
        **_padding(layer, fold),
        "outputDataType": _datatype(layer.input),
        "parallel_window": int(fold.parallel),
        "ram_style": costs.ram_style(*costs.line_buffer(layer, fold.window, fold.parallel)),
    }


def _multiplier(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {
        "PE": fold.pe,
        "SIMD": fold.simd,
        "inputDataType": _datatype(layer.input),
        "weightDataType": f"INT{layer.weight_bits}",
        "accDataType": _datatype(layer.output),
        "outputDataType": _datatype(layer.output),
        "mem_mode": "internal_decoupled",
        "runtime_writeable_weights": 1,
        "ram_style": costs.ram_style(*costs.weight_memory(layer, fold.pe, fold.simd)),
    }


def _thresholds(layer: Layer, fold: Fold) -> dict[str, Any]:
    return {
        "PE": fold.pe,
        "inputDataType": _datatype(layer.input),
        "weightDataType": _datatype(layer.input, layer.threshold_bits),
        "outputDataType": _datatype(layer.output),
        "runtime_writeable_weights": 1,
    }


_SETTINGS = {
    "padding": _padding,
    "window": _window,
    "multiplier": _multiplier,
    "thresholds": _thresholds,
}
