"""Any PyTorch decoder or classifier as a `Network`, by way of `torch.export`."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx import Interpreter, Node

from semlink.errors import SemlinkError
from semlink.neural import Network
from semlink_models.lowering import BATCH, Lowering, Unsupported, Value, channels_last
from semlink_models.lowering_rules import RULES

Shapes = Mapping[str, tuple[int, ...]]
WAYS_ROUND = {
    "upsample": "use mode='nearest', nn.PixelShuffle or nn.ConvTranspose2d",
    "pad": "pad with zeros, through the convolution's own `padding`",
    "conv": "use nn.Conv2d, nn.ConvTranspose2d or nn.Linear",
    "norm": "use nn.BatchNorm2d, nn.GroupNorm or nn.LayerNorm",
    "": "build it from ReLU, PReLU, SiLU, GELU, Sigmoid, Tanh, convolutions and arithmetic",
}


def to_network(module: nn.Module, inputs: Shapes) -> Network:
    """Convert `module`, in evaluation mode, and prove the result on random input.

    `inputs` gives each argument's name and its shape without the batch. Wherever the module takes
    or gives `(batch, channels, height, width)`, the network has the channels last. The error for
    a module that cannot be converted names every layer at fault.
    """
    examples = tuple(torch.empty(BATCH, *shape) for shape in inputs.values())
    try:
        graph = torch.export.export(module.eval(), examples).module(check_guards=False)
    except Exception as error:  # the user's own code runs here, and may raise anything
        cause = str(error).strip().partition("\n")[0]
        raise SemlinkError(
            f"PyTorch cannot trace the network on {dict(inputs)}: {cause}"
        ) from error
    converter = _Converter(graph)
    values = (
        Value(n, x.shape, channels_last(x.ndim)) for n, x in zip(inputs, examples, strict=True)
    )
    with torch.no_grad():
        output = converter.run(*values, enable_io_processing=False)
    if converter.problems:
        raise SemlinkError("\n".join(converter.problems))
    if len(output) != 1 or not isinstance(output[0], Value):
        raise SemlinkError("The network must return one tensor, which depends on its input.")
    network = Network(tuple(inputs), converter.lowering.finish(output[0]))
    _prove(network, module, inputs)
    return network


class _Converter(Interpreter):
    """Runs the graph: what depends on the input is lowered to steps, and the rest is computed."""

    def __init__(self, graph: nn.Module) -> None:
        super().__init__(graph)
        self.extra_traceback = False
        self.lowering = Lowering(dict(graph.named_parameters()))
        self.problems: dict[str, None] = {}  # an ordered set

    def run_node(self, node: Node) -> Any:
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        leaves = torch.utils._pytree.tree_leaves((args, kwargs))
        constant = not any(isinstance(leaf, Value) for leaf in leaves)
        if constant or node.op != "call_function" or node.target is operator.getitem:
            return super().run_node(node)
        result = node.meta.get("val")
        if result is None:  # an assertion
            return None
        name = node.target.__name__.partition(".")[0].rstrip("_")
        try:
            if name not in RULES:
                raise Unsupported
            self.lowering.shape = (result if isinstance(result, Tensor) else result[0]).shape
            return RULES[name](self.lowering, *args, **kwargs)
        except Unsupported as problem:
            way_round = str(problem) or next(v for key, v in WAYS_ROUND.items() if key in name)
            fault = f"the NumPy interpreter cannot run this `{name}`"
            self.problems[f"{_layer(node)}: {fault}; {way_round}."] = None
            return torch.utils._pytree.tree_map_only(
                Tensor, lambda x: Value("", x.shape, channels_last(x.ndim)), result
            )


def _layer(node: Node) -> str:
    *_, (path, kind) = node.meta["nn_module_stack"].values()
    kind = kind.rpartition(".")[2]
    return f"{path or 'forward'} ({kind})"


@torch.no_grad()
def _prove(network: Network, module: nn.Module, inputs: Shapes) -> None:
    generator = torch.Generator().manual_seed(0)
    examples = [torch.rand(3, *shape, generator=generator) for shape in inputs.values()]
    expected = module(*(x.clone() for x in examples))
    *arrays, wanted = (x.permute(channels_last(x.ndim)).numpy() for x in (*examples, expected))
    if not np.isfinite(wanted).all():
        raise SemlinkError("The network gives NaN or infinity. Did its training diverge?")
    got = network.on_numpy(*arrays)
    if got.shape != wanted.shape or not np.allclose(
        got, wanted, 0, 1e-3 * abs(wanted).max() + 1e-6
    ):
        raise SemlinkError(
            "The converted network differs from the PyTorch one. It must treat each tile alone, "
            "draw no random numbers, and change no view of a tensor in place."
        )
