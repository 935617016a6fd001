"""Order statistics, from a sort, and the running log-sum-exp."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .registry import KeptWholeError, decomposes, powers_of_two, rewrites

aten = torch.ops.aten

_Pair = tuple[Tensor, Tensor]


def _pick(choose: Callable[[Tensor], Tensor], x: Tensor, dim: int = -1, keepdim: bool = False) -> _Pair:
    """`choose` takes the rows in ascending order, with NaN last, and gives a column with a place in each."""
    if x.numel() == 0:
        raise KeptWholeError
    if x.dim() == 0:
        return x, torch.zeros_like(x, dtype=torch.int64)
    values, positions = x.movedim(dim, -1).sort(stable=True)
    place = choose(values).expand(*values.shape[:-1], 1)
    value, position = (sorted_rows.gather(-1, place).movedim(-1, dim) for sorted_rows in (values, positions))
    return (value, position) if keepdim else (value.squeeze(dim), position.squeeze(dim))


def _numbers_in(rows: Tensor) -> Tensor:
    return (rows == rows).sum(-1, keepdim=True)


def _middle(rows: Tensor) -> Tensor:
    """The first NaN, if there is one."""
    return torch.where(_numbers_in(rows) < rows.shape[-1], _numbers_in(rows), (rows.shape[-1] - 1) // 2)


def _middle_number(rows: Tensor) -> Tensor:
    return (_numbers_in(rows) - 1).clamp(min=0) // 2


def _end_of_longest_run(rows: Tensor) -> Tensor:
    places = torch.arange(rows.shape[-1])
    starts = torch.where(rows != rows.roll(1, -1), places, 0).cummax(-1).values
    return (places - starts).argmax(-1, keepdim=True)


for _choose, _op in [(_middle, aten.median), (_middle_number, aten.nanmedian)]:
    decomposes(_op.dim)(functools.partial(_pick, _choose))
    decomposes(_op.default)(lambda x, choose=_choose: _pick(choose, x.reshape(-1))[0])
decomposes(aten.mode.default)(functools.partial(_pick, _end_of_longest_run))


@decomposes(aten.kthvalue.default)
def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> _Pair:
    return _pick(lambda _rows: torch.full([1], k - 1), x, dim, keepdim)


def _delayed(rows: Tensor, reach: int) -> Tensor:
    if statically_known_true(reach < rows.shape[-1]):
        return aten.constant_pad_nd(rows, [reach, -reach], -math.inf)  # type: ignore[no-any-return]
    places = torch.arange(rows.shape[-1]) - reach
    return torch.where(places >= 0, rows.index_select(-1, places.clamp(min=0)), -math.inf)


@decomposes(aten.logcumsumexp.default, widens=True)
def _logcumsumexp(x: Tensor, dim: int) -> Tensor:
    """Each step doubles how far back a total reaches. A running sum of exponentials would overflow or vanish."""
    rows = torch.atleast_1d(x).movedim(dim, -1)
    for reach in powers_of_two(rows.shape[-1] - 1):
        rows = torch.logaddexp(rows, _delayed(rows, reach))
    return rows.movedim(-1, dim).reshape(x.shape)  # type: ignore[no-any-return]


@rewrites(aten.unique_consecutive.default)
def _unique_consecutive(x: Tensor, inverse: bool = False, counts: bool = False, dim: int | None = None) -> Any:
    """It runs in PyTorch, whose tracing gives the results wrong sizes if `dim` is negative."""
    if dim is None or dim >= 0 or not x.dim():
        raise KeptWholeError
    return aten.unique_consecutive(x, inverse, counts, dim + x.dim())
