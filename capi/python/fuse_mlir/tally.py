"""Counts what was compiled, and what was left to PyTorch."""

import copy
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Counters:
    """Totals over all threads. Ops are named as in `aten.sort.default`."""

    compiles: int = 0
    """Graphs compiled. A backward graph counts apart from its forward graph."""
    kernels: int = 0
    """Kernels in those graphs."""
    fallbacks: Counter[str] = field(default_factory=Counter)
    """Nodes of those graphs that were left to PyTorch, by op."""
    calls: Counter[str] = field(default_factory=Counter)
    """Times that such nodes have run, by op."""


_lock = threading.Lock()
_totals = Counters()


def counters() -> Counters:
    """A snapshot of the totals since the last reset."""
    with _lock:
        return copy.deepcopy(_totals)


def reset_counters() -> None:
    """Sets every total to zero."""
    global _totals
    with _lock:
        _totals = Counters()


def count_compile(kernels: int, fallbacks: Iterable[str]) -> None:
    with _lock:
        _totals.compiles += 1
        _totals.kernels += kernels
        _totals.fallbacks.update(fallbacks)


def count_call(op: str) -> None:
    with _lock:
        _totals.calls[op] += 1
