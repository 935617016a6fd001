"""Ops that are the table's scatters in another spelling, or that find their positions by running totals."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .registry import KeptWholeError, decomposes, positions_along

aten = torch.ops.aten


def _identity(reduce: str, dtype: torch.dtype) -> float:
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    if dtype == torch.bool:
        return reduce == "amin"
    limits = (-math.inf, math.inf) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return limits[reduce == "amin"]


@decomposes(aten.scatter_reduce.two)
def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if include_self and reduce != "mean":
        raise KeptWholeError
    x = x if include_self else x.scatter(dim, index, _identity(reduce, x.dtype))
    if reduce != "mean":
        return x.scatter_reduce(dim, index, source, reduce)
    counts = torch.full_like(x, include_self).scatter_add(dim, index, torch.ones_like(source))
    counts = torch.where(counts == 0, torch.ones_like(counts), counts)
    return x.scatter_add(dim, index, source).div(counts, rounding_mode=None if x.is_floating_point() else "floor")


@decomposes(aten.scatter.reduce, aten.scatter.value_reduce)
def _scatter(x: Tensor, dim: int, index: Tensor, source: Tensor | float, *, reduce: str) -> Tensor:
    source = source if isinstance(source, Tensor) else x.new_full(index.shape, source)
    return x.scatter_reduce(dim, index, source, "sum" if reduce == "add" else "prod")


@decomposes(aten.index_reduce.default)
def _index_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, **options: bool) -> Tensor:
    rows, source = (tensor if tensor.dim() else tensor[None] for tensor in (x, source))
    spread = index.long().reshape(positions_along(source, dim).shape).expand(source.shape)
    return rows.scatter_reduce(dim, spread, source, reduce, **options).view(x.shape)


@decomposes(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def _index_fill(x: Tensor, dim: int, index: Tensor, value: Tensor | float) -> Tensor:
    """A negative index counts from the end, which it does not in PyTorch's decomposition."""
    rows = x if x.dim() else x[None]
    value = value.to(x.dtype) if isinstance(value, Tensor) else x.new_full((), value)
    return aten.index_put(rows, [None] * (dim % rows.dim()) + [index.reshape(-1)], value).view(x.shape)  # type: ignore[no-any-return]


@decomposes(aten.put.default)
def _put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return x.reshape(-1).index_put((index.reshape(-1),), source.reshape(-1), accumulate).view(x.shape)


def _ranks(mask: Tensor) -> Tensor:
    """For each true element, how many come before it in row-major order."""
    return (mask.reshape(-1).cumsum(0) - 1).view(mask.shape)


@decomposes(aten.index_put.default)
def _index_put(x: Tensor, indices: Sequence[Tensor | None], source: Tensor, accumulate: bool = False) -> Tensor:
    """One mask selects among elements. PyTorch would first list its positions, whose number depends on data."""
    (first, mask), *others = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if others or mask.dtype not in (torch.bool, torch.uint8) or mask.dim() == 0:
        raise KeptWholeError
    mask, later = mask.bool(), x.dim() - first - mask.dim()
    source = source[(None,) * (first + 1 + later - source.dim())]
    if source.dim() > first + 1 + later or source.shape[first] == 0:
        raise KeptWholeError
    count = source.shape[first]
    if count == 1:
        source = source.unflatten(first, [1] * mask.dim())
    else:
        aten._assert_async.msg(mask.sum() == count, "shape mismatch: there must be a value for each true element")
        source = aten.index(source, [None] * first + [_ranks(mask).clamp(0, count - 1)])
    return torch.where(mask[(..., *[None] * later)], x + source if accumulate else source, x)


@decomposes(aten.masked_scatter.default)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    aten._assert_async.msg(mask.sum() <= source.numel(), "masked_scatter: the source has too few elements")
    if source.numel() == 0:
        return x
    return torch.where(mask, source.reshape(-1)[_ranks(mask)[None].clamp(0, source.numel() - 1)][0], x)


def _packed(mask: Tensor, elements: Tensor, count: int, filler: int) -> Tensor:
    """The first `count` elements that the mask selects. The others all go to one more slot."""
    slots = torch.where(mask, _ranks(mask), count).clamp(max=count).reshape(-1)
    return elements.new_full([count + 1], filler).scatter(0, slots, elements.reshape(-1))[:count]


@decomposes(aten.masked_scatter_backward.default)
def _masked_scatter_backward(gradient: Tensor, mask: Tensor, sizes: list[int]) -> Tensor:
    gradient, mask = torch.broadcast_tensors(gradient, mask)
    return _packed(mask, gradient, math.prod(sizes), 0).view(sizes)


@decomposes(aten.nonzero_static.default)
def _nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    if x.dim() == 0 or x.numel() == 0:
        return torch.full([size, x.dim()], fill_value)
    found = _packed(x != 0, torch.arange(x.numel()), size, -1)
    coordinates = [found // math.prod(x.shape[dim + 1 :]) % x.shape[dim] for dim in range(x.dim())]
    return torch.where(found[:, None] < 0, fill_value, torch.stack(coordinates, 1))


@decomposes(aten.repeat_interleave.Tensor)
def _repeat_interleave(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    if output_size is None:
        raise KeptWholeError
    is_valid = (repeats >= 0).all() & (repeats.sum() == output_size)
    aten._assert_async.msg(is_valid, "repeat_interleave: 'repeats' must not be negative, and must sum to 'output_size'")
    return torch.searchsorted(repeats.cumsum(0), torch.arange(output_size), right=True)


@decomposes(aten.histc.default)
def _histc(x: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Tensor:
    if x.dtype not in (torch.float32, torch.float64) or x.numel() == 0 or not low <= high < math.inf:
        raise KeptWholeError
    x = x.reshape(-1)
    first, last = x.aminmax() if low == high else (x.new_full((), low), x.new_full((), high))
    aten._assert_async.msg(first.isfinite() & last.isfinite(), "histc: the range is not finite")
    first, last = torch.where(first == last, first - 1, first), torch.where(first == last, last + 1, last)
    is_inside = (x >= first) & (x <= last)
    slots = torch.where(is_inside, (x - first) * bins / (last - first), 0).long().clamp(max=bins - 1)
    return torch.zeros(bins, dtype=torch.int64).scatter_add(0, slots, is_inside.long())


@decomposes(
    aten.replication_pad1d_backward.default,
    aten.replication_pad2d_backward.default,
    aten.replication_pad3d_backward.default,
    widens=True,
)
def _replication_pad_backward(gradient: Tensor, x: Tensor, margins: list[int]) -> Tensor:
    for back, before in enumerate(margins[::2], 1):
        sizes = [*gradient.shape[:-back], *x.shape[-back:]]
        sources = (torch.arange(gradient.shape[-back]) - before).clamp(0, x.shape[-back] - 1)
        gradient = gradient.new_zeros(sizes).index_add(-back, sources, gradient)
    return gradient


@decomposes(aten.nll_loss_backward.default, aten.nll_loss2d_backward.default, widens=True)
def _nll_loss_backward(
    gradient: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int, total: Tensor
) -> Tensor:
    """A comparison fuses with the gradient of the softmax, where PyTorch's scatter would be stored."""
    dim = min(1, x.dim() - 1)
    is_counted = target != ignored
    gradient = gradient / total if reduction == 1 else gradient
    if weight is not None:
        gradient = gradient * weight[torch.where(is_counted, target, 0).long()[None]][0]
    by_class = torch.where(is_counted, -gradient, 0)
    if dim:
        target, by_class = target.unsqueeze(dim), by_class.unsqueeze(dim)
    return torch.where(positions_along(x, dim) == target, by_class, 0)
