"""The PyTorch backend of fuse-mlir. `torch.compile(f, backend="fuse")` finds it without an import."""

# PyTorch loads first, so that our library shares its OpenMP runtime and its libstdc++.
import torch  # noqa: F401

try:
    from ._native import CheckError, DivisionError, GraphError, OutOfRangeError
except ImportError as error:
    raise ImportError(
        f"{error}\nfuse-mlir needs the libraries of MLIR 22, LLVM 22, Sleef and Jansson. On Debian:\n"
        "  apt-get install libmlir-22 libllvm22 libsleef3 libjansson4"
    ) from error

from .errors import FallbackError
from .explaining import Explanation, explain
from .exporting import export
from .freezing import drop_packed_weights
from .strict import strict_fusion
from .tally import Counters, counters, reset_counters

__all__ = [
    "CheckError",
    "Counters",
    "DivisionError",
    "Explanation",
    "FallbackError",
    "GraphError",
    "OutOfRangeError",
    "counters",
    "drop_packed_weights",
    "explain",
    "export",
    "reset_counters",
    "strict_fusion",
]
