"""Fused kernels. Sizes are mostly awkward on purpose: few are multiples of a vector."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from contest import Program
from torch import Tensor, rand, randint, randn


def rotate_pairs(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = x[..., ::2], x[..., 1::2]
    return torch.stack((even * cos - odd * sin, even * sin + odd * cos), -1).flatten(-2)


def merge_patches(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    joined = torch.cat((x[:, ::2, ::2], x[:, 1::2, ::2], x[:, ::2, 1::2], x[:, 1::2, 1::2]), -1)
    return F.layer_norm(joined, joined.shape[-1:], weight, bias)


def laplacian(x: Tensor) -> Tensor:
    return 4 * x[1:-1, 1:-1] - x[:-2, 1:-1] - x[2:, 1:-1] - x[1:-1, :-2] - x[1:-1, 2:]


def normalize_image(pixels: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    return ((pixels.float() / 255 - mean) / deviation).permute(2, 0, 1).contiguous()


def time_embedding(steps: Tensor, frequencies: Tensor) -> Tensor:
    angles = steps[:, None] * frequencies
    return torch.cat((angles.sin(), angles.cos()), -1)


def perceptron(x: Tensor, up: Tensor, bias: Tensor, down: Tensor) -> Tensor:
    return F.linear(F.gelu(F.linear(x, up, bias)), down)


def batch_norm(x: Tensor) -> Program:
    channels = x.shape[1]
    statistics = (randn(channels), rand(channels) + 1, randn(channels), randn(channels))
    return lambda x, *parts: F.batch_norm(x, *parts).relu(), (x, *statistics)


PROGRAMS: dict[str, Callable[[], Program]] = {
    "bias_gelu_f16": lambda: (
        lambda x, b: F.gelu(x + b, approximate="tanh"),
        (randn(333, 3000).half(), randn(3000).half()),
    ),
    "mish": lambda: (lambda x: F.mish(x), (randn(300, 2001),)),
    "time_embedding": lambda: (time_embedding, (randn(1000), randn(160))),
    "batch_norm_relu": lambda: batch_norm(randn(4, 130, 28, 28)),
    "batch_norm_relu_nhwc": lambda: batch_norm(randn(4, 28, 28, 130).permute(0, 3, 1, 2)),
    "softmax_rows": lambda: (lambda x: (x * 0.125).softmax(-1), (randn(8, 301, 301),)),
    "softmax_channels": lambda: (lambda x: x.softmax(1), (randn(2, 21, 129, 129),)),
    "softmax_columns": lambda: (lambda x: x.softmax(0), (randn(1000, 700),)),
    "add_layer_norm": lambda: (
        lambda x, r, w, b: F.layer_norm(x + r, (1000,), w, b),
        (randn(333, 1000), randn(333, 1000), randn(1000), randn(1000)),
    ),
    "permute_layer_norm": lambda: (
        lambda x, w, b: F.layer_norm(x.permute(0, 2, 3, 1), (96,), w, b),
        (randn(2, 96, 56, 56), randn(96), randn(96)),
    ),
    "group_norm_silu": lambda: (
        lambda x, w, b: F.silu(F.group_norm(x, 32, w, b)),
        (randn(2, 320, 33, 33), randn(320), randn(320)),
    ),
    "unit_vectors": lambda: (lambda x: F.normalize(x, dim=-1), (randn(200001, 3),)),
    "cosine_similarity": lambda: (lambda a, b: F.cosine_similarity(a, b), (randn(3001, 300), randn(3001, 300))),
    "mean_squared_error": lambda: (lambda a, b: F.mse_loss(a, b), (randn(777, 1301), randn(777, 1301))),
    "binary_cross_entropy": lambda: (
        lambda x, t: F.binary_cross_entropy_with_logits(x, t),
        (randn(513, 1001), rand(513, 1001)),
    ),
    "argmax_rows": lambda: (lambda x: x.argmax(-1), (randn(37, 50257),)),
    "bias_gradient": lambda: (lambda g, x: (g * (x > 0)).sum((0, 2, 3)), (randn(8, 70, 30, 30), randn(8, 70, 30, 30))),
    "global_pool": lambda: (lambda x: x.relu().mean((2, 3)), (randn(16, 960, 7, 7),)),
    "average_pool": lambda: (lambda x: F.avg_pool2d(x, 3, 1, 1), (randn(4, 48, 57, 57),)),
    "laplacian": lambda: (laplacian, (randn(1001, 1003),)),
    "normalize_image": lambda: (
        normalize_image,
        (randint(255, (480, 641, 3), dtype=torch.uint8), randn(3), rand(3) + 1),
    ),
    "rotate_pairs": lambda: (rotate_pairs, (randn(12, 333, 80), randn(333, 40), randn(333, 40))),
    "concatenate": lambda: (
        lambda a, b, c: torch.cat((a.relu(), b * 2, c), 1),
        (randn(2, 64, 37, 37), randn(2, 33, 37, 37), randn(2, 96, 37, 37)),
    ),
    "pixel_shuffle": lambda: (lambda x: F.pixel_shuffle(x, 2).relu(), (randn(1, 64, 101, 101),)),
    "upsample_nearest": lambda: (lambda x: F.interpolate(x, scale_factor=2.0), (randn(1, 32, 75, 75),)),
    "merge_patches": lambda: (merge_patches, (randn(3, 46, 46, 100), randn(400), randn(400))),
    "distances": lambda: (lambda a, b: (a[:, None] - b).square().sum(-1).sqrt(), (randn(301, 37), randn(403, 37))),
    "perceptron": lambda: (perceptron, (randn(100, 384), randn(1536, 384) / 20, randn(1536), randn(384, 1536) / 40)),
    "small_chain": lambda: (lambda x, y: ((x - y).sigmoid() * x).sum(-1), (randn(5, 30), randn(5, 30))),
}
