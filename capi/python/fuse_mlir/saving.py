"""What a forward graph saves for its backward graph, and how that lies in memory."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .layouts import compacted, memory_order, why_opaque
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


def partition(joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **more: Any) -> tuple[GraphModule, GraphModule]:
    forward, backward = min_cut_rematerialization_partition(joint, inputs, num_fwd_outputs=num_fwd_outputs, **more)
    if not any(map(reads_storage, backward.graph.nodes)):
        _save_channels_last(forward.graph, backward.graph, num_fwd_outputs)
        forward.recompile()
        backward.recompile()
    return forward, backward


def _is_always_compact(value: torch.Tensor) -> bool:
    """A slice can be compact at the sizes that were traced, and not at others."""
    expected = 1
    for dim in reversed(memory_order(value)):
        if not (statically_known_true(value.shape[dim] == 1) or statically_known_true(value.stride(dim) == expected)):
            return False
        expected *= value.shape[dim]
    return True


def _restrided(tensor: torch.Tensor, strides: tuple[int, ...]) -> torch.Tensor:
    if all(
        size == 1 or has == wanted for size, has, wanted in zip(tensor.shape, tensor.stride(), strides, strict=True)
    ):
        return tensor
    copy = tensor.new_empty_strided(tensor.shape, strides)
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy


def restoring_layouts(backward: GraphModule, run: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    """A user's hooks for saved tensors may hand them back with other strides than the graph was traced for."""
    restorers: list[tuple[int, tuple[int, ...] | None, Callable[[torch.Tensor], torch.Tensor]]] = []
    for position, value in enumerate(map(traced, backward.graph.find_nodes(op="placeholder"))):
        if why_opaque(value) or value.dim() == 0:
            continue
        strides = value.stride() if all(isinstance(stride, int) for stride in value.stride()) else None
        if _is_always_compact(value):
            restorers.append((position, strides, functools.partial(compacted, order=memory_order(value))))
        elif strides:
            restorers.append((position, strides, functools.partial(_restrided, strides=strides)))

    def restore_and_run(arguments: list[Any]) -> Any:
        for position, strides, restore in restorers:
            if arguments[position].stride() != strides:
                arguments[position] = restore(arguments[position])
        return run(arguments)

    return restore_and_run
