"""Which ATen ops are traced as simpler ones, so that the op table covers them."""

import functools
import importlib
import operator
import sys
from contextvars import ContextVar
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from ..layouts import depends_on_data, why_opaque
from ..op_table import patterns
from . import (  # noqa: F401
    bags,
    contractions,
    grids,
    indexing,
    lists,
    ordering,
    padding,
    pointwise,
    pooling,
    quantized,
    reductions,
    resampling,
    scatters,
    special,
    transformers,
)
from .refusals import check_as_eager
from .registry import IS_EXPORTING, OURS, Decomposition, KeptWholeError, leaves
from .strides import needs_eager_strides, with_eager_strides

aten = torch.ops.aten

# Core ATen keeps these whole, but PyTorch can decompose them into ops of the table.
_BEYOND_CORE = [
    aten._addmm_activation,
    aten._batch_norm_no_update,
    aten._batch_norm_with_update_functional,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten.batch_norm_backward,
    aten.elu,
    aten.hardtanh,
    aten.leaky_relu,
    aten.linalg_vector_norm,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.new_empty_strided,
    aten.rrelu_with_noise_backward,
    aten.tril_indices,
    aten.triu_indices,
]

# Ops that exist only once a program has imported a module, and our module for them.
_FOR_IMPORTED = {"torch.ao.quantization.fx._decomposed": ".quantizers", "torchvision.ops": ".regions"}

_is_nested = ContextVar("is_nested", default=False)


def _is_foreign(argument: Any) -> bool:
    if isinstance(argument, torch.Tensor):
        return bool(why_opaque(argument))
    return depends_on_data(argument) or isinstance(argument, complex)


def _decomposed(decomposition: Decomposition | None, *arguments: Any, **keywords: Any) -> Any:
    try:
        return decomposition(*arguments, **keywords) if decomposition else NotImplemented
    except (KeptWholeError, GuardOnDataDependentSymNode):
        return NotImplemented


def _trace(op: OpOverload, decomposition: Decomposition | None, /, *arguments: Any, **keywords: Any) -> Any:
    """Holds an op of the program to eager's refusals and strides. The ops that it is made of need neither.

    An op whose operands native code cannot hold stays whole: it is then one call-out, to eager's own kernel.
    """
    if any(map(_is_foreign, leaves((*arguments, *keywords.values())))):
        return NotImplemented
    if _is_nested.get() or op.is_view:
        return _decomposed(decomposition, *arguments, **keywords)
    outer = _is_nested.set(True)
    try:
        check_as_eager(op, arguments, keywords)
        if IS_EXPORTING.get() or not needs_eager_strides(op, arguments, keywords):
            return _decomposed(decomposition, *arguments, **keywords)
        return with_eager_strides(op, arguments, keywords)
    finally:
        _is_nested.reset(outer)


def decompositions() -> dict[Any, Decomposition]:
    return _table(tuple(ours for theirs, ours in _FOR_IMPORTED.items() if theirs in sys.modules))


@functools.cache
def _table(further_modules: tuple[str, ...]) -> dict[Any, Decomposition]:
    for module in further_modules:
        importlib.import_module(module, __name__)
    # The public table adds only the composite ops, which tracing decomposes anyway, and takes 0.2 s to list them.
    pytorchs = {**_core_aten_decompositions_post_autograd(), **get_decompositions(_BEYOND_CORE)}
    theirs: dict[Any, Any] = {op: decomposition for op, decomposition in pytorchs.items() if str(op) not in patterns()}
    table: dict[Any, Any] = dict.fromkeys(operator.attrgetter(name)(torch.ops) for name in patterns())
    return {op: functools.partial(_trace, op, rule) for op, rule in (table | theirs | OURS).items()}
