"""Gives results the memory order that eager's kernels give them. The meta kernels and decompositions often differ."""

from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx.experimental import proxy_tensor

from ..layouts import hint, is_compact, memory_order, why_opaque
from .probes import Layout, eager_layouts
from .registry import in_order, leaves

aten = torch.ops.aten

# Too costly to run for their layouts, which tracing has right.
_CONTRACTIONS = (
    aten._scaled_dot_product_flash_attention_for_cpu,
    aten.addmm,
    aten.baddbmm,
    aten.bmm,
    aten.convolution,
    aten.mm,
)
# These stand for writes, which keep the layout of their target.
_WRITES = (
    aten.as_strided_scatter,
    aten.copy,
    aten.diagonal_scatter,
    aten.index_copy,
    aten.index_put,
    aten.select_scatter,
    aten.slice_scatter,
)


def _is_in_subgraph() -> bool:
    """Branches must agree in their strides, and so must the passes of a loop. Dynamo has checked the meta kernels'."""
    return getattr(proxy_tensor._CURRENT_MAKE_FX_TRACER, "parent_tracer", None) is not None


def needs_eager_strides(op: OpOverload, arguments: Any, keywords: dict[str, Any]) -> bool:
    """Of row-major operands, all ways give row-major results."""
    if op.overloadpacket in (*_CONTRACTIONS, *_WRITES) or "backward" in op.name():
        return False
    if torch.Tag.nondeterministic_seeded in op.tags or op._schema.is_mutable:
        return False
    if _is_in_subgraph() or torch.device(keywords.get("device") or "cpu").type != "cpu":
        return False
    operands = [operand for operand in leaves(arguments) if isinstance(operand, Tensor)]
    return any((order := memory_order(operand)) != sorted(order) for operand in operands)


def _laid_out(result: Any, layout: Layout | None) -> Any:
    if layout is None or why_opaque(result) or not is_compact(result):
        return result
    is_long = [hint(size) > 1 for size in result.shape]
    if is_long != [size > 1 for size in layout.sizes] or memory_order(result) == layout.order:
        return result
    return in_order(result, layout.order)


def with_eager_strides(op: OpOverload, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Traces the op. The copies that this adds are fused away."""
    results = op(*arguments, **keywords)
    layouts = eager_layouts(op, *arguments, **keywords)
    if not layouts:
        return results
    if not isinstance(results, list | tuple):
        return _laid_out(results, layouts[0])
    laid_out = [_laid_out(*pair) for pair in zip(results, layouts, strict=True)]
    return laid_out if isinstance(results, list) else tuple(laid_out)
