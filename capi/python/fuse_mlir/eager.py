"""Calls that the traced graph does not describe, and that therefore run whole in PyTorch."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import GlobalStateSource
from torch._guards import TracingContext
from torch.autograd import forward_ad
from torch.fx import GraphModule

from .errors import FallbackError, NeedsEagerError
from .origins import origin_of
from .tally import count_call
from .writes import is_refused_write

_log = logging.getLogger("fuse_mlir")

Check = Callable[[Sequence[Any]], None]
"""Takes the inputs of a call, and may raise NeedsEagerError."""

_QUANTIZERS = (torch.quantize_per_tensor, torch.ops.aten.quantize_per_tensor)


def run_eagerly(module: Callable[..., Any], inputs: Sequence[Any], reason: str, allow_fallback: bool) -> Any:
    if not allow_fallback:
        raise FallbackError(f"the graph would run in PyTorch, but 'fallback' is False: {reason}")
    _log.info("the graph runs in PyTorch: %s", reason)
    count_call("graph")
    return module(*inputs)


def eager_when_needed(
    compiled: Callable[..., Any], checks: Sequence[Check], module: GraphModule, allow_fallback: bool
) -> Callable[..., Any]:
    """`compiled` may raise NeedsEagerError too, before it has changed anything."""

    def call(*inputs: Any) -> Any:
        try:
            for check in checks:
                check(inputs)
            return compiled(*inputs)
        except NeedsEagerError as error:
            reason = str(error)
        return run_eagerly(module, inputs, reason, allow_fallback)

    return call


def why_untraceable(module: GraphModule, inputs: Sequence[Any]) -> str | None:
    """What Dynamo's graph and its guards still show, and ATen's graph would not."""
    if any(isinstance(given, torch.Tensor) and given._is_zerotensor() for given in inputs):
        return "an input is lazily zero, and has no memory"
    for node in (node for part in module.modules() if isinstance(part, GraphModule) for node in part.graph.nodes):
        if getattr(node.target, "overloadpacket", node.target) in _QUANTIZERS:
            return f"{origin_of(node)} makes a quantized tensor"
        if is_refused_write(node):
            return f"{origin_of(node)} writes memory that overlaps itself or an operand, which eager refuses"
    return None


def _is_in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def check_tangents(inputs: Sequence[Any]) -> None:
    tensors = (given for given in inputs if isinstance(given, torch.Tensor) and given.layout == torch.strided)
    if _is_in_forward_mode() and any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise NeedsEagerError("an input has a tangent of forward-mode differentiation")


def tangent_checks() -> list[Check]:
    """Dynamo looks for tangents only when it traces. A guard spares the calls outside forward mode that search."""
    if TracingContext.try_get():
        install_guard(GlobalStateSource().make_guard(GuardBuilder.DUAL_LEVEL))
    return [check_tangents] if _is_in_forward_mode() else []
