"""One compilation serves many sizes."""

import pytest
import torch
import torch.nn.functional as F

import fuse_mlir
from parity import assert_same, check, compiled, sample

PROGRAMS = {
    "pointwise": lambda x: (x + x[0]).relu(),
    "softmax": lambda x: x.softmax(-1),
    "layer norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "columns": lambda x: (x.mean(0), x.var(0), x.argmax(0)),
    "transpose": lambda x: (x.t() * 2, x.t().reshape(-1) + 1),
    "join": lambda x: torch.cat([x[1:], F.pad(x, (0, 0, 1, 2))]),
    "halves": lambda x: x[:, : x.shape[1] // 2].sum(1) - x[:, ::2].sum(1),
    "size as a number": lambda x: x * x.shape[0] + torch.arange(x.shape[1]),
    "real arithmetic on sizes": lambda x: x / x.shape[1] ** 0.5,
    "size from real arithmetic": lambda x: torch.arange(int(x.shape[1] * 1.5)) + x.sum(),
    "size as an output": lambda x: (x + 1, x.shape[0] * x.shape[1]),
    "matmul": lambda x: x @ x.t(),
    "pooling": lambda x: F.max_pool2d(x[None], 3, 1, 1),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_compiles_once(name):
    function = compiled(PROGRAMS[name], dynamic=True)
    for shape in [(7, 19), (5, 16), (33, 6), (9, 131)]:
        x = sample(*shape)
        assert_same(function(x), PROGRAMS[name](x))
    assert fuse_mlir.counters().compiles == 1


def test_derived_size_may_be_one_or_zero():
    def scale(flat, rows):
        return flat.view(flat.shape[0] // 6, 6) * rows

    function = compiled(scale, dynamic=True)
    for count, rows in [(1, 4), (3, 3), (4, 1), (0, 1), (5, 5)]:
        arguments = sample(6 * count), sample(rows, 6)
        assert_same(function(*arguments), scale(*arguments))


def test_integer_argument_of_either_sign():
    function, x = compiled(lambda x, n: x * n, dynamic=True), sample(19)
    for n in [5, 7, -3, -9, 2**40]:
        assert_same(function(x, n), x * n)
    assert fuse_mlir.counters().compiles == 2


def test_real_argument():
    function, x = compiled(lambda x, rate: x * rate, dynamic=True, fallback=True), sample(19)
    for rate in [0.5, -0.25, 3.0]:
        assert_same(function(x, rate), x * rate)


def test_symbolic_strides():
    function = compiled(lambda x: x.sum(1), dynamic=True)
    for width in [40, 50, 77]:
        x = sample(5, width)[:, : width // 2 - 1]
        assert_same(function(x), x.sum(1))
    assert fuse_mlir.counters().compiles == 1


def test_call_out_with_symbolic_sizes():
    def ranks(x):
        return (x * 2).t().topk(x.shape[0] - 1).values + 1

    function = compiled(ranks, dynamic=True, fallback=True)
    for shape in [(7, 19), (5, 16)]:
        x = sample(*shape)
        assert_same(function(x), ranks(x))
    assert fuse_mlir.counters().compiles == 1


def test_alexnet_prefix_at_any_batch():
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 11, 4, 2), torch.nn.ReLU(), torch.nn.MaxPool2d(3, 2))
    function = compiled(layers.requires_grad_(False), dynamic=True)
    for batch in [2, 5]:
        x = sample(batch, 3, 35, 35)
        assert_same(function(x), layers(x))
    assert fuse_mlir.counters().compiles == 1


def test_a_roll_is_a_concatenation_while_the_size_holds_its_shift():
    def rolled(x):
        return x.roll(4, 1), x.roll(-5, 1)

    for size in (20, 37, 7):
        check(rolled, sample(3, size), dynamic=True)
    assert (fuse_mlir.counters().compiles, fuse_mlir.counters().nodes["aten.cat.default"]) == (1, 2)
    for size in (5, 4, 2):
        check(rolled, sample(3, size), dynamic=True)


@pytest.mark.parametrize("rows", [2, 40])
def test_a_concatenation_may_end_before_its_pieces_do(rows):
    def cut(x, y, like):
        return torch.cat((x, y * 2, x + 1), 1).narrow(1, 0, like.shape[0]) * like

    x, y = sample(rows, 20), sample(rows, 13)
    for length in (50, 53, 33, 32, 21, 20, 19, 2):
        like = sample(length)
        torch._dynamo.maybe_mark_dynamic(like, 0)
        check(cut, x, y, like)
    assert fuse_mlir.counters().compiles <= 2


def test_an_exported_roll_takes_sizes_below_its_shift(tmp_path):
    class Roll(torch.nn.Module):
        def forward(self, x):
            return x.roll(5, 1)

    sizes = ({1: torch.export.Dim("length")},)
    fuse_mlir.export(torch.export.export(Roll(), (sample(3, 20),), dynamic_shapes=sizes), tmp_path / "net")
    for x in (sample(3, 3), sample(3, 9)):
        assert_same(torch.from_dlpack(fuse_mlir.load(tmp_path / "net")(x)), x.roll(5, 1))
