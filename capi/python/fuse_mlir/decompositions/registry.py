"""How a decomposition of ours is declared. It states values; dtypes, strides and aliasing are seen to here.

A decomposition must not change a tensor in place, because it is traced after functionalization.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

from ..layouts import depends_on_data, hint, is_alias_of, memory_order, why_opaque

Decomposition = Callable[..., Any]
_Function = TypeVar("_Function", bound=Decomposition)

OURS: dict[OpOverload, Decomposition] = {}


class KeptWholeError(Exception):
    """A decomposition declines these arguments. What it has traced so far is dead code."""


def _leaves(arguments: Iterable[Any]) -> Iterator[Any]:
    for argument in arguments:
        yield from argument if isinstance(argument, list | tuple) else (argument,)


def _is_foreign(argument: Any) -> bool:
    if isinstance(argument, Tensor):
        return bool(why_opaque(argument))
    return depends_on_data(argument) or isinstance(argument, complex)


def for_native_tensors(decomposition: Decomposition) -> Decomposition:
    """An op whose operands native code cannot hold stays whole: it is then one call-out, to eager's own kernel."""

    def decompose(*arguments: Any, **keywords: Any) -> Any:
        if any(map(_is_foreign, _leaves((*arguments, *keywords.values())))):
            return NotImplemented
        try:
            return decomposition(*arguments, **keywords)
        except KeptWholeError:
            return NotImplemented

    return decompose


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


def _conformed(result: Any, model: Any, operands: list[Tensor]) -> Any:
    if isinstance(model, list | tuple):
        return type(model)([_conformed(*pair, operands) for pair in zip(result, model, strict=True)])
    if model is None or result is None:
        return None
    result = result.to(model.dtype)
    if _has_layout(result, model) and not any(is_alias_of(result, operand) for operand in operands):
        return result
    order = memory_order(model)
    if order == sorted(order):
        return result.clone(memory_format=torch.contiguous_format)
    copy = result.permute(order).clone(memory_format=torch.contiguous_format)
    return copy.permute([order.index(dim) for dim in range(len(order))])


def decomposes(*ops: OpOverload, widens: bool = False) -> Callable[[_Function], _Function]:
    """The results are converted to the op's dtypes and strides, and copied if they share an operand's memory.

    With `widens`, tensors of 16-bit floats arrive as f32.
    """

    def decompose(op: OpOverload, function: Decomposition, *arguments: Any, **keywords: Any) -> Any:
        results = function(*(map(widened, arguments) if widens else arguments), **keywords)
        operands = [leaf for leaf in _leaves(arguments) if isinstance(leaf, Tensor)]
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
