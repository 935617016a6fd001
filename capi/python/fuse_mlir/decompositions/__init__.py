"""Which ATen ops are traced as simpler ones, so that the op table covers them."""

import functools
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions

from ..op_table import patterns
from . import (  # noqa: F401
    bags,
    contractions,
    indexing,
    lists,
    ordering,
    padding,
    pointwise,
    pooling,
    reductions,
    scatters,
    special,
)
from .registry import OURS, Decomposition, for_native_tensors

aten = torch.ops.aten

# Core ATen keeps these whole, in some releases at least, but PyTorch can decompose them into ops of the table.
_BEYOND_CORE = [
    aten._addmm_activation,
    aten._batch_norm_no_update,
    aten._batch_norm_with_update_functional,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten.batch_norm_backward,
    aten.elu,
    aten.grid_sampler_2d,
    aten.hardtanh,
    aten.leaky_relu,
    aten.linalg_vector_norm,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.new_empty_strided,
    aten.rrelu_with_noise_backward,
    aten.tril_indices,
    aten.triu_indices,
    aten.upsample_bicubic2d,
    aten.upsample_bilinear2d,
    aten.upsample_nearest2d,
    aten.upsample_trilinear3d,
]


@functools.cache
def decompositions() -> dict[Any, Decomposition]:
    # The public table adds only the composite ops, which tracing decomposes anyway, and takes 0.2 s to list them.
    pytorchs = {**_core_aten_decompositions_post_autograd(), **get_decompositions(_BEYOND_CORE)}
    theirs = {op: decomposition for op, decomposition in pytorchs.items() if str(op) not in patterns()}
    return {op: for_native_tensors(decomposition) for op, decomposition in (theirs | OURS).items()}
