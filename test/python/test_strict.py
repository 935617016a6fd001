"""`strict_fusion`: a region is at most one kernel, or compiling fails at the user's line."""

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed, Unsupported

import fuse_mlir
from fuse_mlir import strict_fusion
from parity import assert_same, check, check_gradients, compiled, place_of, sample


def failure_of(function, *arguments):
    with pytest.raises(BackendCompilerFailed) as raised:
        compiled(function, fallback=True)(*arguments)
    assert isinstance(raised.value.inner_exception, fuse_mlir.GraphError)
    return raised.value


def two_products(x):
    return (x @ x) @ x


def test_one_kernel_passes_and_the_region_is_no_barrier():
    def layer(x, bias):
        x = x * 2
        with strict_fusion():
            y = (x + bias).softmax(-1)
        with strict_fusion():
            pass
        return y + 1

    check(layer, sample(4, 19), sample(19))
    assert fuse_mlir.counters().kernels == 1


def test_several_kernels_are_listed_with_their_lines():
    def layer(x):
        with strict_fusion():
            y = x @ x
            return y @ x

    failure = str(failure_of(layer, sample(40, 40)))
    assert f"{place_of(layer, 1)}" in failure.partition("Found multiple fusions")[0]
    assert place_of(layer, 2) in failure
    assert place_of(layer, 3) in failure


def test_op_left_to_pytorch_is_listed():
    def layer(x):
        with strict_fusion():
            return torch.linalg.matrix_exp(x + 1)

    failure = str(failure_of(layer, sample(4, 4)))
    assert place_of(layer, 1) in failure.partition("Found unfused operators")[0]
    assert "aten.linalg_matrix_exp.default" in failure.partition("Found unfused operators")[2]
    assert "no fuse op does this" in failure


def test_outer_of_two_nested_regions_fails_alone():
    def layer(x):
        with strict_fusion():
            with strict_fusion():
                y = x @ x
            return y @ x

    assert place_of(layer, 1) in str(failure_of(layer, sample(40, 40))).partition("Found multiple fusions")[0]


def test_each_entry_is_a_region_of_its_own():
    def layers(x):
        for _ in range(3):
            with strict_fusion():
                x = (x @ x).tanh()
        return x

    check(layers, sample(40, 40) / 8)
    assert fuse_mlir.counters().kernels == 3


def test_regions_in_branches_and_loops_are_checked():
    def passing(x):
        with strict_fusion():
            return x.sin() + 1

    def failing(x):
        with strict_fusion():
            return two_products(x)

    def loop(step):
        return lambda x: torch.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, step(x)), (torch.tensor(0), x))

    x = sample(40, 40)
    check(lambda x: (torch.cond(x.sum() > 0, passing, torch.cos, (x,)), loop(passing)(x)), x)
    assert place_of(failing) in str(failure_of(lambda x: torch.cond(x.sum() > 0, passing, failing, (x,)), x))
    assert place_of(failing) in str(failure_of(loop(failing), x))


def test_region_in_a_branch_that_runs_in_pytorch_fails():
    def branch(x):
        with strict_fusion():
            y = x + 1
        return y * 1j

    failure = str(failure_of(lambda x: torch.cond(x.sum() > 0, branch, branch, (x,)), sample(3)))
    assert f"{place_of(branch)}: Found unfused operators" in failure


def test_backward_graph_is_not_checked():
    def layer(x, weight):
        with strict_fusion():
            return (x @ weight).relu()

    check_gradients(layer, sample(30, 40), sample(40, 50))
    assert fuse_mlir.counters().kernels > 2


def test_change_to_an_input_is_part_of_the_kernel():
    def step(x, gradient):
        with strict_fusion():
            x.sub_(gradient * 0.1)

    x, gradient = sample(19), sample(19)
    want = x - gradient * 0.1
    compiled(step)(x, gradient)
    assert_same(x, want)
    assert fuse_mlir.counters().kernels == 1


@pytest.mark.falls_back("dynamo")
def test_graph_break_inside_is_an_error():
    def layer(x):
        with strict_fusion():
            y = x + 1
            print(end="")
            return y * 2

    with pytest.raises(Unsupported, match="print"):
        torch.compile(lambda x: layer(x) + 1, backend="fuse")(sample(3))


@pytest.mark.falls_back("dynamo")
def test_region_that_dynamo_skips_is_an_error():
    def layers(x):
        for _ in range(2):
            torch._dynamo.graph_break()
            with strict_fusion():
                x = x + 1
        return x

    with pytest.raises(fuse_mlir.GraphError, match="cannot be checked"):
        torch.compile(layers, backend="fuse")(sample(3))


@pytest.mark.falls_back("dynamo")
def test_graph_break_outside_is_allowed_and_a_decorator_marks_a_region():
    def layer(x):
        torch._dynamo.graph_break()
        return strict_fusion()(two_products)(x)

    with pytest.raises(BackendCompilerFailed, match="Found multiple fusions"):
        torch.compile(layer, backend="fuse")(sample(40, 40))


def test_guards_do_not_count():
    def layer(x, y):
        with strict_fusion():
            torch._check(x.shape[0] > 2)
            assert x.dtype == torch.float32
            return (x[1:] + y) / x.shape[0]

    function = compiled(layer, dynamic=True)
    for rows in (5, 9):
        x, y = sample(rows, 19), sample(rows - 1, 19)
        assert_same(function(x, y), layer(x, y))
    assert fuse_mlir.counters().kernels == 1
