"""Inputs that overlap one that the graph writes, although they did not when it was traced.

PyTorch has no guard for that. The traced graph reads the other input as it was, where eager sees the write.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch._C._dynamo.guards import compute_overlapping_tensors
from torch.fx import GraphModule

from .errors import FallbackError
from .tally import count_call

_log = logging.getLogger("fuse_mlir")

_REASON = "an input that it changes shares memory with another, which was not so when it was traced"


class _OverlapError(RuntimeError):
    pass


def check_overlaps(written: set[int], inputs: list[Any]) -> None:
    """Native code asks when address ranges meet. This is the test by which tracing tells interleaved views apart."""
    sharers = defaultdict(list)
    for position, tensor in enumerate(inputs):
        if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided:
            sharers[tensor.untyped_storage()].append(position)
    for position in written:
        for other in sharers[inputs[position].untyped_storage()]:
            if other != position and compute_overlapping_tensors([inputs[position], inputs[other]], False):
                raise _OverlapError(f"the graph cannot run: {_REASON}")


def eager_on_overlap(compiled: Callable[..., Any], module: GraphModule, allow_fallback: bool) -> Callable[..., Any]:
    def call(*inputs: torch.Tensor) -> Any:
        try:
            return compiled(*inputs)
        except _OverlapError:
            if not allow_fallback:
                raise FallbackError(f"the graph would run in PyTorch, but 'fallback' is False: {_REASON}") from None
        _log.info("the graph runs in PyTorch: %s", _REASON)
        count_call("graph")
        return module(*inputs)

    return call
