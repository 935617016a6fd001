"""Calls that skip AOTAutograd's wrapper, and those that need it."""

import sys

import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

from parity import assert_same, check, compiled, sample


def is_wrapped(function, *arguments):
    function(*arguments)
    files = set()
    sys.setprofile(lambda frame, _event, _argument: files.add(frame.f_code.co_filename))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return any("_functorch" in file for file in files)


@pytest.mark.parametrize("dynamic", [False, True])
def test_pure_graph_of_static_sizes_is_called_directly(dynamic):
    def both(x, y):
        return x * y + 1, (x - y).sum()

    function = compiled(both, dynamic=dynamic)
    # The wrapper marks a result's symbolic sizes, for the graphs that take it next.
    assert is_wrapped(function, sample(19), sample(19)) == dynamic
    for size in (19, 7, 7, 19):
        x, y = sample(size), sample(size)
        assert_same(function(x, y), both(x, y))


def test_graph_that_needs_gradients_is_wrapped():
    assert is_wrapped(compiled(lambda x: x * 2), sample(19).requires_grad_())


def test_change_of_grad_mode_outlives_the_call():
    def stop(x):
        torch.set_grad_enabled(False)
        return x + 1

    function = compiled(stop)
    for _ in range(2):
        with torch.enable_grad():
            function(sample(19))
            assert not torch.is_grad_enabled()


def test_result_without_gradients_of_an_input_with_them():
    with torch.no_grad():
        assert not check(lambda x: x * 2, sample(19).requires_grad_()).requires_grad


def test_one_tensor_as_two_inputs():
    x = sample(19)
    check(lambda x, y: x * y - y, x, x)


def test_results_that_share_memory_still_do():
    def twice(x):
        y = x + 1
        return y, y[2:]

    whole, part = check(twice, sample(19))
    assert part.data_ptr() == whole[2:].data_ptr()


def test_subclass_is_taken_apart_and_rebuilt():
    x = TwoTensor(sample(19), sample(19))
    got = compiled(lambda x: x * 2)(x)
    assert_same((got.a, got.b), (x.a * 2, x.b * 2))
