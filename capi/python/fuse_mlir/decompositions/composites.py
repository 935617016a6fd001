"""Ops that PyTorch takes apart before a backend's decompositions are asked, and in another way than eager does."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch._decomp.decompositions import upsample_compute_output_size
from torch._ops import OperatorBase, OpOverload

from .flexible import flex_attention
from .recurrent import gru, lstm
from .registry import IS_EXPORTING, Decomposition, widened
from .resampling import INTERPOLATIONS

aten = torch.ops.aten

_FLEX_ATTENTION = torch.ops.higher_order.flex_attention
_KEYS = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)


def _interpolate(op: OpOverload, x: Tensor, sizes: list[int] | None, *settings: Any) -> Any:
    *alignment, scales = settings
    arguments = upsample_compute_output_size(x.shape, sizes, scales), *alignment, *(scales or ())
    # An export needs no gradient, and the op's meta kernel would add guards.
    return INTERPOLATIONS[op](widened(x), *arguments).to(x.dtype) if IS_EXPORTING.get() else op(x, *arguments)


def _max_pool1d(x: Tensor, *settings: Any, **named: Any) -> Any:
    """Where no gradient is needed, eager has a kernel of its own, whose result is contiguous."""
    maxima = aten.max_pool1d_with_indices(x, *settings, **named)[0]
    return maxima if x.requires_grad and torch.is_grad_enabled() else maxima.contiguous()


COMPOSITES: dict[OpOverload, Decomposition] = {
    **{op.overloadpacket.vec: functools.partial(_interpolate, op) for op in INTERPOLATIONS},
    aten.max_pool1d.default: _max_pool1d,
    aten.lstm.input: lstm,
    aten.gru.input: gru,
}


def _replaced(op: OperatorBase, kernels: dict[Any, Any]) -> dict[Any, Any]:
    if op is _FLEX_ATTENTION:
        return kernels | {DispatchKey.Autograd: functools.partial(flex_attention, kernels[DispatchKey.Autograd])}
    keys = [key for key in _KEYS if key in kernels] or [DispatchKey.CompositeImplicitAutograd]
    if op in COMPOSITES:
        return kernels | dict.fromkeys(keys, COMPOSITES[op])
    # The op then stays whole, with eager's own gradient. PyTorch remembers which ops are composite, so that must hold.
    return {
        key: (lambda *_arguments, **_keywords: NotImplemented) if key in keys else kernel
        for key, kernel in kernels.items()
        if key != DispatchKey.Autograd
    }


@contextlib.contextmanager
def eager_composites() -> Iterator[None]:
    """These are kernels of the Python dispatcher, which only tracing uses. Other backends get PyTorch's own back."""
    before = {op: dict(op.py_kernels) for op in (*COMPOSITES, *INTERPOLATIONS, _FLEX_ATTENTION)}

    def install(op: OperatorBase, kernels: dict[DispatchKey, Any]) -> None:
        op.py_kernels.clear()
        op.py_kernels.update(kernels)
        op._dispatch_cache.clear()

    try:
        for op, kernels in before.items():
            install(op, _replaced(op, kernels))
        yield
    finally:
        for op, kernels in before.items():
            install(op, kernels)
