"""Every op of the table against eager. The cases of a test share one graph, because tracing is the slow part."""

import itertools

import pytest
import torch

from fuse_mlir.op_table import patterns
from op_cases import BINARY, LAYERS, MOVEMENT, RANDOM, REAL_FUNCTIONS, REDUCTIONS, SCATTERS, UNARY
from parity import DTYPES, FLOATS, SPECIAL_VALUES, assert_same, check, compiled, name_of, sample

every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=name_of)


def is_defined(function, *arguments):
    try:
        function(*arguments)
    except (RuntimeError, IndexError):
        return False
    return True


def check_defined(cases, *arguments):
    """Checks the cases that eager accepts for these arguments."""
    defined = {name: case for name, case in cases.items() if is_defined(case, *arguments)}
    assert defined
    check(lambda *inputs: {name: case(*inputs) for name, case in defined.items()}, *arguments)


def without(cases, names):
    return {name: case for name, case in cases.items() if name not in names}


def test_every_op_has_a_case():
    ops = {pattern.op.name for overload in patterns().values() for pattern in overload}
    assert ops == {
        f"fuse.{name.split()[0]}" for name in UNARY | BINARY | MOVEMENT | SCATTERS | REDUCTIONS | LAYERS | RANDOM
    }


@every_dtype
def test_unary(dtype):
    x = sample(67, dtype=dtype)
    if dtype.is_floating_point:
        x = torch.cat([x, 4 * x, torch.tensor(SPECIAL_VALUES, dtype=dtype)])
    # Eager's own GELU is NaN or infinite at infinity, depending on its vector width.
    activations = {name: lambda x, case=UNARY[name]: case(x.clamp(-100, 100)) for name in ("gelu", "gelu_tanh")}
    cases = UNARY | activations
    check_defined(cases if dtype in (*FLOATS, torch.int32, torch.bool) else without(cases, REAL_FUNCTIONS), x)


@every_dtype
def test_binary(dtype):
    x, y = sample(5, 1, 19, dtype=dtype), sample(3, 19, dtype=dtype)
    # Dynamo cannot trace a shift of bools, and their sum with an integer `alpha` is a call-out.
    cases = without(BINARY, ["shift_left", "shift_right", "add_scaled"] if dtype == torch.bool else [])
    check_defined(cases, x, y if dtype.is_floating_point or dtype == torch.bool else y.masked_fill(y == 0, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_binary_on_special_values(dtype):
    values = torch.tensor(SPECIAL_VALUES, dtype=dtype)
    check_defined(BINARY, values[:, None], values)


def test_zeros_keep_their_signs():
    names = ["neg", "abs", "floor", "ceil", "trunc", "round", "sqrt", "tanh", "erf", "sin", "expm1", "pow cube"]

    def reciprocals(x):
        return {name: 1 / UNARY[name](x) for name in names} | {"product": 1 / (x * 0.0), "sum": 1 / (x + -0.0)}

    check(reciprocals, torch.tensor([0.0, -0.0, 0.25, -0.25]))


@every_dtype
def test_movement(dtype):
    check_defined(MOVEMENT | SCATTERS, sample(3, 5, 18, dtype=dtype))


def test_movement_of_strided_input():
    for cases in (MOVEMENT, without(SCATTERS, ["as_strided_scatter"])):
        check_defined(cases, sample(37, 5, 3)[1::2].permute(2, 1, 0))


@every_dtype
def test_reductions(dtype):
    x = sample(7, 37, dtype=dtype)
    # Eager rounds a 16-bit product at each step.
    check_defined(without(REDUCTIONS, ["prod", "cumprod"] if dtype in (torch.float16, torch.bfloat16) else []), x, 1)


@pytest.mark.filterwarnings("ignore:var.*degrees of freedom")
@pytest.mark.parametrize(
    ("shape", "dim"), [((37, 19), 0), ((3, 5, 17), 1), ((), 0), ((4, 0), 1), ((0, 4), 1), ((5, 1), 1), ((2, 5003), 1)]
)
def test_reductions_by_shape(shape, dim):
    check_defined(REDUCTIONS, 1 + sample(*shape) / 100, dim)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64], ids=name_of)
def test_sorting_is_stable_at_every_length(dtype):
    def order(x, count):
        return *x.sort(dim=1, stable=True), *x.topk(count, 1)

    function = compiled(order, dynamic=True)
    for length, count in [(40, 3), (41, 41), (3000, 5), (3000, 700)]:
        x = (sample(5, length) * 20).round().to(dtype) * (2**50 + 1)
        x[0] = torch.arange(length)  # Each element displaces one of the greatest so far.
        greatest = [part[:, :count] for part in x.sort(dim=1, descending=True, stable=True)]
        torch.testing.assert_close(function(x, count), (*x.sort(dim=1, stable=True), *greatest), rtol=0, atol=0)


def test_reductions_on_special_values():
    x = sample(len(SPECIAL_VALUES) + 1, 35)
    x[:-1, 3] = x[:-1, 33] = torch.tensor(SPECIAL_VALUES)
    x[-1] = -torch.inf
    check_defined(REDUCTIONS, x, 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_layers(dtype):
    inputs = {name: [sample(*shape, dtype=dtype) for shape in shapes] for name, (_, shapes) in LAYERS.items()}
    check(lambda inputs: {name: case(*inputs[name]) for name, (case, _) in LAYERS.items()}, inputs)


def test_integer_matmul():
    check(torch.mm, sample(5, 19, dtype=torch.int32), sample(19, 18, dtype=torch.int32))


def test_channels_last_stays_so():
    def block(x, weight):
        return torch.nn.functional.max_pool2d(torch.conv2d(x, weight, padding=1).relu(), 2)

    check(block, sample(2, 5, 8, 9).to(memory_format=torch.channels_last), sample(19, 5, 3, 3))


@pytest.mark.parametrize("rank", range(9))
def test_ranks(rank):
    shape = [3, 2, 1, 2, 3, 1, 2, 5][8 - rank :]
    x, y = sample(*shape), sample(*shape[::-1]).permute(list(range(rank))[::-1])
    check(lambda x, y: (x * y + 1, (x - y).sum(0), x.softmax(-1)), x, y)


LAYOUTS = {
    "offset": lambda: sample(121)[1:].view(6, 20),
    "transposed": lambda: sample(20, 6).t(),
    "stepped": lambda: sample(13, 61)[1::2, 1::3],
    "expanded": lambda: sample(20).expand(6, 20),
    "one element": lambda: sample().expand(6, 20),
    "overlapping": lambda: sample(30).unfold(0, 20, 2),
    "empty": lambda: sample(0, 20),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    check(lambda x: (x * 2 + 1, x.sum(0), x.sum(1), x.reshape(-1)[3::5] + 1), LAYOUTS[layout]())


def test_promotion_between_tensors():
    tensors = {dtype: sample(19, dtype=dtype) for dtype in DTYPES}
    pairs = list(itertools.combinations(DTYPES, 2))
    check(lambda tensors: {f"{a} {b}": tensors[a] + tensors[b] for a, b in pairs}, tensors)


def test_promotion_with_numbers_and_rank_0():
    dtypes = [torch.bool, torch.uint8, torch.int32, torch.float16, torch.float32]
    numbers = [True, 3, 2.5, torch.tensor(3), torch.tensor(2.5, dtype=torch.float64)]
    tensors = [sample(19, dtype=dtype) for dtype in dtypes]
    check(lambda tensors: [(x * number, x < number) for x in tensors for number in numbers], tensors)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=name_of)
def test_narrowing_cast_rounds_inside_a_kernel(dtype):
    x = torch.cat([sample(100), 1 + torch.arange(64) / 4096, torch.tensor([*SPECIAL_VALUES, 1e5, 1e-7])])
    got = compiled(lambda x: x.to(dtype).float())(x)
    torch.testing.assert_close(got, x.to(dtype).float(), rtol=0, atol=0, equal_nan=True)


def test_long_sums_do_not_drift():
    x = torch.full((1 << 22,), 0.1)
    got = compiled(lambda x: (x.sum(), x.view(-1, 4).sum(0), (x + 1000).var()))(x)
    assert_same(got, (x.double().sum().float(), x.double().view(-1, 4).sum(0).float(), torch.tensor(0.0)))
