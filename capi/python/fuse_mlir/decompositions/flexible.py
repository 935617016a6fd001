"""`flex_attention` as the plain formula, which the compiler finds as it does any other attention."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._dynamo._trace_wrapped_higher_order_op import TransformGetItemToIndex

from ..layouts import memory_order, why_opaque
from .registry import in_order, widened


def _at_each_score(function: Callable[..., Tensor], scores: Tensor, takes_score: bool, captured: Any) -> Tensor:
    """`function` takes one score, if any, then its batch, head, query and key, and then what it has captured."""
    for axis in reversed(range(4)):
        mapped = [0] * takes_score + [0 if other == axis else None for other in range(4)]
        function = torch.vmap(function, in_dims=(*mapped, *(None for _ in captured)))
    with TransformGetItemToIndex():
        return function(*[scores] * takes_score, *map(torch.arange, scores.shape), *captured)


def flex_attention(whole: Callable[..., Any], *arguments: Any) -> Any:
    """`whole` is the op's own kernel, which stays for tensors that native code cannot hold."""
    return (whole if any(map(why_opaque, arguments[:3])) else _attend)(*arguments)


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_function: Callable[..., Tensor],
    block_mask: tuple[Any, ...],
    scale: float,
    _kernel_options: dict[str, Any],
    for_scores: tuple[Any, ...] = (),
    for_mask: tuple[Any, ...] = (),
) -> tuple[Tensor, ...]:
    """Also gives each row's log-sum-exp and greatest score, to base 2. As in eager, only the mask's function counts."""
    key, value = (widened(x).repeat_interleave(query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = widened(query) @ key.mT * scale
    is_seen = _at_each_score(block_mask[-1], scores, False, for_mask)
    scores = torch.where(is_seen, _at_each_score(score_function, scores, True, for_scores), -math.inf).to(value.dtype)
    greatest = scores.amax(-1, keepdim=True)
    weights = (scores - torch.where(greatest == -math.inf, 0, greatest)).exp()
    total = weights.sum(-1, keepdim=True)
    result = ((weights @ value) / torch.where(total == 0, 1, total)).to(query.dtype)
    order = [dim for dim in memory_order(query) if dim != 3]
    return in_order(result, [*order, 3]), *(x[..., 0] / math.log(2) for x in (total.log() + greatest, greatest))
