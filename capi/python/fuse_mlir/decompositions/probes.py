"""Asks eager's own kernels what PyTorch's tracing does not know: how results lie, and which arguments are refused.

The kernels run on stand-ins for the traced tensors, once for each signature.
"""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._dispatch.python import no_python_dispatcher
from torch._ops import OpOverload
from torch.utils._python_dispatch import _disable_current_modes

from ..layouts import hint, is_alias_of, is_compact, is_symbolic, memory_order

aten = torch.ops.aten

# Beside those that PyTorch tags as pointwise.
_SHRINKABLE = frozenset(
    getattr(aten, name)
    for name in (
        "addbmm addmm addmv argmax argmin baddbmm dot fill floor_divide full_like hardswish log_sigmoid_forward "
        "masked_fill median mv nanmedian vdot"
    ).split()
)


class _StandIn(NamedTuple):
    dtype: torch.dtype
    sizes: tuple[int, ...]
    strides: tuple[int, ...]


class Layout(NamedTuple):
    sizes: tuple[int, ...]
    order: list[int]


def is_shrinkable(op: OpOverload) -> bool:
    """Whether the op takes ones, and operands whose sizes are cut down to 2."""
    return torch.Tag.pointwise in op.tags or op.overloadpacket in _SHRINKABLE


def _stand_in(x: Tensor, is_small: bool) -> _StandIn:
    sizes, strides = tuple(map(hint, x.shape)), tuple(map(hint, x.stride()))
    if not is_small:
        return _StandIn(x.dtype, sizes, strides)
    sizes, small, step = tuple(min(size, 2) for size in sizes), [0] * x.dim(), 1 if is_compact(x) else 2
    for dim in sorted(range(x.dim()), key=lambda dim: (strides[dim], sizes[dim], -dim)):
        if strides[dim]:
            small[dim], step = step, step * max(sizes[dim], 1)
    return _StandIn(x.dtype, sizes, tuple(small))


def _described(argument: Any, is_small: bool) -> Any:
    """Something that can be hashed. A number has its type beside it, since 1 equals 1.0 and True."""
    if isinstance(argument, Tensor):
        return _stand_in(argument, is_small)
    if isinstance(argument, list | tuple):
        return list, tuple(_described(item, is_small) for item in argument)
    value = argument.node.hint if is_symbolic(argument) else argument
    return type(value), value


def _made(description: Any, filler: int) -> Any:
    if isinstance(description, _StandIn):
        return torch.empty_strided(*description[1:], dtype=description.dtype, device="cpu").fill_(filler)
    kind, value = description
    return [_made(item, filler) for item in value] if kind is list else value


@functools.lru_cache(4096)
def _outcome(op: OpOverload, arguments: Any, keywords: Any, _default: torch.dtype) -> list[Layout | None] | str:
    """The layout of each result that is new and compact, or else the message of the error."""
    filler = int(is_shrinkable(op))  # One is a safe divisor, and zero a safe index.
    with _disable_current_modes(), no_python_dispatcher(), torch.no_grad():
        try:
            given = _made(arguments, filler)
            results = op(*given, **{name: _made(value, filler) for name, value in keywords})
        except (RuntimeError, IndexError, ValueError, OverflowError) as error:
            return str(error).partition("\n")[0]
        operands = [operand for operand in given if isinstance(operand, Tensor)]
        return [
            Layout(tuple(x.shape), memory_order(x))
            if isinstance(x, Tensor) and is_compact(x) and not any(is_alias_of(x, operand) for operand in operands)
            else None
            for x in (results if isinstance(results, list | tuple) else [results])
        ]


def _probe(op: OpOverload, arguments: Any, keywords: dict[str, Any]) -> list[Layout | None] | str:
    named = tuple((name, _described(value, is_shrinkable(op))) for name, value in keywords.items())
    return _outcome(op, _described(arguments, is_shrinkable(op)), named, torch.get_default_dtype())


def eager_layouts(op: OpOverload, *arguments: Any, **keywords: Any) -> list[Layout | None]:
    """Empty if the stand-ins do not suit the op. The sizes of a shrinkable op's results are not the true ones."""
    outcome = _probe(op, arguments, keywords)
    return [] if isinstance(outcome, str) else outcome


def eager_refusal(op: OpOverload, *arguments: Any, **keywords: Any) -> str | None:
    """For a shrinkable op, or one without operands. What it refuses are then dtypes and numbers."""
    outcome = _probe(op, arguments, keywords)
    return outcome if isinstance(outcome, str) else None
