"""The `_foreach_` ops, which optimizers use, as the ops that they apply to each tensor of a list."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .registry import rewrites

aten = torch.ops.aten

_SAME_NAME = (
    "abs acos add asin atan ceil clamp_max clamp_min clone cos cosh div erf erfc exp expm1 floor frac lerp lgamma log "
    "log10 log1p log2 max mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc"
)


def _with_value(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, y, z, value=1: function(x, y, z, value=value)


_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    "addcdiv": _with_value(torch.addcdiv),
    "addcmul": _with_value(torch.addcmul),
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, order=2, dtype=None: torch.linalg.vector_norm(x, order, dtype=dtype),
    "zero": torch.zeros_like,
}


def _apply_to_each(function: Callable[..., Tensor], *arguments: Any, **keywords: Any) -> list[Tensor]:
    count = next(len(argument) for argument in arguments if isinstance(argument, list | tuple))
    columns = [argument if isinstance(argument, list | tuple) else [argument] * count for argument in arguments]
    return [function(*row, **keywords) for row in zip(*columns, strict=True)]


for _name, _function in _FUNCTIONS.items():
    _packet = getattr(aten, f"_foreach_{_name}")
    for _overload in _packet.overloads():
        # These two take their numbers packed in a tensor.
        if not _overload.endswith("out") and not (_name in ("addcdiv", "addcmul") and _overload == "Tensor"):
            rewrites(getattr(_packet, _overload))(functools.partial(_apply_to_each, _function))
