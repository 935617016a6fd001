"""A tensor fusion compiler for CPUs. `torch.compile(f, backend="fuse")` finds its backend without an import."""

import importlib
from typing import TYPE_CHECKING

from .errors import CheckError, DivisionError, FallbackError, GraphError, OutOfRangeError

if TYPE_CHECKING:
    from .explaining import Explanation, explain
    from .exporting import export
    from .freezing import drop_packed_weights
    from .programs import Array, Port, Program, compile, load
    from .strict import strict_fusion
    from .tally import Counters, counters, reset_counters

__all__ = [
    "Array",
    "CheckError",
    "Counters",
    "DivisionError",
    "Explanation",
    "FallbackError",
    "GraphError",
    "OutOfRangeError",
    "Port",
    "Program",
    "compile",
    "counters",
    "drop_packed_weights",
    "explain",
    "export",
    "load",
    "reset_counters",
    "strict_fusion",
]

# A name's module is imported when the name is first used, so that a program loads only what it needs.
_HOMES = {
    "Array": "programs",
    "Counters": "tally",
    "Explanation": "explaining",
    "Port": "programs",
    "Program": "programs",
    "compile": "programs",
    "counters": "tally",
    "drop_packed_weights": "freezing",
    "explain": "explaining",
    "export": "exporting",
    "load": "programs",
    "reset_counters": "tally",
    "strict_fusion": "strict",
}

# Type checkers would take this to mean that every name exists.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            home = importlib.import_module(f".{_HOMES[name]}", __name__)
        except ModuleNotFoundError as error:
            if error.name == "torch":
                error.add_note(f"fuse_mlir.{name} needs PyTorch: pip install 'fuse-mlir[torch]'")
            raise
        globals()[name] = getattr(home, name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
