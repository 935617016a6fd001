"""Products with quantized operands, as the formulas that the compiler fuses."""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.utils._python_dispatch import _disable_current_modes

from .registry import KeptWholeError, decomposes

aten = torch.ops.aten


@decomposes(aten._int_mm.default)
def _int_mm(left: Tensor, right: Tensor) -> Tensor:
    return left.int() @ right.int()


@decomposes(aten._weight_int8pack_mm.default, widens=True)
def _int8_weights(x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
    return x @ codes.float().t() * scales


def _unpacked_blocks(packed: Tensor, block: int, has_halves: bool) -> Iterator[Tensor]:
    """The codes by row and step. In a block, each step has a byte for two rows: neighbours, or half a block apart."""
    rows, steps = packed.shape[0], 2 * packed.shape[1]
    whole = rows - rows % block
    for start, end, height in ((0, whole, block), (whole, rows, rows - whole)):
        if start == end:
            continue
        pairs = packed[start:end].reshape(-1, steps, height // 2).transpose(1, 2)
        shifts = torch.arange(0, 8, 4, dtype=torch.uint8)
        if has_halves and height == block:
            codes = pairs[:, None] >> shifts.view(2, 1, 1)
        else:
            codes = pairs[:, :, None] >> shifts.view(2, 1)
        yield (codes & 15).reshape(end - start, steps)


@functools.cache
def _int4_layout() -> tuple[int, bool] | None:
    """PyTorch packs for the vectors of the CPU that it runs on, so it is asked how."""
    with disable_proxy_modes_tracing(), _disable_current_modes():
        codes = torch.randint(16, (64 + 48, 8), dtype=torch.int32, generator=torch.Generator().manual_seed(0))
        packed = aten._convert_weight_to_int4pack_for_cpu(codes, 1)
        layouts = [(block, has_halves) for block in (16, 32, 64) for has_halves in (True, False)]
        return next((way for way in layouts if torch.cat([*_unpacked_blocks(packed, *way)]).int().equal(codes)), None)


@decomposes(aten._weight_int4pack_mm_for_cpu.default, widens=True)
def _int4_weights(x: Tensor, packed: Tensor, group: int, scales_and_zeros: Tensor) -> Tensor:
    layout, rows = _int4_layout(), int(packed.shape[0])
    if not layout or not packed.is_contiguous() or rows % 16 or group not in (32, 64, 128, 256) or not packed.numel():
        raise KeptWholeError
    codes = torch.cat([*_unpacked_blocks(packed, *layout)]).view(rows, -1, group)
    scales, zeros = scales_and_zeros.transpose(0, 1).split(1, -1)
    weights: Tensor = (codes.float() - 8) * scales + zeros
    return x @ weights.flatten(1).t()
