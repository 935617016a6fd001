"""How a decomposition of ours is declared. It states values; dtypes, strides and aliasing are seen to here.

A decomposition must not change a tensor in place, because it is traced after functionalization.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..layouts import hint, is_alias_of, memory_order

Decomposition = Callable[..., Any]
_Function = TypeVar("_Function", bound=Decomposition)

OURS: dict[OpOverload, Decomposition] = {}


IS_EXPORTING = ContextVar("is_exporting", default=False)
"""An export cannot be traced again for other sizes, so a guard would narrow its range."""

# No memory holds this many elements.
_MOST_ELEMENTS = 2**47


class KeptWholeError(Exception):
    """A decomposition declines these arguments. What it has traced so far is dead code."""


def leaves(arguments: Iterable[Any]) -> Iterator[Any]:
    for argument in arguments:
        yield from argument if isinstance(argument, list | tuple) else (argument,)


def widened(x: Any) -> Any:
    """Eager's kernels compute 16-bit floats in f32, and round once."""
    return x.float() if isinstance(x, Tensor) and x.dtype in (torch.float16, torch.bfloat16) else x


def untraced(op: OpOverload, *arguments: Any, **keywords: Any) -> Any:
    """The op's results as fake tensors, which tell their sizes, dtypes and strides."""
    with disable_proxy_modes_tracing():
        return op(*arguments, **keywords)


def _has_layout(x: Tensor, model: Tensor) -> bool:
    layouts = zip(x.shape, x.stride(), model.stride(), strict=True)
    return hint(x.storage_offset()) == 0 and all(hint(size) < 2 or hint(a) == hint(b) for size, a, b in layouts)


def in_order(x: Tensor, order: list[int]) -> Tensor:
    """A copy with these dimensions from outermost to innermost."""
    if order == sorted(order):
        return x.clone(memory_format=torch.contiguous_format)
    copy = x.permute(order).clone(memory_format=torch.contiguous_format)
    return copy.permute([order.index(dim) for dim in range(len(order))])


def _conformed(result: Any, model: Any, operands: list[Tensor]) -> Any:
    if isinstance(model, list | tuple):
        return type(model)([_conformed(*pair, operands) for pair in zip(result, model, strict=True)])
    if model is None or result is None:
        return None
    result = result.to(model.dtype)
    if _has_layout(result, model) and not any(is_alias_of(result, operand) for operand in operands):
        return result
    return in_order(result, memory_order(model))


def decomposes(*ops: OpOverload, widens: bool = False) -> Callable[[_Function], _Function]:
    """The results are converted to the op's dtypes and strides, and copied if they share an operand's memory.

    With `widens`, tensors of 16-bit floats arrive as f32.
    """

    def decompose(op: OpOverload, function: Decomposition, *arguments: Any, **keywords: Any) -> Any:
        results = function(*(map(widened, arguments) if widens else arguments), **keywords)
        operands = [leaf for leaf in leaves(arguments) if isinstance(leaf, Tensor)]
        return _conformed(results, untraced(op, *arguments, **keywords), operands)

    def register(function: _Function) -> _Function:
        OURS.update({op: functools.partial(decompose, op, function) for op in ops})
        return function

    return register


def rewrites(*ops: OpOverload) -> Callable[[_Function], _Function]:
    """For a decomposition whose results are already as the op's are."""

    def register(function: _Function) -> _Function:
        OURS.update(dict.fromkeys(ops, function))
        return function

    return register


def positions_along(x: Tensor, dim: int, count: int | None = None) -> Tensor:
    """0, 1, 2... along one dimension of `x`, with sizes that broadcast against it."""
    return torch.arange(x.shape[dim] if count is None else count).view([-1] + [1] * (x.dim() - 1 - dim % x.dim()))


def may_fix(*sizes: int) -> bool:
    """Whether quicker code may depend on what these are. Dynamo compiles again when they change."""
    return not IS_EXPORTING.get() or all(isinstance(size, int) for size in sizes)


def powers_of_two(most: int) -> list[int]:
    """Those up to a size, or for an export up to all that the size may be."""
    powers, power = [], 1
    while power < _MOST_ELEMENTS and (not statically_known_true(power > most) if IS_EXPORTING.get() else power <= most):
        powers.append(power)
        power *= 2
    return powers
