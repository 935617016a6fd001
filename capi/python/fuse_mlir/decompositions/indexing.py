"""Copies and searches."""

import math
from typing import Any

import torch
from torch import Tensor

from ..layouts import element_count
from .registry import KeptWholeError, decomposes, powers_of_two

aten = torch.ops.aten

for _view in [
    aten.as_strided.default,
    aten.detach.default,
    aten.narrow.default,
    aten.permute.default,
    aten.select.int,
    aten.slice.Tensor,
    aten.split.Tensor,
    aten.unbind.int,
    aten.view.dtype,
]:
    decomposes(getattr(getattr(aten, f"{_view.overloadpacket.__name__}_copy"), _view._overloadname))(_view)
decomposes(aten.view_copy.default)(torch.reshape)


@decomposes(aten.repeat.default)
def _repeat(x: Tensor, repeats: list[int]) -> Tensor:
    x = x[(None,) * (len(repeats) - x.dim())]
    for dim, count in enumerate(repeats):
        if count != 1:
            x = x.unsqueeze(dim).expand(*x.shape[:dim], count, *x.shape[dim:]).flatten(dim, dim + 1)
    return x


@decomposes(aten.gather.default)
def _gather_nothing(x: Tensor, _dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Eager takes an empty index of any rank and dtype."""
    if index.numel() != 0:
        raise KeptWholeError
    return x.new_zeros(index.shape)


@decomposes(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def _searchsorted(
    sequence: Tensor,
    values: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Bisection, with a step for each bit of the length. It probes where eager does, so unsorted input agrees too."""
    dtype = torch.result_type(sequence, values)
    values = values.to(dtype) if isinstance(values, Tensor) else torch.full((), values, dtype=dtype)
    sequence = (sequence if sorter is None else sequence.gather(-1, sorter)).to(dtype)
    length = sequence.shape[-1]
    low, high = torch.zeros_like(values, dtype=torch.int64), torch.full_like(values, length, dtype=torch.int64)
    for _ in powers_of_two(length):
        middle = (low + high) >> 1
        probed = middle.clamp(max=length - 1)
        probe = sequence.gather(-1, probed) if sequence.dim() > 1 else sequence[probed[None]][0]
        is_before = probe > values if right or side == "right" else probe >= values
        low, high = torch.where(is_before, low, (middle + 1).minimum(high)), torch.where(is_before, middle, high)
    return low


@decomposes(aten.bucketize.Tensor, aten.bucketize.Scalar)
def _bucketize(values: Tensor | float, boundaries: Tensor, **options: Any) -> Tensor:
    return _searchsorted(boundaries, values, **options)


@decomposes(aten.isin.Tensor_Tensor)
def _isin(x: Tensor, members: Tensor, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Both ways are right at any size, so the choice, which is eager's, needs no guard."""
    if not element_count(x) or element_count(members) < 10 * element_count(x) ** 0.145:
        return (x[..., None] == members.reshape(-1)).any(-1) != invert
    ordered = members.reshape(-1).sort().values
    # NaN is sorted last, but a search would take it for less than anything.
    places = torch.searchsorted(ordered.nan_to_num(math.inf, math.inf, -math.inf), x)
    return (ordered[places.clamp(max=ordered.shape[0] - 1)[None]][0] == x) != invert
