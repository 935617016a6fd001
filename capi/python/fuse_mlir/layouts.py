"""Dtypes and memory layouts of traced tensors. Symbolic sizes are read by their hints, which adds no guards."""

import math
from typing import Any, cast

import torch
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, is_nested_int

from . import _native

DTYPES = {
    torch.bool: _native.bool,
    torch.uint8: _native.u8,
    torch.int8: _native.i8,
    torch.int16: _native.i16,
    torch.int32: _native.i32,
    torch.int64: _native.i64,
    torch.float16: _native.f16,
    torch.bfloat16: _native.bf16,
    torch.float32: _native.f32,
    torch.float64: _native.f64,
}

# For an input's size that was marked as unbacked.
_UNBACKED_HINT = 64

is_alias_of = torch._C._is_alias_of  # type: ignore[attr-defined]


def hint(size: int | torch.SymInt) -> int:
    if not isinstance(size, torch.SymInt):
        return size
    if size.node.hint is None and not depends_on_data(size):
        # A hint below 2 says that the size is that, and no guard would keep it so.
        return max(int(cast(Any, size.node.shape_env).optimization_hint(size.node.expr, fallback=_UNBACKED_HINT)), 2)
    return cast(int, size.node.hint)


def is_symbolic(number: Any) -> bool:
    """The ragged size of a jagged tensor is a SymInt too, but stands for no number."""
    if isinstance(number, torch.SymInt):
        return not is_nested_int(number)
    return isinstance(number, torch.SymFloat | torch.SymBool)


def depends_on_data(size: Any) -> bool:
    """A size that tracing later proved equal to another loses its data-dependent symbols, but gains no hint."""
    if not isinstance(size, torch.SymInt):
        return False
    unbacked = free_unbacked_symbols(size)
    return not unbacked <= cast(Any, size.node.shape_env).unbacked_inputs if unbacked else size.node.hint is None


def why_opaque(value: Any) -> str | None:
    """Why native code cannot hold this as a tensor, if it cannot."""
    if not isinstance(value, torch.Tensor):
        return "is not a tensor"
    if value.device.type != "cpu":
        return f"is on the device '{value.device}'"
    if value.dtype not in DTYPES:
        return f"has the dtype {value.dtype}"
    if value.layout != torch.strided or value.is_nested:
        return "is sparse or nested"
    if value.dim() > _native.MAX_RANK:
        return f"has more than {_native.MAX_RANK} dimensions"
    if value.is_conj() or value.is_neg() or value._is_zerotensor():
        return "is lazily negated, conjugated or zeroed"
    if any(map(depends_on_data, (*value.shape, *value.stride()))):
        return "has a size that depends on data"
    return None


def element_count(tensor: torch.Tensor) -> int:
    return math.prod(map(hint, tensor.shape))


def memory_order(tensor: torch.Tensor) -> list[int]:
    """The dimensions, outermost first. Those whose strides say nothing keep their places."""
    strides = [hint(stride) for stride in tensor.stride()]
    order = list(range(tensor.dim()))
    telling = [dim for dim in order if hint(tensor.shape[dim]) > 1 and strides[dim] > 0]
    for place, dim in zip(telling, sorted(telling, key=lambda dim: -strides[dim]), strict=True):
        order[place] = dim
    return order


def is_compact(tensor: torch.Tensor) -> bool:
    """Whether the elements fill a block of memory, each once."""
    expected = 1
    for dim in reversed(memory_order(tensor)):
        size = hint(tensor.shape[dim])
        if size > 1 and hint(tensor.stride(dim)) != expected:
            return element_count(tensor) == 0
        expected *= size
    return True


def fills_its_storage(tensor: torch.Tensor) -> bool:
    offset = tensor.storage_offset()
    return isinstance(offset, int) and offset == 0 and is_compact(tensor)


def materialized(tensor: torch.Tensor) -> torch.Tensor:
    """A real tensor whose memory holds its elements. DLPack shows the memory, and none of these flags."""
    return tensor.clone() if tensor.is_neg() or tensor.is_conj() or tensor._is_zerotensor() else tensor


def compacted(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    """A real tensor, copied only if it is not compact in that order."""
    permuted = tensor.permute(order)
    if permuted.is_contiguous():
        return tensor
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)
