"""Reductions that are taken in two passes: large pooling windows, and groups of channels that lie last."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

import fuse_mlir
from parity import assert_same, check, check_gradients, compiled, sample

LAYOUTS = [torch.contiguous_format, torch.channels_last]


def pooled(x):
    return {
        "square": F.max_pool2d(x, 5, 1, 2),
        "places": F.max_pool2d(x, (3, 7), (1, 3), (1, 2), (2, 2), ceil_mode=True, return_indices=True)[1],
        "overhang": F.avg_pool2d(x, (4, 9), (3, 4), (2, 3), ceil_mode=True, count_include_pad=False),
        "line": F.avg_pool2d(x, (1, 19), 1, (0, 9)),
    }


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_large_windows(layout, dtype):
    x = sample(2, 5, 17, 38, dtype=dtype).to(memory_format=layout)
    x[0, 0, 3, 37], x[0, 1], x[1, 2, 0, 0] = nan, -inf, inf
    check(pooled, x)


def test_large_windows_at_symbolic_sizes():
    function = compiled(pooled, dynamic=True)
    for height, width in [(17, 38), (6, 21), (40, 23)]:
        x = sample(2, 3, height, width)
        assert_same(function(x), pooled(x))


@pytest.mark.parametrize(("window", "stride", "padding"), [(3, 1, 1), ((2, 5), (3, 2), (0, 2)), (4, 4, 0)])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_fold(window, stride, padding, batch):
    def folded(x):
        return F.fold(x, (14, 19), window, padding=padding, stride=stride)

    check_gradients(
        folded, sample(*F.unfold(torch.ones(*batch, 3, 14, 19), window, padding=padding, stride=stride).shape)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("channels", [12, 60])
def test_groups_of_channels_that_lie_last(dtype, channels):
    def normalized(x, weight):
        return F.group_norm(x, 6, weight, weight)

    x, weight = (
        sample(2, channels, 41, 37, dtype=dtype).to(memory_format=torch.channels_last),
        sample(channels, dtype=dtype),
    )
    x[1, 3, 5, 7] = nan
    check(normalized, x, weight)
    assert "a channel at a time" in " ".join(str(fuse_mlir.explain(normalized, x, weight)).split())


def test_groups_after_a_convolution_at_symbolic_sizes():
    def block(x, kernel, weight):
        return F.silu(F.group_norm(F.conv2d(x, kernel, padding=1), 8, weight, weight))

    function, kernel, weight = compiled(block, dynamic=True), sample(32, 16, 3, 3) / 12, sample(32)
    for count, height, width in [(2, 40, 36), (3, 2, 5)]:
        x = sample(count, 16, height, width)
        assert_same(function(x, kernel, weight), block(x, kernel, weight))
