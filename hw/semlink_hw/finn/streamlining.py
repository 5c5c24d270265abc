"""From Brevitas's QONNX export to FINN's streamlined graph, which holds only integers."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path

import onnx
from finn.transformation.qonnx.convert_qonnx_to_finn import ConvertQONNXtoFINN
from finn.transformation.streamline import Streamline, absorb, reorder
from finn.transformation.streamline.round_thresholds import RoundAndClipThresholds
from finn.util.logging import log
from google.protobuf.message import DecodeError
from onnx.checker import ValidationError
from onnx.helper import make_node
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation import general
from qonnx.transformation.base import Transformation
from qonnx.transformation.fold_constants import FoldConstants
from qonnx.transformation.infer_data_layouts import InferDataLayouts
from qonnx.transformation.infer_datatypes import InferDataTypes
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.transformation.lower_convs_to_matmul import LowerConvsToMatMul
from qonnx.transformation.remove import RemoveIdentityOps

from semlink.errors import SemlinkError
from semlink_hw.finn.rules import SCALE_KEEPING, problems, source

# FINN remarks on each node that a transformation leaves alone.
log.setLevel(logging.ERROR)


class Uncompilable(SemlinkError):
    """An encoder that FINN cannot turn into hardware."""

    def __init__(self, *reasons: str) -> None:
        super().__init__("\n  ".join(["The encoder cannot be compiled.", *reasons]))
        self.reasons = list(reasons)


def checked_graph(qonnx: Path) -> ModelWrapper:
    """The exported graph with its constants folded, once each of its layers has been checked."""
    try:
        exported = onnx.load(qonnx, format="protobuf")
        if not exported.graph.node:
            raise DecodeError("it holds no graph")
    except (OSError, DecodeError, ValidationError) as error:
        raise SemlinkError(f"{qonnx} is not a readable QONNX file: {error}") from error
    model = transformed(
        ModelWrapper(exported),
        InferShapes(),
        general.GiveUniqueParameterTensors(),
        FoldConstants(exclude_op_types=["Quant", "BipolarQuant"]),
        RemoveIdentityOps(),
        general.RemoveStaticGraphInputs(),
    )
    if reasons := problems(model):
        raise Uncompilable(*reasons)
    return model


def streamlined_graph(model: ModelWrapper) -> ModelWrapper:
    """The integer graph: NCHW pixels from 0 to 255 in, the latent quantiser's integers out."""
    model = transformed(model, general.GiveUniqueNodeNames(), ConvertQONNXtoFINN())
    model = _until_settled(
        model,
        absorb.AbsorbScalarBiasIntoMultiThreshold(),
        reorder.MoveLinearPastFork(),
        reorder.MoveLinearPastEltwiseAdd(),
        Streamline(),
    )
    _drop_float_ends(model)
    _pool_channels_last(model)
    model = _until_settled(
        transformed(model, InferShapes(), InferDataTypes(), LowerConvsToMatMul()),
        reorder.MoveTransposePastFork(),
        absorb.AbsorbTransposeIntoMultiThreshold(),
        absorb.AbsorbConsecutiveTransposes(),
        reorder.MoveTransposePastJoinAdd(),
    )
    return transformed(
        model,
        InferShapes(),
        InferDataTypes(),
        InferDataLayouts(),
        RoundAndClipThresholds(),
        general.GiveUniqueNodeNames(),
    )


def transformed(model: ModelWrapper, *transformations: Transformation) -> ModelWrapper:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # remarks on opsets and layouts, which suit our graphs
        for transformation in transformations:
            model = model.transform(transformation)
    return model


def _until_settled(model: ModelWrapper, *transformations: Transformation) -> ModelWrapper:
    """Each round carries scales or transposes past one more fork or join."""
    seen: list[list[str]] = []
    while (outline := [node.op_type for node in model.graph.node]) not in seen:
        seen.append(outline)
        model = transformed(model, *transformations)
    return model


def _drop_float_ends(model: ModelWrapper) -> None:
    """Remove the pixel quantiser and the latents' scale, which would be float hardware."""
    graph = model.graph
    pixels = graph.input[0].name
    quantiser = model.find_consumer(pixels)
    for node in model.find_consumers(quantiser.output[0]):
        node.input[:] = [pixels if name == quantiser.output[0] else name for name in node.input]
    graph.node.remove(quantiser)
    model.set_tensor_datatype(pixels, DataType["UINT8"])

    scale = source(model, graph.output[0].name, through=SCALE_KEEPING)
    if scale.op_type == "Mul":
        model.find_producer(scale.input[0]).output[0] = scale.output[0]
        graph.node.remove(scale)


def _pool_channels_last(model: ModelWrapper) -> None:
    """As FINN's `MakeMaxPoolNHWC`, which cuts off a branch when the pool's output forks."""
    for pool in model.get_nodes_by_op_type("MaxPool"):
        before, after = f"{pool.output[0]}_unpooled", f"{pool.output[0]}_pooled"
        for name, first in ((before, pool.input[0]), (after, pool.output[0])):
            batch, channels, height, width = model.get_tensor_shape(first)
            model.set_tensor_shape(name, (batch, height, width, channels))
        model.graph.node.append(make_node("Transpose", pool.input, [before], perm=[0, 2, 3, 1]))
        model.graph.node.append(make_node("Transpose", [after], pool.output, perm=[0, 3, 1, 2]))
        pool.op_type, pool.domain = "MaxPoolNHWC", "qonnx.custom_op.general"
        pool.input[0], pool.output[0] = before, after
    model.transform(general.SortGraph(), make_deepcopy=False)
