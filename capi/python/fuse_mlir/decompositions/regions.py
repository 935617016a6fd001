"""torchvision's `roi_align`: each bin of a region is the mean of a grid of bilinear samples.

A *pass* takes one sample for every bin of one region. A region's size may decide its grid, so the number of passes
comes from data. A native loop takes a group of them at a time.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .registry import KeptWholeError, decomposes, in_order

_GROUP = 64

_Taps = list[tuple[Tensor, Tensor]]
"""Pixels, counted through all images, and their weights. Both are by pass and bin."""


class _Regions(NamedTuple):
    """Along the second dimension, the row comes before the column."""

    images: Tensor
    starts: Tensor
    bin_sizes: Tensor
    grids: Tensor

    @property
    def passes(self) -> Tensor:
        return self.grids[:, 0] * self.grids[:, 1]


def _regions(boxes: Tensor, image_count: int, scale: float, bins: list[int], ratio: int, aligns: bool) -> _Regions:
    if boxes.shape[0] == 0:
        raise KeptWholeError
    images, corners = boxes[:, 0].long(), boxes[:, 1:] * scale - (0.5 if aligns else 0)
    torch.ops.aten._assert_async.msg(
        ((images >= 0) & (images < image_count)).all(), "roi_align: a box names an image that is not in the batch"
    )
    starts, ends = corners[:, :2].flip(1), corners[:, 2:].flip(1)
    sizes = ends - starts if aligns else (ends - starts).clamp(min=1)
    bin_sizes = torch.stack([sizes[:, 0] / bins[0], sizes[:, 1] / bins[1]], 1)
    grids = torch.full_like(sizes, ratio) if ratio > 0 else bin_sizes.ceil()
    return _Regions(images, starts, bin_sizes, torch.where((grids > 0) & (grids < 2**31), grids, 0).long())


def _axis_taps(regions: _Regions, which: Tensor, step: Tensor, axis: int, count: int, size: int) -> _Taps:
    start, bin_size, grid = (part[which, axis][..., None] for part in regions[1:])
    place = start + torch.arange(count) * bin_size + (step[..., None].to(start.dtype) + 0.5) * bin_size / grid
    is_inside = (place >= -1) & (place <= size)
    place = torch.where(is_inside, place, 0).clamp(0, size - 1)
    low, fraction = place.floor().long(), place - place.floor()
    return [(low, (1 - fraction) * is_inside), ((low + 1).clamp(max=size - 1), fraction * is_inside)]


def _taps(regions: _Regions, which: Tensor, step: Tensor, bins: list[int], sizes: list[int]) -> _Taps:
    """For pass number `step` of each region in `which`."""
    across = regions.grids[which, 1].clamp(min=1)
    rows = _axis_taps(regions, which, step // across, 0, bins[0], sizes[0])
    columns = _axis_taps(regions, which, step % across, 1, bins[1], sizes[1])
    first_row = regions.images[which][..., None] * sizes[0]
    return [
        ((first_row + row)[..., None] * sizes[1] + column[..., None, :], up[..., None] * left[..., None, :])
        for (row, up), (column, left) in itertools.product(rows, columns)
    ]


def _over_passes(
    take: Callable[[Tensor, Tensor, Tensor, Tensor, _Taps], Tensor],
    total: Tensor,
    source: Tensor,
    regions: _Regions,
    bins: list[int],
    sizes: list[int],
) -> Tensor:
    """`take` gets the total, the source, a group's regions, whether each pass exists, and their taps."""

    def goes_on(first: Tensor, _total: Tensor, ends: Tensor, *_: Any) -> Tensor:
        return first < ends[-1]

    def advance(first: Tensor, total: Tensor, ends: Tensor, source: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
        regions, numbers = _Regions(*rest[:4]), first + torch.arange(_GROUP)
        which = torch.searchsorted(ends, numbers, right=True).clamp(max=ends.shape[0] - 1)
        step = numbers - (ends - regions.passes)[which]
        taps = _taps(regions, which, step, list(rest[4:6]), list(rest[6:]))
        return first + _GROUP, take(total, source, which, (numbers < ends[-1]).view(-1, 1, 1, 1), taps)

    carried, fixed = (torch.zeros((), dtype=torch.int64), total), (regions.passes.cumsum(0), source, *regions)
    return torch.ops.higher_order.while_loop(goes_on, advance, carried, (*fixed, *bins, *sizes))[1]  # type: ignore[no-any-return]


def _add_samples(sums: Tensor, pixels: Tensor, which: Tensor, exists: Tensor, taps: _Taps) -> Tensor:
    samples = functools.reduce(torch.add, (weight[..., None] * pixels[place] for place, weight in taps))
    return sums.index_add(0, which, torch.where(exists, samples, 0))


def _add_shares(pixels: Tensor, shares: Tensor, which: Tensor, exists: Tensor, taps: _Taps) -> Tensor:
    for place, weight in taps:
        pixels = pixels.index_put([place], torch.where(exists, shares[which] * weight[..., None], 0), accumulate=True)
    return pixels


@decomposes(torch.ops.torchvision.roi_align.default, widens=True)
def _roi_align(x: Tensor, boxes: Tensor, scale: float, height: int, width: int, ratio: int, aligns: bool) -> Tensor:
    bins, sizes, count = [height, width], list(x.shape[2:]), boxes.shape[0]
    regions = _regions(boxes, x.shape[0], scale, bins, ratio, aligns)
    # With the channels last, a sample reads vectors.
    pixels = in_order(x.permute(0, 2, 3, 1), [0, 1, 2, 3]).flatten(0, 2)
    sums = _over_passes(_add_samples, x.new_zeros(count, *bins, x.shape[1]), pixels, regions, bins, sizes)
    return sums.permute(0, 3, 1, 2) / regions.passes.clamp(min=1).view(-1, 1, 1, 1)


@decomposes(torch.ops.torchvision._roi_align_backward.default, widens=True)
def _roi_align_backward(gradient: Tensor, boxes: Tensor, scale: float, *settings: Any) -> Tensor:
    height, width, count, channels, *sizes, ratio, aligns = settings
    regions = _regions(boxes, count, scale, [height, width], ratio, aligns)
    shares = in_order(gradient.permute(0, 2, 3, 1) / regions.passes.clamp(min=1).view(-1, 1, 1, 1), [0, 1, 2, 3])
    zeros = gradient.new_zeros(count * sizes[0] * sizes[1], channels)
    pixels = _over_passes(_add_shares, zeros, shares, regions, [height, width], sizes)
    return pixels.view(count, *sizes, channels).permute(0, 3, 1, 2)
