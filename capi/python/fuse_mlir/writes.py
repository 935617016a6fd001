"""Writes in place that eager refuses. Functionalization would give them a meaning, so Dynamo's graph is searched."""

import operator
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .layouts import depends_on_data, element_count, hint, is_alias_of, is_compact, why_opaque

_OPERATORS = [getattr(operator, f"i{name}") for name in "add and floordiv mod mul or pow sub truediv xor".split()]


def _is_elementwise_write(node: Node) -> bool:
    if node.op != "call_method":
        return node.target in _OPERATORS
    name = str(node.target)
    packet = getattr(torch.ops.aten, name, None) if name.endswith("_") and not name.startswith("_") else None
    tags = [tag for overload in packet.overloads() for tag in getattr(packet, overload).tags] if packet else []
    return name == "copy_" or (torch.Tag.pointwise in tags and name != "masked_fill_")


def _repeats_elements(x: torch.Tensor) -> bool:
    return any(hint(size) > 1 and hint(stride) == 0 for size, stride in zip(x.shape, x.stride(), strict=True))


def _bytes_of(x: torch.Tensor) -> range:
    start = hint(x.storage_offset()) * x.itemsize
    return range(start, start + element_count(x) * x.itemsize)


def _overlap_in_part(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Eager tells only for tensors without gaps."""
    if not (
        is_alias_of(a, b)
        and is_compact(a)
        and is_compact(b)
        and not depends_on_data(a.storage_offset() + b.storage_offset())
    ):
        return False
    first, second = _bytes_of(a), _bytes_of(b)
    if first == second:
        return list(map(hint, a.stride())) != list(map(hint, b.stride()))
    return max(first.start, second.start) < min(first.stop, second.stop)


def is_refused_write(node: Node) -> bool:
    """Whether its target holds an element twice, or shares some of its memory with an operand."""
    if node.target is not operator.setitem and not _is_elementwise_write(node):
        return False
    arguments: Any = map_arg(node.args, lambda given: given.meta.get("example_value"))
    target, *others = arguments
    sources = [source for source in others if not why_opaque(source)]
    if why_opaque(target) or not element_count(target):
        return False
    if node.target is operator.setitem:
        index = others[0] if isinstance(others[0], tuple) else others[:1]
        parts = [part for i in index for part in ((i.start, i.stop, i.step) if isinstance(i, slice) else [i])]
        is_constant = all(part is None or part is ... or type(part) is int for part in parts)
        if not is_constant or not sources or not is_alias_of(target, sources[0]):
            return False
        target = target[tuple(index)]
        # Eager drops or adds leading dimensions, which changes the strides that it compares.
        sources = [source for source in sources if source.dim() == target.dim()]
    return _repeats_elements(target) or any(_overlap_in_part(target, source) for source in sources)
