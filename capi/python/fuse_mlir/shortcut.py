"""When Dynamo can call native code itself. AOTAutograd's wrapper costs more than a small kernel does."""

from typing import Any

from torch._functorch._aot_autograd.descriptors import PlainAOTInput, PlainAOTOutput
from torch._guards import TracingContext
from torch.fx import GraphModule


def _are_in_place(descriptions: list[Any], kind: type) -> bool:
    return descriptions == [kind(position) for position in range(len(descriptions))]


def needs_no_wrapper(graph: GraphModule, input_count: int) -> bool:
    """Whether the inference graph being compiled takes Dynamo's inputs, gives its outputs, and has no other effect."""
    context = TracingContext.try_get()
    facts = context.fw_metadata if context else None
    if not facts or facts.grad_enabled_mutation is not None or facts.dynamic_outputs or facts.num_outputs_aliased:
        return False
    inputs = [node.meta.get("desc") for node in graph.graph.find_nodes(op="placeholder")]
    outputs = list(graph.graph.output_node().meta.get("desc", [None]))
    return (
        len(inputs) == input_count
        and _are_in_place(inputs, PlainAOTInput)
        and _are_in_place(outputs, PlainAOTOutput)
        and not any(given.mutates_data or given.mutates_metadata for given in facts.input_info)
    )
