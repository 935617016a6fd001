"""Interpolation and grid sampling read the pixels that eager's kernels read."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

import fuse_mlir
from parity import assert_same, check, check_gradients, compiled, sample

MODES = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}


def resized(x, scales):
    modes = ["nearest", "nearest-exact", *MODES[len(scales)]]
    return {mode: F.interpolate(x, scale_factor=scales, mode=mode) for mode in modes}


# Eager has other kernels for large images and for channels that lie last. These scales keep a size or double it.
CASES = {
    "line": ((2, 3, 4), (1.2,), False),
    "small": ((1, 2, 3, 4), (1.3, 2.2), False),
    "same": ((1, 2, 3, 4), (1.3, 1.2), False),
    "large": ((1, 2, 70, 4), (2.0, 1.2), False),
    "large with channels last": ((1, 4, 70, 4), (2.0, 1.2), True),
    "volume": ((1, 2, 3, 4, 5), (1.3, 2.2, 0.7), False),
}


@pytest.mark.parametrize("name", CASES)
def test_fractional_scales(name):
    shape, scales, has_channels_last = CASES[name]
    x = sample(*shape)
    check_gradients(lambda x: resized(x, scales), x.to(memory_format=torch.channels_last) if has_channels_last else x)


def test_fractional_scale_of_symbolic_sizes_compiles_once():
    def enlarged(x):
        return F.interpolate(x, scale_factor=1.2)

    function = compiled(enlarged, dynamic=True)
    for height, width in [(6, 9), (4, 7), (130, 4)]:
        x = sample(2, 3, height, width)
        assert_same(function(x), enlarged(x))
    assert fuse_mlir.counters().compiles == 1


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_whole_factors_read_eagers_pixels_on_long_lines(mode):
    def enlarged(*lines):
        return [
            F.interpolate(line, scale_factor=factor, mode=mode) for factor, line in zip(factors, lines, strict=True)
        ]

    # For 41, and for the last line, eager's rounded products differ from a division of integers.
    factors = [3, 7, 13, 15, 16, 41, 3]
    lengths = [2**21 // factor for factor in factors[:-1]] + [6_000_000]
    lines = [torch.arange(float(length))[None, None] for length in lengths]
    assert all(map(torch.equal, compiled(enlarged)(*lines), enlarged(*lines)))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_whole_factors_need_no_table_of_places(layout):
    check(lambda x: F.interpolate(x, scale_factor=(2, 3)), sample(2, 5, 20, 31).to(memory_format=layout), dynamic=True)
    assert fuse_mlir.counters().kernels == 1


def test_a_grid_far_outside_reads_zeros():
    grid = sample(1, 5, 19, 2) * torch.tensor([1, 1e5, 1e10, 1e20, 1e30]).view(5, 1, 1)
    assert not check(lambda x, grid: F.grid_sample(x, grid, align_corners=True), sample(1, 3, 6, 7), grid)[
        :, :, 2:
    ].any()


def test_infinity_stays_infinite_between_its_neighbours():
    x = sample(1, 1, 5, 6)
    x[..., 2, 3] = inf
    assert check(lambda x: F.interpolate(x, (8, 11), mode="bilinear"), x).isinf().any()


def test_bytes_are_rounded_as_in_eager():
    def smooth(x):
        return [
            F.interpolate(x, (13, 5), mode=mode, align_corners=aligns) for mode in MODES[2] for aligns in (False, True)
        ]

    check(smooth, torch.randint(256, (2, 3, 6, 9), dtype=torch.uint8))


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample_keeps_nan_where_it_is_read(mode):
    def sampled(x, grid):
        settings = [("zeros", False), ("border", True), ("reflection", False)]
        return {padding: F.grid_sample(x, grid, mode, padding, aligns) for padding, aligns in settings}

    x, grid = sample(2, 2, 5, 6), sample(2, 7, 9, 2) * 2
    x[0, 0, 0, 0] = grid[1, 0, 0, 0] = nan
    check(sampled, x, grid)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_the_gradients_of_grid_sample(mode):
    def sampled(x, *grids):
        settings = [("zeros", False), ("border", True), ("reflection", False), ("reflection", True)]
        return [F.grid_sample(x, grid, mode, *setting) for grid, setting in zip(grids, settings, strict=False)]

    grid = sample(2, 7, 9, 2, dtype=torch.float64) * 2
    grid[0, 0, :3] = torch.tensor([[-1.0, 1], [1, 0], [-3, 3]])
    check_gradients(sampled, sample(2, 3, 5, 6, dtype=torch.float64), *[grid] * (1 if mode == "bicubic" else 4))


def test_other_backends_get_pytorchs_own_kernels():
    op = torch.ops.aten.upsample_nearest2d.vec
    before = dict(op.py_kernels)
    check(lambda x: F.interpolate(x, scale_factor=2), sample(1, 2, 3, 4))
    assert op.py_kernels == before
