"""Small models, forward and backward, and the pretrained example."""

import copy
import runpy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import fuse_mlir
from parity import assert_same, check, compiled, sample

EXAMPLES = Path(__file__).parents[2] / "examples"


def gradients(function, model, x, labels):
    model.zero_grad()
    loss = F.cross_entropy(function(x), labels)
    loss.backward()
    return loss, [parameter.grad for parameter in model.parameters()]


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_backward_with_no_fallback(dynamic):
    model = nn.Sequential(nn.Linear(19, 33), nn.LayerNorm(33), nn.GELU(), nn.Linear(33, 5))
    function = compiled(model, dynamic=dynamic)
    for batch in [7, 12] if dynamic else [7]:
        x, labels = sample(batch, 19), torch.randint(5, (batch,))
        assert_same(gradients(function, model, x, labels), gradients(model, model, x, labels))
    assert fuse_mlir.counters().compiles == 2


def test_training_step_with_running_statistics():
    ours = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    eager, x, labels = copy.deepcopy(ours), sample(3, 2, 8, 8), torch.randint(36, (3,))
    assert_same(gradients(compiled(ours), ours, x, labels), gradients(eager, eager, x, labels))
    assert_same(list(ours.buffers()), list(eager.buffers()))


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_changed_weights_are_seen(freeze):
    layer, x = nn.Linear(19, 5), sample(3, 19)
    function = torch.compile(layer, backend="fuse", options={"freeze": freeze})
    function(x)
    layer.weight.mul_(2)
    assert_same(function(x), layer(x))


def test_minilm_example():
    example = runpy.run_path(str(EXAMPLES / "minilm.py"))
    got, want = example["embed_both_ways"](example["SENTENCES"])
    torch.testing.assert_close(got, want, rtol=0, atol=1e-4)
    totals = fuse_mlir.counters()
    assert totals.compiles == 1
    assert not totals.fallbacks


def test_autocast():
    def layer(x, weight):
        with torch.autocast("cpu"):
            return (x @ weight).relu()

    assert check(layer, sample(4, 19), sample(19, 5)).dtype == torch.bfloat16
