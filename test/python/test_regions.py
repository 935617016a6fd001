"""torchvision's `roi_align`."""

import pytest
import torch
from torchvision.ops import roi_align

import fuse_mlir
from parity import assert_same, check, compiled, sample

# Ordinary, past every edge, outside, empty, inverted, and large enough for several groups of passes.
BOXES = torch.tensor(
    [
        [0, 2.3, 1.1, 17.9, 12.4],
        [1, -6.2, -4.1, 33.3, 29.7],
        [1, 50.2, 50.1, 60.3, 70.4],
        [0, 5.1, 5.1, 5.1, 5.1],
        [1, 9.7, 8.3, 2.1, 3.9],
        [0, -30.1, -41.3, 60.7, 70.9],
    ]
)


@pytest.mark.parametrize(("ratio", "aligned"), [(2, True), (-1, False), (0, True)])
def test_values_and_gradients(ratio, aligned):
    def both(function):
        result = function(x, BOXES, (3, 4), 0.5, ratio, aligned)
        return result, torch.autograd.grad(result, x, weights)

    x, weights = sample(2, 11, 12, 14).requires_grad_(), sample(6, 11, 3, 4)
    assert_same(both(compiled(roi_align)), both(roi_align))


def test_one_compilation_serves_all_sizes():
    def align(x, boxes):
        return roi_align(x, boxes, 3)

    function = compiled(align, dynamic=True)
    for given in ((sample(2, 11, 12, 14), BOXES), (sample(3, 4, 21, 7), BOXES[:4].clone())):
        assert_same(function(*given), align(*given))
    assert fuse_mlir.counters().compiles == 1


def test_a_box_in_no_image_is_an_error():
    def align(x):
        return roi_align(x, [BOXES[:2, 1:], BOXES[2:, 1:]], 2, sampling_ratio=1)

    check(align, sample(2, 3, 8, 8).to(memory_format=torch.channels_last))
    with pytest.raises(fuse_mlir.CheckError, match="not in the batch"):
        compiled(align)(sample(1, 3, 8, 8))
