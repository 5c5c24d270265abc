"""ONNX Runtime, which runs the same steps several times faster on a PC."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.neural.operations import Values

if TYPE_CHECKING:
    from semlink.neural.network import Network


def onnx_runner(network: Network, inputs: Sequence[NDArray[Any]]) -> Callable[..., Values] | None:
    """What runs `network` on batches like `inputs`; None where NumPy has to."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        return None
    import onnxruntime

    from semlink.neural.onnx_graphs import float_model, integer_model

    network.on_numpy(*(x[:1] for x in inputs))  # it has the clearer message for a wrong shape
    shapes = [x.shape[1:] for x in inputs]
    model, dtype = float_model(network, shapes), np.dtype(np.float32)
    if model is None and [x.dtype for x in inputs] == [np.uint8]:
        model, dtype = integer_model(network, shapes), inputs[0].dtype
    if model is None:
        return None

    options = onnxruntime.SessionOptions()
    # Keep to the limit that BLAS keeps to, and leave idle cores to the rest of the link.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(*chunks: NDArray[Any]) -> Values:
        feed = {n: np.asarray(x, dtype) for n, x in zip(network.inputs, chunks, strict=True)}
        return session.run(None, feed)[0]

    return run
