"""Fused kernels that were written after the schedules were tuned, and so show what carries over."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from contest import Program
from torch import Tensor, rand, randint, randn


def capped_softmax(scores: Tensor, slopes: Tensor, distances: Tensor) -> Tensor:
    return (30 * (scores / 30).tanh() - slopes * distances).softmax(-1)


def modulated_norm(x: Tensor, update: Tensor, gate: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    x = x + gate * update
    return x, F.layer_norm(x, x.shape[-1:]) * (1 + scale) + shift


def gelu_gradient(gradient: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    slope = 0.5 * (1 + (x * 0.7071067811865476).erf()) + x * (-0.5 * x * x).exp() * 0.3989422804014327
    inner = gradient * slope
    return inner, inner.sum(0)


def entropy(logits: Tensor) -> Tensor:
    logarithms = logits.log_softmax(-1)
    return -(logarithms.exp() * logarithms).sum(-1)


def dice_loss(logits: Tensor, target: Tensor) -> Tensor:
    chance = logits.sigmoid()
    return 1 - (2 * (chance * target).sum((2, 3)) + 1) / (chance.sum((2, 3)) + target.sum((2, 3)) + 1)


def edge_strength(x: Tensor) -> Tensor:
    across, down = x[:, 1:-1, 2:] - x[:, 1:-1, :-2], x[:, 2:, 1:-1] - x[:, :-2, 1:-1]
    return (across * across + down * down + 1e-6).sqrt().amax(0)


def gamma_correction(pixels: Tensor, gains: Tensor) -> Tensor:
    return ((pixels.float() / 255 * gains).clamp(0, 1) ** (1 / 2.2) * 255).round()


def masked_mean(states: Tensor, keep: Tensor) -> Tensor:
    weights = keep[..., None].float()
    return F.normalize((states * weights).sum(1) / weights.sum(1).clamp(min=1), dim=-1)


def nearest_centre(points: Tensor, centres: Tensor) -> Tensor:
    return (points[:, None] - centres).square().sum(-1).amin(1)


PROGRAMS: dict[str, Callable[[], Program]] = {
    "capped_softmax": lambda: (capped_softmax, (randn(10, 211, 211) * 9, rand(10, 1, 1), rand(211, 211))),
    "modulated_norm": lambda: (modulated_norm, (*randn(2, 3, 171, 1100), *randn(3, 3, 1, 1100))),
    "gelu_gradient": lambda: (gelu_gradient, (randn(389, 1531), randn(389, 1531))),
    "entropy": lambda: (entropy, (randn(37, 21127),)),
    "dice_loss": lambda: (dice_loss, (randn(3, 7, 173, 181), rand(3, 7, 173, 181).round())),
    "edge_strength": lambda: (edge_strength, (rand(3, 483, 643),)),
    "gamma_correction": lambda: (gamma_correction, (randint(256, (375, 501, 3), dtype=torch.uint8), rand(3) + 0.5)),
    "masked_mean": lambda: (masked_mean, (randn(23, 109, 390), rand(23, 109) < 0.8)),
    "nearest_centre": lambda: (nearest_centre, (randn(9001, 3), randn(101, 3))),
}
