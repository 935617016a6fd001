"""Reductions with several results, and distances."""

import math

import torch
from torch import Tensor

from .registry import decomposes, may_fix, rewrites

aten = torch.ops.aten


@rewrites(aten.var_mean.correction)
def _var_mean(
    x: Tensor, dim: list[int] | None = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """PyTorch's decomposition goes through `prims`, which the table does not map."""
    return aten.var.correction(x, dim, correction=correction, keepdim=keepdim), x.mean(dim, keepdim)


def _orderable(x: Tensor) -> Tensor:
    """`max` takes bools, but `argmax` does not."""
    return x.to(torch.uint8) if x.dtype == torch.bool else x


@rewrites(aten.max.dim)
def _max_with_position(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return x.amax(dim, keepdim), _orderable(x).argmax(dim, keepdim)


@rewrites(aten.min.dim)
def _min_with_position(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return x.amin(dim, keepdim), _orderable(x).argmin(dim, keepdim)


@decomposes(aten.dist.default)
def _dist(x: Tensor, y: Tensor, p: float = 2) -> Tensor:
    return torch.linalg.vector_norm(x - y, p)  # type: ignore[no-any-return]


def _lengths(differences: Tensor, p: float) -> Tensor:
    if differences.shape[-1] == 0:
        return differences.sum(-1)
    return torch.linalg.vector_norm(differences, p, -1)  # type: ignore[no-any-return]


@decomposes(aten._cdist_forward.default, widens=True)
def _cdist(x: Tensor, y: Tensor, p: float, _compute_mode: int | None) -> Tensor:
    return _lengths(x.unsqueeze(-2) - y.unsqueeze(-3), p)


@decomposes(aten._cdist_backward.default, widens=True)
def _cdist_backward(gradient: Tensor, x: Tensor, y: Tensor, p: float, distances: Tensor) -> Tensor:
    differences, distances = x.unsqueeze(-2) - y.unsqueeze(-3), distances.unsqueeze(-1)
    if p == 0:
        slopes = torch.zeros_like(differences)
    elif p == 1:
        slopes = differences.sign()
    elif p == math.inf:
        slopes = differences.sign() * (differences.abs() == distances)
    else:
        slopes = torch.where(differences == 0, 0, differences.sign() * (differences.abs() / distances) ** (p - 1))
    return (gradient.unsqueeze(-1) * slopes).sum(-2)


def _pairs(count: int) -> tuple[Tensor, Tensor]:
    """`triu_indices` takes no symbolic size. The quadratic formula then gives each pair from its number."""
    if may_fix(count):
        return torch.triu_indices(count, count, 1).unbind()  # type: ignore[return-value]
    numbers, middle = torch.arange(count * (count - 1) // 2), torch.full((), count, dtype=torch.float64) - 0.5
    first = (middle - (middle * middle - 2 * numbers.double() - 1).sqrt()).long()
    return first, numbers - first * (2 * count - first - 3) // 2 + 1


@decomposes(aten._pdist_forward.default, widens=True)
def _pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = _pairs(x.shape[0])
    return _lengths(x[first] - x[second], p)
