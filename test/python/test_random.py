"""Random ops: their distributions, and what `torch.manual_seed` promises."""

import math

import pytest
import torch
import torch.nn.functional as F

import fuse_mlir
from op_cases import RANDOM
from parity import assert_same, compiled, sample

COUNT = 200_000


def assert_moments(x, mean, variance):
    """Within five standard errors."""
    x = x.double()
    assert x.mean().item() == pytest.approx(mean, abs=5 * math.sqrt(variance / x.numel()))
    assert x.var().item() == pytest.approx(variance, rel=0.03)


def test_distributions():
    results = compiled(lambda x: {name: case(x) for name, (case, _, _) in RANDOM.items()})(torch.ones(COUNT))
    for name, (_, mean, variance) in RANDOM.items():
        assert_moments(results[name], mean, variance)


def test_dropout_follows_the_seed_and_its_gradient_the_mask():
    function = compiled(lambda x: (F.dropout(x, 0.25), F.dropout(x, 0.25)), fallback=True)
    x = torch.ones(COUNT, requires_grad=True)
    torch.manual_seed(1)
    first, beside = function(x)
    later, _ = function(x)
    torch.manual_seed(1)
    assert torch.equal(function(x)[0], first)
    for other in (beside, later, first.roll(1)):
        assert_moments(first * other, 1, 16 / 9 - 1)
    assert_same(torch.autograd.grad(first.sum(), x), first.detach())
    assert not fuse_mlir.counters().fallbacks


@pytest.mark.falls_back("aten.rand.default", "aten.randn.default")
def test_other_draws_are_eagers_unless_fallbacks_are_forbidden():
    def noise(x):
        return x + torch.rand(5), torch.randn(5) * x

    function, x = compiled(noise, fallback=True), sample(5)
    torch.manual_seed(1)
    got = function(x)
    torch.manual_seed(1)
    assert_same(got, noise(x))
