"""The PyTorch backend of fuse-mlir. `torch.compile(f, backend="fuse")` finds it without an import."""

# PyTorch loads first, so that our library shares its OpenMP runtime and its libstdc++.
import torch  # noqa: F401

from ._native import GraphError, OutOfRangeError
from .errors import FallbackError
from .strict import strict_fusion
from .tally import Counters, counters, reset_counters

__all__ = ["Counters", "FallbackError", "GraphError", "OutOfRangeError", "counters", "reset_counters", "strict_fusion"]
