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
    """Leaves one input for each buffer, since PyTorch cannot decompose a program that writes one of several.

    A buffer may have two names. One that is reached through a plain object, as transformers' caches are, is traced as
    a constant too.
    """
    signature, own = copy.deepcopy(program.graph_signature), program.state_dict | program.constants
    specs = [spec for spec in signature.input_specs if spec.kind in (InputKind.BUFFER, InputKind.CONSTANT_TENSOR)]
    buffers = {_identity(own[spec.target]): spec for spec in reversed(specs) if spec.kind == InputKind.BUFFER}
    twins = [(spec, kept) for spec in specs if (kept := buffers.get(_identity(own[spec.target]), spec)) is not spec]
    if not twins:
        return program
    graph, state, constants = copy.deepcopy(program.graph), dict(program.state_dict), dict(program.constants)
    inputs = {node.name: node for node in graph.find_nodes(op="placeholder")}
    for twin, kept in twins:
        inputs[twin.arg.name].replace_all_uses_with(inputs[kept.arg.name])
        graph.erase_node(inputs[twin.arg.name])
        signature.input_specs.remove(twin)
        signature.replace_all_uses(twin.arg.name, kept.arg.name)
        for output in signature.output_specs:
            output.target = kept.target if output.target == twin.target else output.target
        (state if twin.persistent else constants).pop(twin.target)
        # Tracing the write may have given it a history of gradients.
        (state if kept.persistent else constants)[kept.target] = own[kept.target].detach()
    module = GraphModule(program.graph_module, graph)
    module.meta = program.graph_module.meta
    return program._update(module, signature, state_dict=state, constants=constants)


def _span(x: torch.Tensor) -> range:
    reach = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return range(x.data_ptr(), x.data_ptr() + (reach + 1) * x.itemsize if x.numel() else 0)


def refuse_shared_state(states: Mapping[str, torch.Tensor], others: Mapping[str, torch.Tensor]) -> None:
    spans = {name: _span(x) for name, x in {**states, **others}.items() if type(x.detach()) is torch.Tensor}
    for name, other in itertools.product([name for name in states if name in spans], spans):
        if name != other and max(spans[name].start, spans[other].start) < min(spans[name].stop, spans[other].stop):
            raise GraphError(
                f"the program cannot be exported: '{name}' and '{other}' share memory, and it changes that; "
                "keep one of them, and take the view in forward"
            )
