"""Tensors that are more than their memory: lazily negated or zero, dual, jagged and quantized ones."""

import pytest
import torch
from torch.autograd import forward_ad

import fuse_mlir
from parity import assert_same, check, compiled, sample

LAZY = {
    "negated": lambda x: torch._neg_view(-x),
    "zero": lambda x: torch._efficientzerotensor(x.shape),
}


@pytest.mark.parametrize("shape", [(), (3, 19)], ids=str)
def test_lazy_gradients(shape):
    function, x = compiled(lambda x: x.sin()), sample(*shape).requires_grad_()
    for make in LAZY.values():
        slope = make(sample(*shape))
        assert_same(torch.autograd.grad(function(x), x, slope), x.detach().cos() * slope.clone())


@pytest.mark.falls_back("aten.*")
def test_lazily_conjugated_gradient():
    def pairs(z):
        return torch.view_as_complex(torch.view_as_real(z) * 2)

    z, slope = torch.randn(5, dtype=torch.cfloat, requires_grad=True), torch.randn(5, dtype=torch.cfloat).conj()
    assert_same(torch.autograd.grad(compiled(pairs, fallback=True)(z), z, slope), slope * 2)


def test_hook_may_hand_back_a_lazily_negated_tensor():
    x = sample(19).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(torch.neg, torch._neg_view):
        y = compiled(lambda x: x.cos())(x)
    assert_same(torch.autograd.grad(y.sum(), x), -x.detach().sin())


@pytest.mark.falls_back("aten.clone.default", "graph")
@pytest.mark.parametrize("kind", LAZY)
def test_lazy_input_after_a_plain_one(kind):
    function, x = compiled(lambda x: x.exp(), fallback=True), sample(19)
    for given in (x, LAZY[kind](x), x):
        assert_same(function(given), given.clone().exp())


@torch.library.custom_op("fuse_test::lazily", mutates_args=())
def lazily(x: torch.Tensor, kind: str) -> torch.Tensor:
    return LAZY[kind](x)


lazily.register_fake(lambda x, _kind: torch.empty_like(x))


@pytest.mark.falls_back("fuse_test.lazily.default")
@pytest.mark.parametrize("kind", LAZY)
def test_lazy_result_of_a_call_out(kind):
    check(lambda x: lazily(x, kind) + 1, sample(19), fallback=True)


@pytest.mark.falls_back("dynamo", "graph")
@pytest.mark.parametrize("is_traced_in_forward_mode", [False, True])
def test_tangent_after_a_plain_call(is_traced_in_forward_mode):
    function, x, tangent = torch.compile(lambda x: x.sin(), backend="fuse"), sample(19), sample(19)
    function(x)
    with forward_ad.dual_level():
        if is_traced_in_forward_mode:
            assert_same(function(x), x.sin())
        got = forward_ad.unpack_dual(function(forward_ad.make_dual(x, tangent)))
        assert_same(tuple(got), (x.sin(), x.cos() * tangent))
    assert fuse_mlir.counters().compiles == 1 + is_traced_in_forward_mode


@pytest.mark.falls_back("graph")
def test_tangent_of_a_gradient():
    x, slope, tangent = sample(19).requires_grad_(), sample(19), sample(19)
    y = compiled(lambda x: x.sin(), fallback=True)(x)
    with forward_ad.dual_level():
        (gradient,) = torch.autograd.grad(y, x, forward_ad.make_dual(slope, tangent))
        assert_same(forward_ad.unpack_dual(gradient).tangent, x.detach().cos() * tangent)


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_jagged_tensors_are_compiled(needs_gradient):
    def layer(rows, weight):
        return torch.nn.functional.linear(rows * 2, weight).relu()

    function, weight = compiled(layer), sample(5, 4).requires_grad_(needs_gradient)
    for offsets in ([0, 1, 3], [0, 4, 4, 9]):
        rows = torch.nested.nested_tensor_from_jagged(sample(offsets[-1], 4), torch.tensor(offsets))
        got, want = function(rows, weight), layer(rows, weight)
        assert got.shape == want.shape
        assert_same(got.unbind(), want.unbind())
        if needs_gradient:
            assert_same(*(torch.autograd.grad(y.values().sum(), weight) for y in (got, want)))


@pytest.mark.falls_back("graph")
@pytest.mark.filterwarnings("ignore:torch.quantize_per_tensor")
def test_graph_with_a_quantized_tensor_runs_in_pytorch():
    def rounded(x):
        quantized = torch.quantize_per_tensor(x, 0.5, 0, torch.qint8).relu()
        return quantized.dequantize() + 1, quantized

    x = sample(19)
    got, want = compiled(rounded, fallback=True)(x), rounded(x)
    assert_same((got[0], got[1].int_repr()), (want[0], want[1].int_repr()))
    with pytest.raises(fuse_mlir.FallbackError, match="quantized"):
        compiled(rounded)(x)
