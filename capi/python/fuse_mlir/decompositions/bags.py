"""Bags of embeddings: a reduction of each bag's rows, and for gradients a scatter."""

import functools

import torch
from torch import Tensor

from .registry import KeptWholeError, decomposes, untraced, widened

aten = torch.ops.aten

_SUM, _MEAN, _MAX = range(3)

# ATen's op has results that depend on its mode, so these stand for the ops of the table.
_library = torch.library.Library("fuse_mlir", "FRAGMENT")
_library.define("bag_sum(Tensor table, Tensor indices, Tensor bounds, Tensor? weights, int? padding) -> Tensor")
_library.define("bag_max(Tensor table, Tensor indices, Tensor bounds, int? padding) -> (Tensor, Tensor)")


def _eager_sum(table: Tensor, indices: Tensor, bounds: Tensor, weights: Tensor | None, padding: int | None) -> Tensor:
    return aten.embedding_bag(table, indices, bounds, False, _SUM, False, weights, True, padding)[0]  # type: ignore[no-any-return]


def _eager_max(table: Tensor, indices: Tensor, bounds: Tensor, padding: int | None) -> tuple[Tensor, Tensor]:
    maxima, _, _, winners = aten.embedding_bag(table, indices, bounds, False, _MAX, False, None, True, padding)
    return maxima, winners.long()


def _empty_bags(table: Tensor, _indices: Tensor, bounds: Tensor, *_: object) -> Tensor:
    return table.new_empty(bounds.shape[0] - 1, table.shape[1])


_library.impl("bag_sum", _eager_sum, "CPU")
_library.impl("bag_max", _eager_max, "CPU")
_library.impl("bag_sum", _empty_bags, "Meta")
_library.impl("bag_max", lambda *given: (_empty_bags(*given), _empty_bags(*given).long()), "Meta")


def _bag_of_each(indices: Tensor, offsets: Tensor) -> Tensor:
    count = indices.shape[0]
    starts = torch.zeros(count + 1, dtype=torch.int32).index_add(
        0, offsets.clamp(0, count), torch.ones_like(offsets).int()
    )
    return starts[:count].cumsum(0) - 1


def _sizes(indices: Tensor, bounds: Tensor, padding: int) -> Tensor:
    if padding < 0:
        return bounds.diff()
    before = aten.constant_pad_nd((indices != padding).cumsum(0), [1, 0])
    return before[bounds.clamp(0, indices.shape[0])].diff()  # type: ignore[no-any-return]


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
    aten._assert_async.msg(offsets[0] == 0, "embedding_bag: 'offsets' must start at 0")
    bounds = offsets if has_last_offset else torch.cat([offsets, offsets.new_full([1], indices.shape[0])])
    sizes, skipped = _sizes(indices, bounds, padding), None if padding < 0 else padding
    if mode == _MAX:
        result, winners = torch.ops.fuse_mlir.bag_max(table, indices, bounds, skipped)
    else:
        result, winners = torch.ops.fuse_mlir.bag_sum(table, indices, bounds, weights, skipped), sizes
        result = widened(result) / sizes.clamp(min=1)[:, None] if mode == _MEAN else result
    settings = scales_by_frequency, mode, is_sparse, weights, has_last_offset, padding
    _, *models = untraced(op, table, indices.long(), offsets.long(), *settings)
    others = [_resized(*pair) for pair in zip((_bag_of_each(indices, offsets), sizes, winners), models, strict=True)]
    return result, others[0], others[1], others[2]


def _resized(x: Tensor, model: Tensor) -> Tensor:
    """Eager leaves some results empty, or gives them a slot to spare."""
    return aten.constant_pad_nd(x, [0, 0] * (x.dim() - 1) + [0, model.shape[0] - x.shape[0]])  # type: ignore[no-any-return]


for _op in (aten._embedding_bag.default, aten._embedding_bag_forward_only.default):
    decomposes(_op)(functools.partial(_embedding_bag, _op))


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


@decomposes(aten._embedding_bag_per_sample_weights_backward.default, widens=True)
def _weights_backward(
    gradient: Tensor, table: Tensor, indices: Tensor, offsets: Tensor, _bags: Tensor, _mode: int, padding: int = -1
) -> Tensor:
    count = gradient.shape[0]
    if count == 0:
        raise KeptWholeError
    bags = _bag_of_each(indices, offsets)
    products = (gradient[bags.clamp(max=count - 1)] * table.index_select(0, indices)).sum(1)
    return torch.where((indices != padding) & (bags < count), products, 0)
