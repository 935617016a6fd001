"""Checks that eager's kernels make, and that the ops which stand for them would not. They fail when the graph runs."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from ..layouts import element_count, hint
from ..origins import as_utf8
from .probes import eager_refusal, is_shrinkable

aten = torch.ops.aten

# The name of the number that each converts to its result's dtype, as `full` does.
_FILLERS = {
    aten.constant_pad_nd.default: "value",
    aten.full.default: "fill_value",
    aten.index_fill.int_Scalar: "value",
    aten.index_fill.int_Tensor: "value",
    aten.masked_fill.Tensor: "value",
    aten.new_full.default: "fill_value",
    aten.scalar_tensor.default: "s",
    aten.scatter.value: "value",
    aten.scatter.value_reduce: "value",
}
# Where the numbers that a dtype takes may end, going out from 1. Nothing narrower than f32 takes the last.
_UPPER_ENDS = (127, 255, 2**15 - 1, 65504, 2**31 - 1, 2**62)
_LOWER_ENDS = (0, -128, -255, -(2**15), -65504, -(2**31), -(2**62))
_ONES: dict[type, Any] = {torch.SymInt: 1, torch.SymFloat: 1.0, torch.SymBool: True}


def _require(holds: Tensor, message: str) -> None:
    aten._assert_async.msg(holds.all() if holds.dim() else holds, message)


def _refuse(message: str) -> None:
    _require(torch.full((), False), as_utf8(message))


def _check_range(name: str, number: Any, refusal: Callable[[Any], str | None]) -> None:
    """For a number that is not known yet: a symbolic one, or a tensor of rank 0."""
    is_real = number.is_floating_point() if isinstance(number, Tensor) else isinstance(number, torch.SymFloat)
    kind = float if is_real else int
    if refusal(kind(1)) or not (refusal(kind(_LOWER_ENDS[-1])) or refusal(kind(_UPPER_ENDS[-1]))):
        return
    least, most = ([1, *(end for end in ends if not refusal(kind(end)))][-1] for ends in (_LOWER_ENDS, _UPPER_ENDS))
    value = number.double() if isinstance(number, Tensor) else torch.full((), number, dtype=torch.float64)
    fits = (value >= least) & (value <= most)
    if is_real and not refusal(torch.inf):
        fits = fits | ~value.isfinite()
    _require(fits, f"{name} must be from {least} to {most}")


def _check_filler(op: OpOverload, named: dict[str, Any]) -> None:
    value, dtype = named.get(_FILLERS[op], 0), named.get("dtype") or getattr(named.get("self"), "dtype", None)
    if dtype is None and isinstance(value, float):
        dtype = torch.get_default_dtype()
    if dtype is None or getattr(value, "dtype", None) == dtype:
        return

    if op is aten.constant_pad_nd.default and all(hint(margin) <= 0 for margin in named["pad"]):
        return
    # Eager fills a single element by another way, which lets more numbers pass.
    count = 1 if op is aten.scalar_tensor.default else min(2, math.prod(map(hint, named.get("size", [2]))))

    def refusal(number: Any) -> str | None:
        return eager_refusal(aten.full.default, [count], number, dtype=dtype)

    if not isinstance(value, int | float):
        _check_range(f"{op.overloadpacket.__name__}: a value for {dtype}", value, refusal)
    elif message := refusal(value):
        _refuse(message)


def _check_arguments(op: OpOverload, named: dict[str, Any]) -> None:
    known = {name: _ONES.get(type(given), given) for name, given in named.items()}
    # Native code has its own error for a zero divisor.
    if (message := eager_refusal(op, **known)) and "ZeroDivisionError" not in message:
        _refuse(message)
    for name in (name for name, given in named.items() if isinstance(given, torch.SymInt | torch.SymFloat)):
        _check_range(
            f"{op.overloadpacket.__name__}: '{name}'",
            named[name],
            lambda number, name=name: eager_refusal(op, **known | {name: number}),  # type: ignore[misc]
        )


def _check_unpooling(named: dict[str, Any]) -> None:
    _require(named["indices"] >= 0, "max_unpool: an index is negative")


def _check_sorter(named: dict[str, Any]) -> None:
    if (sorter := named.get("sorter")) is not None:
        _require((sorter >= 0) & (sorter < sorter.shape[-1]), "searchsorted: 'sorter' has an index out of range")


_CHECKS_OF_ELEMENTS: dict[OpOverload, Callable[[dict[str, Any]], None]] = {
    aten.max_unpool2d.default: _check_unpooling,
    aten.max_unpool3d.default: _check_unpooling,
    aten.searchsorted.Scalar: _check_sorter,
    aten.searchsorted.Tensor: _check_sorter,
}


def check_as_eager(op: OpOverload, arguments: Any, keywords: dict[str, Any]) -> None:
    named = dict(zip((formal.name for formal in op._schema.arguments), arguments, strict=False)) | keywords
    is_empty = any(isinstance(given, Tensor) and not element_count(given) for given in named.values())
    if is_empty or torch.device(named.get("device") or "cpu").type != "cpu":
        return
    if op in _FILLERS:
        _check_filler(op, named)
    elif op in _CHECKS_OF_ELEMENTS:
        _CHECKS_OF_ELEMENTS[op](named)
    elif is_shrinkable(op) and not op._schema.is_mutable and torch.Tag.nondeterministic_seeded not in op.tags:
        _check_arguments(op, named)
