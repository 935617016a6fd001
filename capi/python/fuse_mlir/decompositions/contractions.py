"""Variants of the matrix product, and the gradients of convolution and attention, as contractions."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .registry import KeptWholeError, decomposes, positions_along, widened

aten = torch.ops.aten


def _scaled_sum(bias: Tensor, left: Tensor, right: Tensor, beta: float, alpha: float, is_blas: bool = True) -> Tensor:
    """With a `beta` of 0, NaN in the bias is ignored. BLAS, which has f32 and f64, does the same for `alpha`."""
    product = widened(left) @ widened(right)
    if not product.is_floating_point():
        alpha, beta = int(alpha), int(beta)
    if alpha == 0 and is_blas and left.dtype in (torch.float32, torch.float64):
        product = torch.zeros_like(product)
    elif alpha != 1:
        product = product * alpha
    return product if beta == 0 else torch.add(product, widened(bias), alpha=beta)


@decomposes(aten.addmm.default)
def _addmm(bias: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    if beta == alpha == 1:
        raise KeptWholeError
    return _scaled_sum(bias, left, right, beta, alpha)


@decomposes(aten.addmv.default)
def _addmv(bias: Tensor, matrix: Tensor, vector: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return _scaled_sum(bias, matrix, vector, beta, alpha)


@decomposes(aten.addbmm.default)
def _addbmm(bias: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return _scaled_sum(bias, left.transpose(0, 1).flatten(1), right.flatten(0, 1), beta, alpha)


@decomposes(aten.baddbmm.default)
def _baddbmm(bias: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Eager multiplies small matrices in a loop of its own."""
    is_blas = alpha == 0 and left.shape[1] * left.shape[2] * right.shape[2] >= 400
    return _scaled_sum(bias, left, right, beta, alpha, is_blas)


def _weight_gradient(
    x: Tensor,
    gradient: Tensor,
    taps: Sequence[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    """A convolution that sums over the batch, with the output's gradient as its window."""
    margins = []
    for axis in reversed(range(len(taps))):
        reach = (gradient.shape[2 + axis] - 1) * stride[axis] + (taps[axis] - 1) * dilation[axis] + 1
        margins += [padding[axis], reach - padding[axis] - x.shape[2 + axis]]
    x = aten.constant_pad_nd(x, margins).unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
    zeros = [0] * len(taps)
    swapped = aten.convolution(x, gradient.transpose(0, 1), None, dilation, zeros, stride, False, zeros, groups)
    return swapped.transpose(0, 1)  # type: ignore[no-any-return]


@decomposes(aten.convolution_backward.default)
def _convolution_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    _output_padding: list[int],
    groups: int,
    wanted: list[bool],
) -> list[Tensor | None]:
    if 0 in (x.numel(), weight.numel(), gradient.numel()):
        raise KeptWholeError
    taps = weight.shape[2:]
    axes = range(len(taps))
    stride, padding, dilation = (setting * (len(taps) // len(setting)) for setting in (stride, padding, dilation))
    results: list[Tensor | None] = [None, None, None]
    if wanted[0] and transposed:
        whole = aten.convolution(gradient, weight, None, stride, padding, dilation, False, [0], groups)
        results[0] = whole[(..., *map(slice, x.shape[2:]))]
    elif wanted[0]:
        unread = [int((x.shape[2 + i] + 2 * padding[i] - (taps[i] - 1) * dilation[i] - 1) % stride[i]) for i in axes]
        results[0] = aten.convolution(gradient, weight, None, stride, padding, dilation, True, unread, groups)
    if wanted[1]:
        wide, narrow = (gradient, x) if transposed else (x, gradient)
        results[1] = _weight_gradient(wide, narrow, taps, stride, padding, dilation, groups)
    if wanted[2]:
        results[2] = gradient.sum([0, *(2 + axis for axis in axes)])
    return results


@decomposes(aten._scaled_dot_product_flash_attention_for_cpu_backward.default, widens=True)
def _attention_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    logsumexp: Tensor,
    _dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The weights are computed again from each row's log-sum-exp."""
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    heads = (key.shape[1], query.shape[1] // key.shape[1])

    def grouped(x: Tensor) -> Tensor:
        """The rows of all the query heads that share a key head, one after another."""
        return x if heads[1] == 1 else x.unflatten(1, heads).flatten(2, 3)

    def by_head(x: Tensor) -> Tensor:
        return x if heads[1] == 1 else x.unflatten(2, (heads[1], -1)).flatten(1, 2)

    scores = by_head(grouped(query) @ key.mT) * scale
    if attn_mask is not None:
        scores = scores + attn_mask
    weights = (scores - logsumexp.unsqueeze(-1)).exp()
    if is_causal:
        weights = torch.where(positions_along(weights, -1) <= positions_along(weights, -2), weights, 0)
    weights, centre = grouped(weights), grouped((gradient * output).sum(-1, keepdim=True))
    gradient = grouped(gradient)
    slopes = weights * (gradient @ value.mT - centre) * scale
    return by_head(slopes @ key), slopes.mT @ grouped(query), weights.mT @ gradient


@decomposes(aten.linalg_cross.default)
def _cross(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """Eager rounds each product of 16-bit floats, and PyTorch's decomposition does not."""
    return x.roll(-1, dim) * y.roll(1, dim) - x.roll(1, dim) * y.roll(-1, dim)


@decomposes(aten._convolution.default)
def _convolution(*arguments: Any) -> Any:
    """Its last four arguments are for cuDNN."""
    return aten.convolution(*arguments[:-4])


@decomposes(aten._weight_norm_interface_backward.default, widens=True)
def _weight_norm_backward(
    gradient: Tensor, direction: Tensor, length: Tensor, norms: Tensor, dim: int
) -> tuple[Tensor, Tensor]:
    others = [other for other in range(direction.dim()) if other != dim % direction.dim()]
    products = gradient * direction
    along = (products.sum(others, keepdim=True) if others else products) / norms
    return length / norms * (gradient - direction * along / norms), along
