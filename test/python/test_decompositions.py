"""Ops that are not in the table, but compile with no fallback as ops that are."""

import pytest
import torch
import torch.nn.functional as F

from parity import assert_same, check, compiled, sample

# These take a tensor of sizes [2, 6, 5, 9].
CASES = {
    "group norm": lambda x: F.group_norm(x, 3, x[0, :, 0, 0], x[1, :, 0, 0]),
    "instance norm": lambda x: F.instance_norm(x),
    "batch norm of the batch": lambda x: F.batch_norm(x, None, None, training=True),
    "var_mean": lambda x: (torch.var_mean(x, (1, 3), keepdim=True), torch.var_mean(x, correction=0)),
    "std": lambda x: (x.std(1), torch.std_mean(x, -1)),
    "norms": lambda x: (x.norm(dim=1), x.norm(1), torch.linalg.vector_norm(x, torch.inf, -1)),
    "max and min with positions": lambda x: (*x.round().max(1), *x.min(-1, keepdim=True), *(x > 0).max(2)),
    "activations": lambda x: (F.relu6(x * 4), F.leaky_relu(x), F.elu(x), F.hardswish(x), F.softplus(x), F.mish(x)),
    "nearest": lambda x: F.interpolate(x, scale_factor=2),
    "bilinear": lambda x: F.interpolate(x, (7, 13), mode="bilinear"),
    "bicubic": lambda x: F.interpolate(x, (7, 13), mode="bicubic", align_corners=True),
    "trilinear": lambda x: F.interpolate(x[None], scale_factor=1.5, mode="trilinear"),
    "reflection": lambda x: F.pad(x, (2, 1, 0, 3), mode="reflect"),
    "triangles": lambda x: x.tril(1) - x.triu(),
    "cross entropy": lambda x: F.cross_entropy(x.flatten(0, 2), torch.arange(60) % 9),
}


@pytest.mark.parametrize("name", CASES)
def test_forward(name):
    check(CASES[name], sample(2, 6, 5, 9))


@pytest.mark.parametrize("name", ["group norm", "batch norm of the batch", "var_mean", "activations"])
def test_backward(name):
    def gradient(function):
        results = torch.utils._pytree.tree_leaves(function(x))
        return torch.autograd.grad(sum(result.sin().sum() for result in results), x)

    x = sample(2, 6, 5, 9).requires_grad_()
    assert_same(gradient(compiled(CASES[name])), gradient(CASES[name]))
