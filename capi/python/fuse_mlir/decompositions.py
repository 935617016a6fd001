"""Which ATen ops are traced as simpler ones, so that the op table covers them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions

from .op_table import patterns

aten = torch.ops.aten

# Core ATen keeps these whole, in some releases at least, but PyTorch can decompose them into ops of the table.
_BEYOND_CORE = [
    aten._batch_norm_no_update,
    aten._batch_norm_with_update_functional,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten.elu,
    aten.hardtanh,
    aten.leaky_relu,
    aten.linalg_vector_norm,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.upsample_bicubic2d,
    aten.upsample_bilinear2d,
    aten.upsample_nearest2d,
    aten.upsample_trilinear3d,
]

# The decompositions of these accept negative indices, for which eager raises.
_KEPT_WHOLE = (aten.index_add, aten.index_copy)


def _var_mean(
    x: Tensor, dim: list[int] | None = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """PyTorch's decomposition goes through `prims`, which the table does not map."""
    return aten.var.correction(x, dim, correction=correction, keepdim=keepdim), x.mean(dim, keepdim)


def _max_with_position(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return x.amax(dim, keepdim), _orderable(x).argmax(dim, keepdim)


def _min_with_position(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return x.amin(dim, keepdim), _orderable(x).argmin(dim, keepdim)


def _orderable(x: Tensor) -> Tensor:
    """`max` takes bools, but `argmax` does not."""
    return x.to(torch.uint8) if x.dtype == torch.bool else x


_OURS: dict[Any, Callable[..., Any]] = {
    aten.var_mean.correction: _var_mean,
    aten.max.dim: _max_with_position,
    aten.min.dim: _min_with_position,
}


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = {**core_aten_decompositions(), **get_decompositions(_BEYOND_CORE), **_OURS}
    return {
        op: decomposition
        for op, decomposition in table.items()
        if str(op) not in patterns() and getattr(op, "overloadpacket", None) not in _KEPT_WHOLE
    }
