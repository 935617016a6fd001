"""Padding and rolling as concatenations, which read whole vectors. PyTorch's own decompositions gather each element."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true

from ..layouts import hint
from .registry import Decomposition, decomposes, may_fix

aten = torch.ops.aten


def _mirrored(x: Tensor, dim: int, width: int, at_end: bool) -> Tensor:
    return x.narrow(dim, x.shape[dim] - 1 - width if at_end else 1, width).flip(dim)


def _repeated(x: Tensor, dim: int, width: int, at_end: bool) -> Tensor:
    return x.narrow(dim, x.shape[dim] - 1 if at_end else 0, 1).expand(*x.shape[:dim], width, *x.shape[dim + 1 :])


def _padded(
    gathering: Decomposition, margin: Callable[[Tensor, int, int, bool], Tensor], x: Tensor, margins: list[int]
) -> Tensor:
    if not all(statically_known_true(width >= 0) for width in margins):
        return gathering(x, margins)  # type: ignore[no-any-return]
    for axis in range(len(margins) // 2):
        dim = x.dim() - 1 - axis
        before, after = margins[2 * axis : 2 * axis + 2]
        x = torch.cat((margin(x, dim, before, False), x, margin(x, dim, after, True)), dim)
    return x


for _op, _margin in {
    aten.reflection_pad1d.default: _mirrored,
    aten.reflection_pad2d.default: _mirrored,
    aten.replication_pad1d.default: _repeated,
    aten.replication_pad2d.default: _repeated,
}.items():
    decomposes(_op)(functools.partial(_padded, decomposition_table[_op], _margin))


@decomposes(aten.roll.default)
def _roll(x: Tensor, shifts: list[int], dims: list[int] | None = None) -> Tensor:
    """Along any dimension but the contiguous one, a gather takes whole rows, which is as quick."""
    gathering = decomposition_table[aten.roll.default]
    if not dims or len(dims) != len(shifts) or not x.dim():
        return gathering(x, shifts, dims or [])  # type: ignore[no-any-return]
    contiguous = [hint(stride) == 1 for stride in x.stride()]
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[dim]
        is_within = guard_or_false if may_fix(size) else statically_known_true
        if contiguous[dim] and isinstance(shift, int) and shift and is_within(abs(shift) <= size):
            cut = size - shift if shift > 0 else -shift
            x = torch.cat((x.narrow(dim, cut, size - cut), x.narrow(dim, 0, cut)), dim)
        else:
            x = gathering(x, [shift], [dim])
    return x
