"""Outputs share memory, and inputs change, as in eager."""

import pytest
import torch

import fuse_mlir
from parity import assert_same, check, compiled, sample


def shares_memory(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def test_view_of_an_input():
    x = sample(6, 20)
    view, copy = check(lambda x: (x.t()[3:], x.clone()), x)
    assert view.data_ptr() == x[:, 3:].data_ptr()
    assert not shares_memory(copy, x)


def test_views_of_one_result():
    def views(x):
        y = x + 1
        return y[1:, ::2], y.view(-1), y.diagonal(), y

    *others, whole = check(views, sample(6, 20))
    assert all(shares_memory(other, whole) for other in others)
    assert [other.storage_offset() for other in others] == [20, 0, 0]


def test_equal_results_stay_apart():
    first, second = check(lambda x: (x + 1, x + 1), sample(19))
    assert not shares_memory(first, second)


def test_expanded_result_keeps_its_zero_stride():
    assert check(lambda x: (x + 1).expand(4, 19), sample(19)).stride() == (0, 1)


def test_constant_result_is_fresh_at_each_call():
    function = compiled(lambda x: (x + 1, torch.tensor([1.0, 2.0])))
    function(sample(3))[1].zero_()
    assert function(sample(3))[1].tolist() == [1.0, 2.0]


def test_one_tensor_as_two_inputs():
    function, x = compiled(lambda a, b: a * b.t()), sample(17, 17)
    function(x, sample(17, 17))
    assert_same(function(x, x), x * x.t())


@pytest.mark.parametrize("select", [lambda x: x, lambda x: x.t(), lambda x: x[1::2, 1::2]], ids=["all", "t", "gaps"])
def test_mutated_input(select):
    def update(x):
        before = x * 2
        x.add_(x.t().clone())
        x[1:].mul_(3)
        return before + x

    got = sample(18, 18)
    want = got.clone()
    assert_same(compiled(update)(select(got)), update(select(want)))
    assert_same(got, want)


@pytest.mark.falls_back("aten.as_strided.default")
def test_as_strided_counts_from_the_start_of_storage():
    function = compiled(lambda x: (x.as_strided((3, 2), (2, 1), 1) + 1, x.as_strided((4,), (2,)) + 1), fallback=True)
    storage = torch.arange(20.0)
    for start in [0, 4]:
        x = storage[start : start + 10]
        assert_same(function(x), (storage[1:7].view(3, 2) + 1, x[:8:2] + 1))


@pytest.mark.falls_back("aten.as_strided.default")
def test_as_strided_of_symbolic_size_may_leave_its_operand():
    def window(x, length):
        return x.as_strided((length,), (1,)) * 2

    function, storage = compiled(window, dynamic=True, fallback=True), torch.arange(20.0)
    for size, length in [(6, 4), (7, 5), (4, 9), (9, 3)]:
        assert_same(function(storage[:size], length), storage[:length] * 2)
    assert fuse_mlir.counters().calls == {"aten.as_strided.default": 1}
