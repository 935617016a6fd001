"""Sampling an image at the places that a grid gives, with the arithmetic of eager's kernel."""

import functools
from typing import Any

import torch
from torch import Tensor

from .registry import decomposes
from .resampling import along, cubic_weights

aten = torch.ops.aten

_BILINEAR, _NEAREST, _BICUBIC = _ZEROS, _BORDER, _REFLECTION = range(3)


def _brought_inside(place: Tensor, size: int, padding: int, aligns: bool) -> Tensor:
    if padding == _REFLECTION:
        low, period = (0, 2 * (size - 1)) if aligns else (-0.5, 2 * size)
        distance = (place - low).abs()
        rest = distance - (distance / period).trunc() * period
        place = torch.minimum(rest, period - rest) + low
    return place if padding == _ZEROS else torch.where(place > 0, place, 0).clamp(max=size - 1)


def _grid_taps(place: Tensor, size: int, mode: int, padding: int, aligns: bool) -> list[tuple[Tensor, Any]]:
    place = (place + 1) * 0.5 * (size - 1) if aligns else (place + 1) * 0.5 * size - 0.5
    if mode == _BICUBIC:
        weights = enumerate(cubic_weights(place - place.floor()), -1)
        return [(_brought_inside(place.floor() + i, size, padding, aligns), weight) for i, weight in weights]
    place = _brought_inside(place, size, padding, aligns)
    if mode == _NEAREST:
        return [(place.round(), 1)]
    return [(place.floor(), 1 - (place - place.floor())), (place.floor() + 1, place - place.floor())]


@decomposes(aten.grid_sampler_2d.default, widens=True)
def _grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, aligns: bool) -> Tensor:
    """What lies outside is 0. PyTorch's decomposition has the first pixel times 0 there, which can be NaN."""
    height, width = x.shape[2:]
    images, channels = along(torch.arange(x.shape[0]), -4), along(torch.arange(x.shape[1]), -3)
    columns = _grid_taps(grid[:, None, ..., 0], width, mode, padding, aligns)
    terms = []
    for row, row_weight in _grid_taps(grid[:, None, ..., 1], height, mode, padding, aligns):
        for column, weight in columns:
            is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            pixel = aten.index(x, [images, channels, *(torch.where(is_inside, i, 0).long() for i in (row, column))])
            terms.append(torch.where(is_inside, pixel, 0) * (row_weight * weight))
    return functools.reduce(torch.add, terms)  # type: ignore[no-any-return]
