"""Counts what was compiled, and what was left to PyTorch."""

import copy
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .origins import op_name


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
    # Equality leaves these out: the first two depend on PyTorch's decompositions, and the others on earlier processes.
    nodes: Counter[str] = field(default_factory=Counter, compare=False)
    """Nodes of those graphs that were compiled, by op."""
    reuses: Counter[str] = field(default_factory=Counter, compare=False)
    """Those of `nodes` that equal an earlier node of their graph, and so are computed once, by op."""
    cache_hits: int = field(default=0, compare=False)
    """Those of `compiles` whose machine code came from the cache."""
    trace_hits: int = field(default=0, compare=False)
    """Those of `compiles` that AOTAutograd did not trace, because the cache or a saved function had them."""


class Census:
    """The counts of one graph."""

    def __init__(self) -> None:
        self.counts = Counters()
        self._first_by_key: dict[tuple[Any, ...], Node] = {}
        self._first: dict[Node, Node] = {}

    def add_node(self, node: Node, block: tuple[Node, ...]) -> None:
        name = op_name(node)
        self.counts.nodes[name] += 1
        if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
            # As text, 0.0 is not -0.0, and 1 is not 1.0.
            arguments = repr(map_arg((node.args, node.kwargs), lambda given: self._first.get(given, given)))
            self._first[node] = self._first_by_key.setdefault((name, arguments, block), node)
            if self._first[node] is not node:
                self.counts.reuses[name] += 1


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


def count_compile(counts: Counters, kernels: int, is_cache_hit: bool, is_trace_hit: bool) -> None:
    with _lock:
        _totals.compiles += 1
        _totals.cache_hits += is_cache_hit
        _totals.trace_hits += is_trace_hit
        _totals.kernels += kernels
        _totals.nodes.update(counts.nodes)
        _totals.reuses.update(counts.reuses)
        _totals.fallbacks.update(counts.fallbacks)


def count_call(op: str) -> None:
    with _lock:
        _totals.calls[op] += 1
