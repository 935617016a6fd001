"""Branches and loops run natively, with numbers that come from data, and with checks on them."""

import math

import pytest
import torch

import fuse_mlir
from parity import assert_same, check, check_gradients, compiled, place_of, sample

ZERO = torch.tensor(0)


def check_each(function, *calls, **options):
    """One compilation serves all the calls."""
    ours = compiled(function, **options)
    for arguments in calls:
        assert_same(ours(*arguments), function(*arguments))
    assert fuse_mlir.counters().compiles == 1


def test_nested_branches_with_layouts_and_constants():
    def choose(x, y):
        def inner(x):
            return torch.cond(y.sum() > 0, lambda: (x.t() + 1, y * 2), lambda: (x.t() * torch.tensor(3.0), y - 1))

        first, second = torch.cond(x.sum() > 0, inner, lambda x: (x.t().exp(), y.clone()), (x,))
        return first, first.t().view(-1) + second[0]

    check_each(choose, *[(sample(4, 19) + a, sample(5) + b) for a in (3, -3) for b in (3, -3)])


def test_branch_on_a_symbolic_size():
    def choose(x):
        return torch.cond(x.shape[0] > 4, lambda: x.sum(0), lambda: x.amax(0))

    check_each(choose, (sample(7, 9),), (sample(2, 9),), dynamic=True)


@pytest.mark.parametrize("shift", [3, -3])
def test_gradient_of_a_branch(shift):
    def choose(x, weight):
        return torch.cond(x.sum() > 0, lambda: (x * weight).sin(), lambda: x.cos()) * 2

    check_gradients(choose, sample(4, 19) + shift, sample(19))


def test_loop_swaps_its_values_and_may_not_run():
    def fibonacci(count, a, b):
        return torch.while_loop(lambda i, a, b: i < count, lambda i, a, b: (i + 1, b.clone(), a + b), (ZERO, a, b))

    check_each(fibonacci, *[(torch.tensor(count), sample(19), sample(19)) for count in (5, 0, 1)])


def test_loop_carries_an_integer_that_picks_rows():
    def recur(rows):
        def step(i, state, states):
            state = (state + rows[i]).tanh()
            states = states.clone()
            states[i] = state
            return i + 1, state, states

        return torch.while_loop(lambda i, *_: i < rows.shape[0], step, (0, rows[0] * 0, torch.zeros_like(rows)))

    check(recur, sample(6, 19))


@pytest.mark.falls_back("aten.linalg_matrix_exp.default")
def test_call_outs_inside_run_only_when_reached():
    def iterate(x, count):
        inverse = torch.linalg.matrix_exp(-x)

        def step(i, y):
            return i + 1, torch.cond(i % 2 == 0, lambda: torch.linalg.matrix_exp(y.t() / 9) @ inverse, lambda: y - 1)

        return torch.while_loop(lambda i, _: i < count, step, (ZERO, x))

    check_each(iterate, *[(sample(3, 3) / 3, torch.tensor(count)) for count in (5, 0)], fallback=True)
    assert fuse_mlir.counters().calls == {"aten.linalg_matrix_exp.default": 2 + 3}


def test_each_pass_of_a_loop_draws_new_numbers():
    def thin(x):
        return torch.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x * torch.bernoulli(x / 2)), (ZERO, x))[1]

    assert compiled(thin)(torch.ones(100_000)).mean().item() == pytest.approx(1 / 8, abs=0.01)


@pytest.mark.falls_back("cond")
def test_branch_that_gives_what_native_code_cannot_hold_runs_in_pytorch():
    check(lambda x: torch.cond(x.sum() > 0, lambda: x * 1j, lambda: x * 2j), sample(3), fallback=True)
    assert fuse_mlir.counters().fallbacks == {"cond": 1}


def test_nested_compile_region_is_part_of_its_caller():
    block = torch.compiler.nested_compile_region(lambda x, weight: (x * weight).tanh())
    check_gradients(lambda x, weight: block(block(x, weight), weight) + 1, sample(4, 19), sample(19))


def test_errors_have_the_types_of_pythons():
    def share(x, count):
        torch._assert(x.sum() > 0, "no weight")
        return x * (12 // count.item())

    function = compiled(share)
    assert_same(function(torch.ones(3), torch.tensor([5])), torch.full((3,), 2.0))
    with pytest.raises(AssertionError, match="no weight"):
        function(-torch.ones(3), torch.tensor([5]))
    with pytest.raises(ZeroDivisionError, match=place_of(share, 2)):
        function(torch.ones(3), torch.tensor([0]))


def test_arithmetic_on_items():
    def scale(x, count):
        n, total = count.item(), x.sum().item()
        return (
            x * (n * 2 + 1) - n // 3 + n % -4,
            x[torch.sym_max(n, 0)],
            -n,
            total / 2,
            math.ceil(total),
            abs(n),
            (n > 1) & (n != 3),
        )

    check_each(scale, *[(sample(5, 19).double(), torch.tensor(n)) for n in (4, -5, 0)])


@pytest.mark.falls_back(
    "aten._assert_scalar.default",
    "aten.arange.default",
    "aten.index.Tensor",
    "aten.sum.default",
    "aten.sym_size.int",
    "ge",
    "le",
)
def test_numbers_cross_to_and_from_call_outs():
    def scale(x, count):
        return x * x[x > 0].shape[0], torch.arange(count.item() + 1).sum()

    check_each(scale, *[(sample(19), torch.tensor(n)) for n in (4, 1)], fallback=True)
    assert "aten.mul.Tensor" not in fuse_mlir.counters().fallbacks


def checked_range(x, count):
    torch._check(count.item() >= 2)
    return x + 1


def checked_value(x, count):
    torch._check((n := count.item()) == 2)
    return x * n


def checked_tensor(x, count):
    torch._assert_async(count > 1, "too few")
    return x + 1


def constrained(x, count):
    torch.sym_constrain_range(n := count.item(), min=2, max=9)
    return x * n


@pytest.mark.parametrize("function", [checked_range, checked_value, checked_tensor, constrained])
def test_failed_check_names_its_line_and_the_next_call_works(function):
    ours, x = compiled(function), sample(19)
    ours(x, torch.tensor([2]))
    with pytest.raises(RuntimeError, match=place_of(function)):
        ours(x, torch.tensor([1]))
    assert_same(ours(x, torch.tensor([2])), function(x, torch.tensor([2])))


LEAST, MOST = -(2**63), 2**63 - 1
# Each has operands at the edge of 64 bits, and then operands past it.
LIMITS = {
    "add": (lambda a, b: a + b, [(MOST, 0), (LEAST, MOST), (LEAST + 1, -1)], [(MOST, 1), (LEAST, -1)]),
    "sub": (lambda a, b: a - b, [(-1, LEAST), (LEAST, 0), (-1, MOST)], [(0, LEAST), (LEAST, 1)]),
    "mul": (lambda a, b: a * b % 1009, [(-(2**32), 2**31), (MOST, -1)], [(2**32, 2**31), (LEAST, -1), (MOST, MOST)]),
    "floordiv": (lambda a, b: a // b, [(LEAST, 1), (MOST, -1)], [(LEAST, -1)]),
    "abs": (lambda a, b: abs(a) - b, [(-MOST, 1)], [(LEAST, 0)]),
    "floor": (lambda a, b: math.floor(a * 0.5 * b), [(LEAST, 2), (-7, 3)], [(MOST, 2), (LEAST, 3)]),
}


@pytest.mark.parametrize("name", LIMITS)
def test_integers_from_data_never_wrap(name):
    def apply(a, b):
        return torch.full([1], formula(a.item(), b.item()))

    formula, fitting, beyond = LIMITS[name]
    function = compiled(apply)
    for operands in fitting:
        assert function(*map(torch.tensor, operands)).item() == formula(*operands)
    for operands in beyond:
        with pytest.raises(OverflowError, match=place_of(formula, 0)):
            function(*map(torch.tensor, operands))


def test_reals_from_data_follow_python():
    def compare(whole, real):
        a, b = whole.item(), real.item()
        return a < b, a == b, b < a, float(a) <= b, a / b

    function = compiled(compare)
    for a, b in [(2**53 + 1, 2.0**53), (-(2**53) - 1, -(2.0**53)), (MOST, 2.0**63), (3, 3.0), (3, math.inf)]:
        operands = torch.tensor(a), torch.tensor([b], dtype=torch.float64)
        assert function(*operands) == compare(*operands)
    with pytest.raises(ZeroDivisionError):
        function(torch.tensor(1), torch.tensor([0], dtype=torch.float64))
