"""Sampling an image at the places that a grid gives, with the arithmetic of eager's kernel."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .registry import decomposes
from .resampling import along, cubic_slopes, cubic_weights, pixel_index

aten = torch.ops.aten

_BILINEAR, _NEAREST, _BICUBIC = _ZEROS, _BORDER, _REFLECTION = range(3)


class _Tap(NamedTuple):
    place: Tensor
    weight: Any
    slope: Any
    """Of the weight, by the grid."""


def _brought_inside(place: Tensor, size: int, padding: int, aligns: bool) -> tuple[Tensor, Any]:
    """Also gives the slope of the new place by the old one."""
    slope: Any = 1
    if padding == _REFLECTION:
        low, period = (0, 2 * (size - 1)) if aligns else (-0.5, 2 * size)
        distance = (place - low).abs()
        rest = distance - (distance / period).trunc() * period
        slope = torch.where((rest > period - rest) ^ (place < low), -1, 1)
        place = torch.minimum(rest, period - rest) + low
    if padding == _ZEROS:
        return place, slope
    return torch.where(place > 0, place, 0).clamp(max=size - 1), ((place > 0) & (place < size - 1)) * slope


def _grid_taps(place: Tensor, size: int, mode: int, padding: int, aligns: bool) -> list[_Tap]:
    scale = torch.full((), size - 1 if aligns else size, dtype=place.dtype) * 0.5
    place = (place + 1) * 0.5 * (size - 1) if aligns else (place + 1) * 0.5 * size - 0.5
    if mode == _BICUBIC:
        fraction = place - place.floor()
        return [
            _Tap(_brought_inside(place.floor() + i, size, padding, aligns)[0], weight, slope * scale)
            for i, (weight, slope) in enumerate(zip(cubic_weights(fraction), cubic_slopes(fraction), strict=True), -1)
        ]
    place, slope = _brought_inside(place, size, padding, aligns)
    if mode == _NEAREST:
        return [_Tap(place.round(), 1, 0)]
    fraction = place - place.floor()
    return [_Tap(place.floor(), 1 - fraction, -slope * scale), _Tap(place.floor() + 1, fraction, slope * scale)]


def _pixels(x: Tensor, grid: Tensor, *settings: Any) -> Iterator[tuple[_Tap, _Tap, Tensor, list[Tensor]]]:
    """For each pixel that a result reads: its row and column, whether it is inside, and indices that are."""
    height, width = x.shape[2:]
    columns = _grid_taps(grid[:, None, ..., 0], width, *settings)
    for row in _grid_taps(grid[:, None, ..., 1], height, *settings):
        for column in columns:
            is_inside = (row.place >= 0) & (row.place < height) & (column.place >= 0) & (column.place < width)
            yield row, column, is_inside, [pixel_index(row.place, height), pixel_index(column.place, width)]


def _read(x: Tensor, is_inside: Tensor, indices: list[Tensor]) -> Tensor:
    """What lies outside is 0. PyTorch's decomposition has the first pixel times 0 there, which can be NaN."""
    images, channels = along(torch.arange(x.shape[0]), -4), along(torch.arange(x.shape[1]), -3)
    return torch.where(is_inside, aten.index(x, [images, channels, *indices]), 0)


def _total(terms: Iterator[Tensor]) -> Tensor:
    return functools.reduce(torch.add, terms)


@decomposes(aten.grid_sampler_2d.default, widens=True)
def _grid_sample(x: Tensor, grid: Tensor, *settings: Any) -> Tensor:
    pixels = _pixels(x, grid, *settings)
    return _total(_read(x, is_inside, at) * (row.weight * column.weight) for row, column, is_inside, at in pixels)


@decomposes(aten.grid_sampler_2d_backward.default, widens=True)
def _grid_sample_backward(
    gradient: Tensor, x: Tensor, grid: Tensor, mode: int, padding: int, aligns: bool, _is_wanted: list[bool]
) -> tuple[Tensor, Tensor]:
    pixels = list(_pixels(x, grid, mode, padding, aligns))
    count, channels, height, width = x.shape
    # With the channels last, a pixel's are added as one vector.
    image = x.new_zeros(count, height * width, channels)
    for row, column, is_inside, (y, z) in pixels:
        shares = torch.where(is_inside, gradient * (row.weight * column.weight), 0).flatten(2).mT
        image = image.scatter_add(1, (y.long() * width + z).flatten(2).mT.expand(shares.shape), shares)
    by_image = image.mT.unflatten(2, (height, width))
    if mode == _NEAREST:
        return by_image, torch.zeros_like(grid)
    return by_image, _total(
        (gradient * _read(x, is_inside, at)).sum(1)[..., None]
        * torch.stack([row.weight * column.slope, row.slope * column.weight], -1)[:, 0]
        for row, column, is_inside, at in pixels
    )
