"""torchao's flows compile whole, and keep their weights narrow."""

import pytest
import torch
from torch import nn
from torchao import quantization as ao
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

import fuse_mlir

CONFIGS = {
    "int8_weights": lambda: ao.Int8WeightOnlyConfig(),
    "int8_dynamic": lambda: ao.Int8DynamicActivationInt8WeightConfig(),
    "int4_weights": lambda: ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)),
    "int4_dynamic": lambda: ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)),
}


@torch.no_grad()
def check(model, x, freeze):
    """An activation that is quantized may round the other way."""
    result, expected = torch.compile(model, backend="fuse", options={"freeze": freeze})(x), model(x)
    assert (result - expected).norm() <= 2e-3 * expected.norm()
    return [step for step in fuse_mlir.explain(model, x, options={"freeze": freeze}).kernels if not step["runs_once"]]


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize(("rows", "freeze"), [(1, False), (1, True), (9, True)])
def test_linear_layers(name, rows, freeze):
    model = nn.Linear(512, 384)
    ao.quantize_(model, CONFIGS[name]())
    kernels = check(model, torch.randn(rows, 512), freeze)
    assert sum(kernel["bytes"] for kernel in kernels) < 1.6 * 512 * 384


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_pt2e(is_dynamic):
    layers = [nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 16, 3, 2, 1), nn.Flatten(), nn.Linear(576, 10)]
    x = torch.randn(2, 3, 12, 12)
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
    program = torch.export.export(nn.Sequential(*layers).eval(), (x,))
    observed = prepare_pt2e(program.module(), x86.X86InductorQuantizer().set_global(config))
    observed(x)
    assert check(convert_pt2e(observed), x, freeze=True)
