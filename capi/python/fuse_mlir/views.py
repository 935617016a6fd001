"""Which nodes share memory with which."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node

from .errors import UnsupportedError
from .layouts import element_count, fills_its_storage, is_compact, why_opaque
from .op_table import arguments_of, patterns_of

AS_STRIDED = torch.ops.aten.as_strided.default
AS_STRIDED_SCATTER = torch.ops.aten.as_strided_scatter.default

_UNKNOWN_START = "its offset counts from the start of an input's storage, which may differ at each call"


def viewed(node: Node) -> Node | None:
    """The node that this one is a view of."""
    source = node.args[0] if node.op == "call_function" and node.args else None
    if not isinstance(source, Node):
        return None
    if node.target is operator.getitem:
        return source if viewed(source) else None
    if not isinstance(node.target, OpOverload):
        return None
    return source if node.target.is_view or any(pattern.op.is_view for pattern in patterns_of(node)) else None


def changed_input(node: Node) -> Node | None:
    """The input that this node changes in place. AOTAutograd leaves no other mutation in a graph."""
    if not isinstance(node.target, OpOverload) or not node.target._schema.is_mutable or not node.args:
        return None
    target = node.args[0]
    return target if isinstance(target, Node) and target.op == "placeholder" else None


def _chain(node: Node) -> Iterator[Node]:
    link: Node | None = node
    while link is not None:
        yield link
        link = viewed(link)


def root_of(node: Node) -> Node:
    """The node that owns this one's memory."""
    *_, root = _chain(node)
    return root


def _has_absolute_offset(node: Node) -> bool:
    return node.target in (AS_STRIDED, AS_STRIDED_SCATTER) and arguments_of(node)["storage_offset"] is not None


def locate_in_root(node: Node) -> tuple[Node, Any]:
    """The root whose memory an `as_strided` node reads, and where it starts, in elements from the root's first."""
    root = root_of(node)
    view, whole = node.meta["val"], root.meta.get("val")
    if not isinstance(whole, torch.Tensor) or whole.dtype != view.dtype or not is_compact(whole):
        raise UnsupportedError("it reads the memory of a tensor that has gaps, overlaps or another dtype")
    if root.op == "placeholder" and any(map(_has_absolute_offset, _chain(node))):
        raise UnsupportedError(_UNKNOWN_START)
    start = view.storage_offset() - whole.storage_offset()
    last = start + sum((size - 1) * stride for size, stride in zip(view.shape, view.stride(), strict=True))
    # With symbolic sizes these comparisons become guards.
    if not why_opaque(view) and element_count(view) and (start < 0 or last >= whole.numel()):
        raise UnsupportedError("it reads the memory around a tensor")
    return root, start


def check_scatter_storage(node: Node) -> None:
    """Native code counts an `as_strided_scatter`'s positions within its operand, and eager within the storage."""
    operand = arguments_of(node)["self"]
    if not fills_its_storage(operand.meta["val"]):
        raise UnsupportedError("it writes the memory of a tensor that has gaps, overlaps or an offset")
    if root_of(operand).op == "placeholder" and _has_absolute_offset(node):
        raise UnsupportedError(_UNKNOWN_START)


def reads_storage(node: Node) -> bool:
    """Whether the node can see the memory around its operand's elements."""
    return isinstance(node.target, OpOverload) and "as_strided" in node.target.name()
