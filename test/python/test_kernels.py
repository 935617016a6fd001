"""How many kernels a program becomes, and where each says it came from."""

import inspect

import pytest
import torch
import torch.nn.functional as F

import fuse_mlir
from fuse_mlir.origins import target_name
from parity import check, compiled, sample

ONE_KERNEL = {
    "pointwise chain": lambda x, row: F.gelu(x + row) * x,
    "softmax": lambda x, row: torch.where(row > 0, x * 0.125, -1e9).softmax(-1),
    "layer norm": lambda x, row: F.layer_norm(x + row, row.shape, row, row),
    "rms norm": lambda x, row: row * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6),
    "reduction between pointwise ops": lambda x, row: (x * row).sum(1).tanh(),
    "views": lambda x, row: (x.t()[1::2] + 1).reshape(-1).relu(),
    "gather": lambda x, row: x[(row > 0).long()] * 2,
    "windows": lambda x, row: F.unfold(x[None, None], 3, padding=1),
    "rotation": lambda x, row: x * row + torch.cat([-x[:, 24:], x[:, :24]], 1),
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_one_kernel(name):
    check(ONE_KERNEL[name], sample(20, 48), sample(48))
    assert fuse_mlir.counters() == fuse_mlir.Counters(compiles=1, kernels=1)


def test_views_alone_need_no_kernel():
    check(lambda x: x.t()[1:], sample(4, 5))
    assert fuse_mlir.counters() == fuse_mlir.Counters(compiles=1, kernels=0)


def line_of(function, offset):
    return inspect.getsourcelines(function)[1] + offset


def test_kernel_has_the_origins_of_all_its_ops(kernels):
    def activate(x):
        return x.relu()

    def layer(x, bias):
        shifted = x + bias
        return activate(shifted)

    check(layer, sample(4, 19), sample(19))
    (origins,) = kernels()
    assert {origin.name: (origin.target, origin.frames) for origin in origins} == {
        "add": ("aten.add.Tensor", [(__file__, line_of(layer, 1), "layer")]),
        "relu": (
            "aten.relu.default",
            [(__file__, line_of(activate, 1), "activate"), (__file__, line_of(layer, 2), "layer")],
        ),
    }


class Tower(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.ModuleList([torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Sigmoid())])

    def forward(self, x):
        return self.blocks[0](x)


def test_origins_name_modules(kernels):
    check(Tower(), sample(19))
    (origins,) = kernels()
    assert {origin.name: origin.module for origin in origins} == {"tanh": "blocks.0.0", "sigmoid": "blocks.0.1"}
    assert {origin.frames[0].line for origin in origins} == {line_of(Tower.forward, 1)}


def test_backward_kernels_point_at_the_forward_line(kernels):
    check(Tower(), sample(19).requires_grad_()).sum().backward()
    _, backward = kernels()
    assert {origin.module for origin in backward} == {"blocks.0.0", "blocks.0.1"}
    assert {origin.frames[0].line for origin in backward} == {line_of(Tower.forward, 1)}


def test_targets_are_qualified_names(kernels):
    check(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * (x.argmax().item() + 1),)), sample(19))
    targets = {origin.target for origins in kernels() for origin in origins}
    assert {"aten.sin.default", "operator.add", "higher_order.cond"} <= targets
    traced = torch.fx.symbolic_trace(lambda x: F.relu(x).sin()), torch.fx.symbolic_trace(Tower())
    names = [target_name(node) for module in traced for node in module.graph.nodes if node.op.startswith("call")]
    assert names[:3] == ["torch.nn.functional.relu", "sin", "torch.nn.modules.activation.Tanh"]


def test_positions_from_arange_are_indices_that_wrap_and_are_checked():
    def shifted(x, by):
        return x[torch.arange(5)[:, None] * 3 + torch.arange(20) + by]

    for by in (0, 8, -4, -40):
        check(lambda x, by=by: shifted(x, by), sample(40))
    with pytest.raises(IndexError, match="out of range"):
        compiled(lambda x: shifted(x, 9))(sample(40))
    check(lambda x: x + (torch.arange(40) * 2**62 + torch.arange(40) * 3 < 0), sample(40))


def test_chain_of_gathers_is_not_inlined_whole():
    def spread(x, index):
        for _ in range(14):
            x = x + x[index]
        return x

    check(spread, torch.arange(5.0), torch.tensor([1, 2, 0, 4, 3]))
    assert fuse_mlir.counters().kernels > 1  # One would hold 2**14 loads.


def test_clamped_places_are_not_checked():
    def picked(x, at):
        return x[:, at.clamp(0, 39)]

    x, places = sample(70, 40), torch.arange(-50, 50)
    check(picked, x, places)
    assert "where(" not in str(fuse_mlir.explain(picked, x, places))


@pytest.mark.parametrize(("low", "high"), [(0, 40), (-41, 39), (None, 39), (0, None)])
def test_a_clamp_that_is_too_wide_keeps_the_check(low, high):
    with pytest.raises(IndexError, match="out of range"):
        compiled(lambda x, at: x[:, at.clamp(low, high)])(sample(70, 40), torch.arange(-50, 50))
