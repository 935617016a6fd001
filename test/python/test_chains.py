"""Random stacks of layers on images that are large enough for their kernels to run in pieces."""

import random

import pytest
import torch
from torch import nn

import fuse_mlir
from parity import assert_same, sample


def random_layer(numbers, channels):
    """A layer, and the channels that it gives."""
    filters, side, stride = numbers.choice([8, 20, 32, 48]), numbers.choice([1, 3, 3, 5]), numbers.choice([1, 1, 1, 2])
    padding, dilation = numbers.choice([0, side // 2]), numbers.choice([1, 1, 2])
    return numbers.choice(
        [
            (nn.Conv2d(channels, filters, 1), filters),
            (nn.Conv2d(channels, filters, side, stride, padding, dilation), filters),
            (nn.Conv2d(channels, channels, side, stride, padding, groups=channels), channels),
            (nn.Conv2d(channels, channels, 3, 1, 1, groups=channels), channels),
            (numbers.choice([nn.MaxPool2d, nn.AvgPool2d])(3, stride, 1), channels),
            (numbers.choice([nn.Upsample(scale_factor=(2, 1)), nn.ZeroPad2d((1, 0, 3, 2)), nn.SiLU()]), channels),
        ]
    )


@pytest.fixture
def _threads():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.usefixtures("_threads")
@torch.no_grad()
def test_pieces_give_the_whole(seed):
    numbers, channels = random.Random(seed), 40
    layers = [nn.Conv2d(4, channels, 1), nn.Conv2d(channels, channels, 3, 1, 1, groups=channels)]
    for _ in range(3):
        layer, channels = random_layer(numbers, channels)
        layers.append(layer)
    model, options = nn.Sequential(*layers).eval(), {"freeze": numbers.random() < 0.5}
    x = sample(2, 4, numbers.randrange(70, 130), numbers.randrange(40, 90)).contiguous(
        memory_format=torch.channels_last
    )
    assert any(kernel["chained_to"] for kernel in fuse_mlir.explain(model, x, options=options).kernels)
    torch._dynamo.maybe_mark_dynamic(x, 0)
    compiled = torch.compile(model, backend="fuse", options=options)
    for images in (x, torch.cat((x, -x[:1]))):
        results = []
        for threads in (1, 2, 3):
            torch.set_num_threads(threads)
            results.append(compiled(images))
        assert_same(results[0], model(images))
        assert all(torch.equal(result, results[0]) for result in results)
