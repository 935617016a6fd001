"""Bags of embeddings: a gather of the rows, and a scatter that reduces them by bag."""

import functools
import math

import torch
from torch import Tensor

from .registry import KeptWholeError, decomposes, untraced

aten = torch.ops.aten

_SUM, _MEAN, _MAX = range(3)


def _bag_of_each(indices: Tensor, offsets: Tensor) -> Tensor:
    count = indices.shape[0]
    starts = torch.zeros(count + 1, dtype=torch.int32).index_add(
        0, offsets.clamp(0, count), torch.ones_like(offsets).int()
    )
    return starts[:count].cumsum(0) - 1


def _embedding_bag(
    op: torch._ops.OpOverload,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scales_by_frequency: bool = False,
    mode: int = _SUM,
    is_sparse: bool = False,
    weights: Tensor | None = None,
    has_last_offset: bool = False,
    padding: int = -1,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Also gives each index's bag, each bag's size and the index of each maximum, where eager does."""
    if 0 in (offsets.numel(), indices.numel()) or indices.dim() != 1:
        raise KeptWholeError
    is_ordered = (offsets[0] == 0) & (offsets[-1] <= indices.shape[0]) & (offsets.diff() >= 0).all()
    aten._assert_async.msg(is_ordered, "embedding_bag: 'offsets' must rise from 0, and stay within the indices")
    count = offsets.shape[0] - has_last_offset
    bags, indices = _bag_of_each(indices, offsets), indices.long()
    slots = torch.where(indices == padding, count, bags)  # What belongs to no bag goes to one more.
    sizes = indices.new_zeros(count + 1).index_add(0, slots, torch.ones_like(indices))[:count]
    rows = table.index_select(0, indices) if weights is None else table.index_select(0, indices) * weights[:, None]
    shape, winners = (count + 1, table.shape[1]), sizes
    if mode == _MAX:
        spread = slots[:, None].expand(rows.shape)
        maxima = rows.new_full(shape, -math.inf).scatter_reduce(0, spread, rows, "amax")
        last = indices.shape[0] - 1
        candidates = torch.where(rows == maxima[slots], torch.arange(last + 1)[:, None], last)
        firsts = indices.new_full(shape, last).scatter_reduce(0, spread, candidates, "amin")[:count]
        result, winners = (torch.where(sizes[:, None] > 0, x, 0) for x in (maxima[:count], indices[firsts]))
    else:
        result = rows.new_zeros(shape).index_add(0, slots, rows)[:count]
        result = result / sizes.clamp(min=1)[:, None] if mode == _MEAN else result
    settings = scales_by_frequency, mode, is_sparse, weights, has_last_offset, padding
    _, *models = untraced(op, table, indices, offsets.long(), *settings)
    others = [_resized(*pair) for pair in zip((bags, sizes, winners), models, strict=True)]
    return result, others[0], others[1], others[2]


def _resized(x: Tensor, model: Tensor) -> Tensor:
    """Eager leaves some results empty, or gives them a slot to spare."""
    return aten.constant_pad_nd(x, [0, 0] * (x.dim() - 1) + [0, model.shape[0] - x.shape[0]])  # type: ignore[no-any-return]


for _op in (aten._embedding_bag.default, aten._embedding_bag_forward_only.default):
    decomposes(_op, widens=True)(functools.partial(_embedding_bag, _op))


@decomposes(aten._embedding_bag_backward.default, widens=True)
def _embedding_bag_backward(
    gradient: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _bags: Tensor,
    sizes: Tensor,
    winners: Tensor,
    row_count: int,
    scales_by_frequency: bool,
    mode: int,
    is_sparse: bool,
    weights: Tensor | None,
    padding: int = -1,
) -> Tensor:
    count = gradient.shape[0]
    if is_sparse or scales_by_frequency or count == 0:
        raise KeptWholeError
    zeros, sizes = gradient.new_zeros(row_count, gradient.shape[1]), sizes[:count, None]
    if mode == _MAX:
        return zeros.scatter_add(0, winners[:count].long(), torch.where(sizes > 0, gradient, 0))
    bags = _bag_of_each(indices, offsets)
    rows = (gradient / sizes.clamp(min=1) if mode == _MEAN else gradient)[bags.clamp(max=count - 1)]
    rows = rows if weights is None else rows * weights[:, None]
    return zeros.index_add(0, indices, torch.where(((indices != padding) & (bags < count))[:, None], rows, 0))
