"""The inputs of a backward graph. No guard makes them what the graph was traced for."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .eager import check_tangents, run_eagerly
from .errors import NeedsEagerError
from .layouts import compacted, is_symbolic, materialized, memory_order, why_opaque
from .symbols import Symbols
from .values import traced

_Restorer = Callable[[torch.Tensor, Sequence[Any]], torch.Tensor]
"""Takes a tensor and all the arguments of the call."""


def _is_always_compact(value: torch.Tensor) -> bool:
    """A slice can be compact at the sizes that were traced, and not at others."""
    expected = 1
    for dim in reversed(memory_order(value)):
        if not (statically_known_true(value.shape[dim] == 1) or statically_known_true(value.stride(dim) == expected)):
            return False
        expected *= value.shape[dim]
    return True


def _compacted(order: list[int], tensor: torch.Tensor, _arguments: Sequence[Any]) -> torch.Tensor:
    return compacted(tensor, order)


def _restrided(formulas: Sequence[Any], tensor: torch.Tensor, arguments: Sequence[Any]) -> torch.Tensor:
    strides = [formula if isinstance(formula, int) else formula(arguments) for formula in formulas]
    if all(
        size == 1 or has == wanted for size, has, wanted in zip(tensor.shape, tensor.stride(), strides, strict=True)
    ):
        return tensor
    copy = tensor.new_empty_strided(tensor.shape, strides)
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy


def _symbols_of(values: Sequence[Any]) -> Symbols:
    """A stride is a symbol's source only if nothing else is, since it may have changed."""
    symbols = Symbols()
    tensors = [(position, value) for position, value in enumerate(values) if not why_opaque(value)]
    numbers = [(value, f"arguments[{position}]") for position, value in enumerate(values)]
    for method in ("size", "stride"):
        for position, tensor in tensors:
            extents = enumerate(getattr(tensor, method)())
            numbers += [(extent, f"arguments[{position}].{method}({dim})") for dim, extent in extents]
    for number, source in numbers:
        if is_symbolic(number):
            symbols.add_source(number, source)
    return symbols


def _restorer(value: torch.Tensor, symbols: Symbols) -> _Restorer | None:
    if _is_always_compact(value):
        return functools.partial(_compacted, memory_order(value))
    formulas = [
        stride if isinstance(stride, int) else symbols.formula(stride) if symbols.is_computable(stride) else None
        for stride in value.stride()
    ]
    return None if None in formulas else functools.partial(_restrided, formulas)


class Restoring:
    """Gradients may be lazily negated or zero, and hooks for saved tensors may hand them back with other strides."""

    def __init__(self, backward: GraphModule) -> None:
        values = [traced(node) for node in backward.graph.find_nodes(op="placeholder")]
        symbols = _symbols_of(values)
        self._backward = backward
        self._plain: list[int] = []
        self._restorers: list[tuple[int, tuple[int, ...] | None, _Restorer]] = []
        for position, value in enumerate(values):
            if isinstance(value, torch.Tensor) and not (value.is_neg() or value.is_conj()):
                self._plain.append(position)
            if not why_opaque(value) and (restorer := _restorer(value, symbols)):
                strides = value.stride() if all(isinstance(stride, int) for stride in value.stride()) else None
                self._restorers.append((position, strides, restorer))

    def run(self, function: Callable[[list[Any]], Any], allow_fallback: bool, arguments: list[Any]) -> Any:
        try:
            check_tangents(arguments)
        except NeedsEagerError as reason:
            return run_eagerly(self._backward, arguments, str(reason), allow_fallback)
        for position in self._plain:
            arguments[position] = materialized(arguments[position])
        for position, strides, restore in self._restorers:
            if arguments[position].stride() != strides:
                arguments[position] = restore(arguments[position], arguments)
        return function(arguments)
