"""Ops that run in PyTorch, from inside the one native call."""

import math
import weakref

import pytest
import torch
from torch.special import bessel_j0, bessel_j1

import fuse_mlir
from parity import assert_same, check, compiled, sample

seen = []


@torch.library.custom_op("fuse_test::observe", mutates_args=())
def observe(x: torch.Tensor) -> torch.Tensor:
    """Keeps its operand, and returns other strides than it declares."""
    seen.append(x)
    return x.mT.contiguous().mT + 0


@observe.register_fake
def _(x):
    return x.new_empty(x.shape)


@torch.library.custom_op("fuse_test::count_living", mutates_args=())
def count_living(x: torch.Tensor) -> torch.Tensor:
    """Adds the number of its earlier results that are still alive."""
    result = x + sum(storage() is not None for storage in seen)
    seen.append(weakref.ref(result.untyped_storage()))
    return result


count_living.register_fake(torch.empty_like)


@pytest.fixture(autouse=True)
def _nothing_seen():
    seen.clear()


@pytest.mark.falls_back("aten.special_bessel_j0.default", "aten.special_bessel_j1.default")
def test_counts_nodes_and_calls():
    def waves(x):
        return bessel_j1(bessel_j1(bessel_j0(x * 2))) + x * 2 + x * 2.0

    function, x = compiled(waves, fallback=True), sample(4, 19)
    for _ in range(3):
        assert_same(function(x), waves(x))
    totals = fuse_mlir.counters()
    assert (totals.compiles, totals.kernels) == (1, 2)
    assert totals.fallbacks == {"aten.special_bessel_j0.default": 1, "aten.special_bessel_j1.default": 2}
    assert totals.calls == {"aten.special_bessel_j0.default": 3, "aten.special_bessel_j1.default": 6}
    assert totals.nodes == {"aten.mul.Tensor": 3, "aten.add.Tensor": 2}
    assert totals.reuses == {"aten.mul.Tensor": 1}
    fuse_mlir.reset_counters()
    assert fuse_mlir.counters() == fuse_mlir.Counters()
    assert totals.compiles == 1


@pytest.mark.falls_back("fuse_test.observe.default")
def test_view_of_an_input_is_not_copied():
    x = sample(6, 20)
    compiled(lambda x: observe(x.t()[3::2]), fallback=True)(x)
    assert (seen[0].data_ptr(), seen[0].stride()) == (x[:, 3:].data_ptr(), (2, 20))


@pytest.mark.falls_back("fuse_test.observe.default")
def test_operand_has_eagers_strides_and_may_be_kept():
    function, x = compiled(lambda x: observe((x + 1).t()[3::2]) * 2, fallback=True), sample(6, 20)
    function(x)
    function(-x)
    assert_same(seen[0], (x + 1).t()[3::2])


@pytest.mark.falls_back("fuse_test.observe.default")
def test_result_is_given_its_declared_strides():
    x = sample(6, 20)
    assert_same(compiled(lambda x: (observe(x) + 1, observe(-x)), fallback=True)(x), (x + 1, -x))


@pytest.mark.falls_back("fuse_test.count_living.default")
def test_results_are_freed_after_their_last_use():
    def chain(x):
        for _ in range(5):
            x = count_living(x) * 1.0
        return x

    assert compiled(chain, fallback=True)(torch.zeros(1)).item() == 0


OPAQUE = {
    "complex": lambda x: torch.fft.rfft(x + 1).conj().abs() * 2,
    "real view of complex": lambda x: torch.view_as_real(torch.complex(x, x + 1) * 2j) + 1,
    "complex view of real": lambda x: torch.view_as_complex((x + 1).view(4, 3, 2)),
    "negated view": lambda x: torch.complex(x, x + 1).conj().imag * 2,
    "float8": lambda x: (x * 2).to(torch.float8_e4m3fn).float() + 1,
    "rank 9": lambda x: ((x + 1).view(2, 2, 1, 1, 1, 1, 1, 2, 3) * 2).sum(0) + 1,
    "another device": lambda x: (x + 1, (x.to("meta") * 2).shape),
    "size from data": lambda x: (x + 1)[x > 0].exp().sum() * 2,
    "runs from the end": lambda x: x[0].sign().unique_consecutive(return_counts=True, dim=-1),
    "number from data": lambda x: x * math.sqrt(x.abs().sum().item()) + math.floor(x.sum().item()),
    "wider dtype view": lambda x: (x + 1).view(torch.int64) >> 3,
    "no dimension reduced": lambda x: torch.ops.aten.any.dims(x > 0, []),
    "refused argument": lambda x: torch.ops.aten.native_dropout(x + 1, 0.5, False),
    "side effect": lambda x: torch.linalg.cholesky(x @ x.t() + torch.eye(4)) + 1,
}


@pytest.mark.parametrize("name", OPAQUE)
@torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True)
@pytest.mark.falls_back("aten.*", "ge", "le", "with_effects")
def test_what_native_code_cannot_hold(name):
    function = compiled(OPAQUE[name], fallback=True)
    results = [(function(x), OPAQUE[name](x)) for x in (sample(4, 6), sample(4, 6) - 1)]
    for got, want in results:
        assert_same(got, want)
    assert fuse_mlir.counters().compiles == 1


def test_size_from_data_that_is_proved_constant():
    def window(x, start):
        return x.narrow(1, start, 2)

    function, x = compiled(window), sample(5, 5, 5)
    for start in (torch.tensor(2), torch.tensor(0)):
        assert_same(function(x, start), window(x, start))


@pytest.mark.falls_back("aten.mul.Tensor")
def test_opaque_inputs():
    z, x = torch.randn(5, dtype=torch.complex64), sample(5)
    check(lambda z, x: (z * (x + 1), x * 2), z, x, fallback=True)
    assert fuse_mlir.counters().fallbacks == {"aten.mul.Tensor": 1}
