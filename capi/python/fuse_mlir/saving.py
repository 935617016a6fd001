"""What a forward graph saves for its backward graph, and how that lies in memory."""

import sys
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch._functorch import config
from torch._functorch.partitioners import default_partition, min_cut_rematerialization_partition, must_recompute
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils.checkpoint import CheckpointPolicy

from .layouts import why_opaque
from .op_table import arguments_of
from .values import traced
from .views import reads_storage, viewed

aten = torch.ops.aten
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
_ORIGIN_KEYS = ("stack_trace", "nn_module_stack", "fwd_nn_module_stack")


def _feature_maps(graph: Graph) -> dict[Node, Any]:
    """The results of convolutions and what keeps their channels, each with that number."""
    channels: dict[Node, Any] = {}
    for node in graph.nodes:
        value = traced(node) if node.op == "call_function" else None
        given = [channels[source] for source in node.all_input_nodes if source in channels]
        if isinstance(value, tuple | list) and given:
            channels[node] = given[0]
        elif isinstance(value, torch.Tensor) and value.dim() in _CHANNELS_LAST and not why_opaque(value):
            keeps = any(statically_known_true(count == value.shape[1]) for count in given)
            if keeps or node.target is aten.convolution.default:
                channels[node] = value.shape[1]
    return channels


def _add_copy(graph: Graph, source: Node, named_after: Node, layout: torch.memory_format) -> Node:
    copy = graph.create_node(
        "call_function", aten.clone.default, (source,), {"memory_format": layout}, f"{named_after.name}_saved"
    )
    copy.meta = {key: named_after.meta[key] for key in _ORIGIN_KEYS if key in named_after.meta}
    with traced(source).fake_mode:
        copy.meta["val"] = traced(source).clone(memory_format=layout)
    return copy


def _save_channels_last(forward: Graph, backward: Graph, result_count: int) -> None:
    """Convolutions keep their channels last. The copies on both sides are fused away, and spare two transpositions."""
    maps = _feature_maps(forward)
    end = forward.output_node()
    outputs = list(cast(Sequence[Any], end.args[0]))
    inputs = {node.name: node for node in backward.find_nodes(op="placeholder")}
    first_op = next(node for node in backward.nodes if node.op != "placeholder")
    for position in range(result_count, len(outputs)):
        saved = outputs[position]
        if saved not in maps or saved.name not in inputs or viewed(saved) or saved in outputs[:result_count]:
            continue
        layout, taken = _CHANNELS_LAST[traced(saved).dim()], inputs[saved.name]
        if not traced(saved).is_contiguous() or traced(saved).is_contiguous(memory_format=layout):
            continue
        with forward.inserting_before(end):
            outputs[position] = _add_copy(forward, saved, saved, layout)
        taken.meta = {**taken.meta, "val": traced(outputs[position])}
        users = set(taken.users)
        with backward.inserting_before(first_op):
            restored = _add_copy(backward, taken, saved, torch.contiguous_format)
        taken.replace_all_uses_with(restored, users.__contains__)
    end.args = (tuple(outputs),)


def _draws(graph: Graph) -> list[Node]:
    """Checkpointing has its own way to draw the same numbers again."""
    nodes = (node for node in graph.nodes if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()))
    return [node for node in nodes if not must_recompute(node) and arguments_of(node).get("dropout_p") != 0]


def _cut(joint: GraphModule, inputs: Any, **settings: Any) -> tuple[GraphModule, GraphModule]:
    """To meet a memory budget, PyTorch's partitioner would have the backward graph draw other random numbers."""
    draws = _draws(joint.graph)
    if not draws:
        return min_cut_rematerialization_partition(joint, inputs, **settings)
    for node in draws:
        node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    # A budget of 0 saves only the inputs, whatever the marks say.
    with config.patch(activation_memory_budget=config.activation_memory_budget or sys.float_info.min):
        halves = min_cut_rematerialization_partition(joint, inputs, **settings)
    forward, backward = ({node.name for node in _draws(half.graph)} for half in halves)
    # An annotation can still set that budget.
    return default_partition(joint, inputs, **settings) if forward & backward else halves


def partition(joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **more: Any) -> tuple[GraphModule, GraphModule]:
    forward, backward = _cut(joint, inputs, num_fwd_outputs=num_fwd_outputs, **more)
    if not any(map(reads_storage, backward.graph.nodes)):
        _save_channels_last(forward.graph, backward.graph, num_fwd_outputs)
        forward.recompile()
        backward.recompile()
    return forward, backward
