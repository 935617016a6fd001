"""Tensors of an exported program that share memory. In an export each has its own, which matters if one is written."""

import copy
import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import GraphModule

from ._native import GraphError


def _identity(x: Any) -> Hashable:
    """Saving and loading a program keeps what shares memory, but makes other objects."""
    return (x.data_ptr(), x.dtype, x.shape, x.stride()) if type(x) is torch.Tensor else id(x)


def without_twins(program: ExportedProgram) -> ExportedProgram:
    """A buffer that is reached through a plain object, as transformers' caches are, is traced as a constant too.

    PyTorch cannot decompose a program that writes such a constant, so the buffer takes its place.
    """
    signature, own = copy.deepcopy(program.graph_signature), program.state_dict | program.constants
    buffers = {_identity(own[spec.target]): spec for spec in signature.input_specs if spec.kind == InputKind.BUFFER}
    twins = [
        (spec, buffer)
        for spec in signature.input_specs
        if spec.kind == InputKind.CONSTANT_TENSOR and (buffer := buffers.get(_identity(own[spec.target])))
    ]
    if not twins:
        return program
    graph, state, constants = copy.deepcopy(program.graph), dict(program.state_dict), dict(program.constants)
    inputs = {node.name: node for node in graph.find_nodes(op="placeholder")}
    for constant, buffer in twins:
        inputs[constant.arg.name].replace_all_uses_with(inputs[buffer.arg.name])
        graph.erase_node(inputs[constant.arg.name])
        signature.input_specs.remove(constant)
        signature.replace_all_uses(constant.arg.name, buffer.arg.name)
        del constants[constant.target]
        # Tracing the write may have given it a history of gradients.
        (state if buffer.persistent else constants)[buffer.target] = own[buffer.target].detach()
    module = GraphModule(program.graph_module, graph)
    module.meta = program.graph_module.meta
    return program._update(module, signature, state_dict=state, constants=constants)


def _span(x: torch.Tensor) -> range:
    reach = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return range(x.data_ptr(), x.data_ptr() + (reach + 1) * x.itemsize if x.numel() else 0)


def refuse_shared_state(states: Mapping[str, torch.Tensor], weights: Mapping[str, torch.Tensor]) -> None:
    spans = {name: _span(tensor) for name, tensor in {**states, **weights}.items()}
    for name, other in itertools.product(states, spans):
        if name != other and max(spans[name].start, spans[other].start) < min(spans[name].stop, spans[other].stop):
            raise GraphError(
                f"the program cannot be exported: it changes '{name}', which shares memory with '{other}'; "
                "keep one of them, and take the view in forward"
            )
