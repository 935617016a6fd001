"""The ops of `quantized_decomposed`. They exist only once a program has imported them, so this module comes later."""

from typing import Any

import torch
from torch import Tensor
from torch.ao.quantization.fx import _decomposed

from .registry import KeptWholeError, decomposes, widened

ops = torch.ops.quantized_decomposed

# Eager's kernels for these are written in simpler ops.
for _name in (
    "quantize_per_tensor",
    "dequantize_per_tensor",
    "quantize_per_channel",
    "dequantize_per_channel",
    "choose_qparams_per_token",
    "choose_qparams_per_token_asymmetric",
    "quantize_per_token",
    "dequantize_per_token",
    "dequantize_per_channel_group",
):
    decomposes(getattr(ops, _name).default)(getattr(_decomposed, _name))


def _number(x: Tensor | int) -> Any:
    return x.reshape(()).float() if isinstance(x, Tensor) else x


@decomposes(ops.quantize_per_tensor.tensor, ops.quantize_per_tensor.tensor2)
def _quantize(x: Tensor, scale: Tensor, zero: Tensor, least: Tensor | int, most: Tensor | int, _: torch.dtype) -> Any:
    return torch.clamp(
        (widened(x) * _number(1 / scale.double())).round() + _number(zero), _number(least), _number(most)
    )


@decomposes(ops.dequantize_per_tensor.tensor, ops.dequantize_per_tensor.tensor2)
def _dequantize(x: Tensor, scale: Tensor, zero: Tensor, *_: Any, out_dtype: torch.dtype | None = None) -> Tensor:
    return (x.to(out_dtype or torch.float32) - zero.reshape(())) * scale.reshape(())


@decomposes(ops.quantize_per_channel_group.default)
def _quantize_groups(
    x: Tensor, scales: Tensor, zeros: Tensor, least: int, most: int, _: torch.dtype, group_size: int = 128
) -> Tensor:
    groups = x.reshape(-1, min(group_size, x.shape[-1]))
    torch.ops.aten._assert_async.msg(~groups.isnan().any(), "quantize_per_channel_group: the input has a NaN")
    return (groups * (1.0 / scales.reshape(-1, 1)) + zeros.reshape(-1, 1)).round().clamp(least, most).reshape(x.shape)


def _extremes(x: Tensor, least: int, most: int) -> tuple[Tensor, Tensor]:
    if x.dtype != torch.float32 or not least <= 0 <= most or least == most:
        raise KeptWholeError
    low, high = x.amin().view(1), x.amax().view(1)
    torch.ops.aten._assert_async.msg(low <= high, "choose_qparams: the input has a NaN")
    return low.clamp(max=0), high.clamp(min=0)


@decomposes(ops.choose_qparams.tensor)
def _choose(x: Tensor, least: int, most: int, eps: float, _: torch.dtype) -> tuple[Tensor, Tensor]:
    low, high = _extremes(x, least, most)
    scale = ((high - low) / (most - least)).clamp(min=eps)
    return scale, (least - (low / scale).round()).clamp(least, most)


@decomposes(ops.choose_qparams_symmetric.tensor)
def _choose_symmetric(x: Tensor, least: int, most: int, eps: float, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    low, high = _extremes(x, least, most)
    scale = (torch.maximum(-low, high) / ((most - least) / 2)).clamp(min=eps)
    return scale, torch.full_like(scale, 128 if dtype == torch.uint8 else 0)


@decomposes(ops.convert_element_type.no_fuse)
def _convert(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype)
