"""Pooling in three dimensions, adaptive and fractional pooling, and the gradients of all pooling.

A box is the product of its sides, so each is made of poolings in two dimensions, or along one.
"""

import functools
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .registry import KeptWholeError, decomposes, positions_along

aten = torch.ops.aten


def _each_axis(setting: Sequence[int], axes: int) -> list[int]:
    return list(setting) * (axes // len(setting))


def _planes(x: Tensor) -> Tensor:
    """[..., depth, height, width] as a batch of planes."""
    return x.flatten(0, -3).unsqueeze(1)


def _columns(planes: Tensor, x: Tensor) -> Tensor:
    """The pooled planes of `x` as matrices with a row for each depth."""
    return planes.reshape(math.prod(x.shape[:-3]), 1, x.shape[-3], planes.shape[-2] * planes.shape[-1])


def _volumes(columns: Tensor, planes: Tensor, x: Tensor) -> Tensor:
    return columns.reshape(*x.shape[:-3], columns.shape[-2], *planes.shape[-2:])


@decomposes(aten.avg_pool3d.default, widens=True)
def _avg_pool3d(
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> Tensor:
    if not x.is_floating_point():
        raise KeptWholeError
    window, stride, padding = (_each_axis(setting, 3) for setting in (window, stride or window, padding))
    planes = F.avg_pool2d(_planes(x), window[1:], stride[1:], padding[1:], ceil_mode, count_padding, divisor)
    along_depth = (window[0], 1), (stride[0], 1), (padding[0], 0)
    return _volumes(F.avg_pool2d(_columns(planes, x), *along_depth, ceil_mode, count_padding, divisor and 1), planes, x)


@decomposes(aten._adaptive_avg_pool3d.default, widens=True)
def _adaptive_avg_pool3d(x: Tensor, sizes: list[int]) -> Tensor:
    planes = aten._adaptive_avg_pool2d(_planes(x), sizes[1:])
    columns = _columns(planes, x)
    return _volumes(aten._adaptive_avg_pool2d(columns, [sizes[0], columns.shape[-1]]), planes, x)


@decomposes(aten.max_pool3d_with_indices.default)
def _max_pool3d(
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    settings = [_each_axis(setting, 3) for setting in (window, stride or window, padding, dilation)]
    planes, in_plane = aten.max_pool2d_with_indices(_planes(x), *(setting[1:] for setting in settings), ceil_mode)
    columns = _columns(planes, x)
    along_depth = [[setting[0], neutral] for setting, neutral in zip(settings, (1, 1, 0, 1), strict=True)]
    maxima, in_column = aten.max_pool2d_with_indices(columns, *along_depth, ceil_mode)
    depth = in_column // columns.shape[-1]
    positions = depth * (x.shape[-2] * x.shape[-1]) + _columns(in_plane, x).gather(2, depth)
    return _volumes(maxima, planes, x), _volumes(positions, planes, x)


def _max_of_symbolic_windows(x: Tensor, windows: list[Tensor]) -> tuple[Tensor, Tensor]:
    """A pooling's window is constant. It gives the position of the last NaN, or else of the first maximum."""
    axes = len(windows)
    positions = torch.zeros((), dtype=torch.int64)
    for axis, taps in enumerate(windows):
        sizes = [size if other == axis else 1 for size in taps.shape[-2:] for other in range(axes)]
        positions = positions * x.shape[axis - axes] + taps.reshape(*taps.shape[:-2], *sizes)
    positions, within = positions.expand(*x.shape[:-axes], *positions.shape[-2 * axes :]), list(range(-axes, 0))
    elements = x.flatten(-axes).gather(-1, positions.flatten(-2 * axes)).view(positions.shape)
    maxima = elements.amax(within, keepdim=True)
    keys = torch.where(elements.isnan(), ~positions, torch.where(elements == maxima, positions, 2**62)).amin(within)
    return maxima.squeeze(within), keys.maximum(~keys)


def _max_of_windows(x: Tensor, windows: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Each of `windows` holds the positions along one of the last axes, as [..., window, tap]."""
    if not all(isinstance(taps.shape[-1], int) for taps in windows):
        return _max_of_symbolic_windows(x, windows)
    axes = len(windows)
    positions = torch.zeros((), dtype=torch.int64)
    for axis, taps in enumerate(windows):
        sizes = [taps.shape[-2] * taps.shape[-1] if other == axis else 1 for other in range(axes)]
        positions = positions * x.shape[axis - axes] + taps.reshape(*taps.shape[:-2], *sizes)
    positions = positions.expand(*x.shape[:-axes], *positions.shape[-axes:])
    side_by_side = x.flatten(-axes).gather(-1, positions.flatten(-axes)).view(positions.shape)
    pool = aten.max_pool2d_with_indices if axes == 2 else aten.max_pool3d_with_indices
    maxima, found = pool(side_by_side, [int(taps.shape[-1]) for taps in windows])
    return maxima, positions.flatten(-axes).gather(-1, found.flatten(-axes)).view(found.shape)


def _adaptive_spans(size: int, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Where each window starts and ends, as columns, and as many positions from its start as the longest has."""
    window = torch.arange(count).unsqueeze(1)
    start, end = window * size // count, ((window + 1) * size + count - 1) // count
    return start, end, start + torch.arange(size // count + (0 if statically_known_true(size % count == 0) else 2))


@decomposes(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def _adaptive_max_pool(x: Tensor, counts: list[int]) -> tuple[Tensor, Tensor]:
    if 0 in counts:
        raise KeptWholeError
    sizes = x.shape[-len(counts) :]
    is_fixed = all(isinstance(size, int) for size in (*sizes, *counts))
    if is_fixed and all(size % count == 0 for size, count in zip(sizes, counts, strict=True)):
        pool = aten.max_pool2d_with_indices if len(counts) == 2 else aten.max_pool3d_with_indices
        return pool(x, [int(size // count) for size, count in zip(sizes, counts, strict=True)])  # type: ignore[no-any-return]
    # A shorter window repeats its last position, which changes no maximum.
    return _max_of_windows(x, [taps.minimum(end - 1) for _, end, taps in map(_adaptive_spans, sizes, counts)])


@decomposes(aten.fractional_max_pool2d.default, aten.fractional_max_pool3d.default)
def _fractional_max_pool(x: Tensor, window: list[int], counts: list[int], samples: Tensor) -> tuple[Tensor, Tensor]:
    if x.itemsize == 2:  # Eager's windows then depend on how it rounds.
        raise KeptWholeError
    axes = len(window)
    samples = samples if x.dim() == axes + 2 else samples[0]
    windows = []
    for axis, (taps, count) in enumerate(zip(window, counts, strict=True)):
        # In two dimensions, the width has the first sample.
        sample = samples[..., 1 - axis if axes == 2 else axis, None]
        room, steps = x.shape[axis - axes] - taps, torch.arange(count)
        pace = torch.full((), room, dtype=x.dtype) / max(count - 1, 1)
        starts = torch.where(steps == count - 1, room, ((steps + sample) * pace).long() - (sample * pace).long())
        windows.append(starts.unsqueeze(-1) + torch.arange(taps))
    return _max_of_windows(x, windows)


def _to_maxima(gradient: Tensor, x: Tensor, positions: Tensor, axes: int) -> Tensor:
    zeros = gradient.new_zeros(*x.shape[:-axes], math.prod(x.shape[-axes:]))
    return zeros.scatter_add(-1, positions.flatten(-axes), gradient.flatten(-axes)).view(x.shape)


for _axes, _ops in {
    2: (aten.max_pool2d_with_indices_backward, aten.adaptive_max_pool2d_backward, aten.fractional_max_pool2d_backward),
    3: (aten.max_pool3d_with_indices_backward, aten.adaptive_max_pool3d_backward, aten.fractional_max_pool3d_backward),
}.items():
    decomposes(*(op.default for op in _ops), widens=True)(
        lambda gradient, x, *others, axes=_axes: _to_maxima(gradient, x, others[-1], axes)
    )


def _spread(gradient: Tensor, dim: int, size: int, window: int, stride: int, padding: int) -> Tensor:
    """Adds each element to all the positions of its window, along a dimension that counts from the end."""
    sizes = list(gradient.shape)
    sizes[dim] = (sizes[dim] - 1) * stride + window
    padded = aten.unfold_backward(
        gradient[..., None].expand(*gradient.shape, window), sizes, len(sizes) + dim, window, stride
    )
    margins = [0, 0] * (-1 - dim) + [-padding, size + padding - sizes[dim]]
    return aten.constant_pad_nd(padded, margins)  # type: ignore[no-any-return]


def _avg_pool_backward(
    axes: int,
    gradient: Tensor,
    x: Tensor,
    window: list[int],
    stride: list[int],
    padding: list[int],
    _ceil_mode: bool,
    count_padding: bool,
    divisor: int | None,
) -> Tensor:
    if not x.is_floating_point():
        raise KeptWholeError
    settings = list(
        zip(range(-axes, 0), *(_each_axis(s, axes) for s in (window, stride or window, padding)), strict=True)
    )
    count: Tensor | int = 1
    for dim, taps, step, margin in settings:
        start, counted = positions_along(gradient, dim) * step - margin, margin if count_padding else 0
        count = count * ((start + taps).clamp(max=x.shape[dim] + counted) - start.clamp(min=-counted))
    gradient = gradient / (divisor or count)
    for dim, *setting in settings:
        gradient = _spread(gradient, dim, x.shape[dim], *setting)
    return gradient


def _adaptive_avg_pool_backward(axes: int, gradient: Tensor, x: Tensor) -> Tensor:
    if gradient.numel() == 0:
        return torch.zeros_like(x)
    for dim in range(-axes, 0):
        size, count = x.shape[dim], gradient.shape[dim]
        # The windows that hold a position are that position's window when the sizes change places.
        _, last, windows = _adaptive_spans(count, size)
        start, end, _ = _adaptive_spans(size, count)
        shares = gradient.movedim(dim, -1) / (end - start).view(-1)
        gradient = torch.where(windows < last, shares[..., windows.minimum(last - 1)], 0).sum(-1).movedim(-1, dim)
    return gradient


for _axes, _plain, _adaptive in [
    (2, aten.avg_pool2d_backward, aten._adaptive_avg_pool2d_backward),
    (3, aten.avg_pool3d_backward, aten._adaptive_avg_pool3d_backward),
]:
    decomposes(_plain.default, widens=True)(functools.partial(_avg_pool_backward, _axes))
    decomposes(_adaptive.default, widens=True)(functools.partial(_adaptive_avg_pool_backward, _axes))


@decomposes(aten.col2im.default, widens=True)
def _fold(
    x: Tensor, sizes: list[int], window: list[int], dilation: list[int], padding: list[int], stride: list[int]
) -> Tensor:
    """Each pixel sums the windows that hold it, which needs no scatter."""
    if dilation != [1, 1]:
        return torch._decomp.decompositions.col2im(x, sizes, window, dilation, padding, stride)  # type: ignore[no-any-return]
    padded = [size + 2 * margin for size, margin in zip(sizes, padding, strict=True)]
    counts = [(size - taps) // step + 1 for size, taps, step in zip(padded, window, stride, strict=True)]
    x = x.unflatten(-1, counts).unflatten(-3, (-1, *window)).movedim((-4, -3), (-2, -1))
    x = aten.unfold_backward(x, [*x.shape[:-3], padded[1], window[0]], x.dim() - 3, window[1], stride[1])
    sums: Tensor = aten.unfold_backward(x, [*x.shape[:-3], *padded], x.dim() - 3, window[0], stride[0])
    return sums.narrow(-2, padding[0], sizes[0]).narrow(-1, padding[1], sizes[1])
