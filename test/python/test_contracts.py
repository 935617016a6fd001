"""Where PyTorch's decompositions and meta kernels differ from eager, and eager is right."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

import fuse_mlir
from parity import assert_same, check, check_gradients, compiled, name_of, place_of, sample

FIRST = torch.tensor([0])

LAYOUTS = {
    "roll": lambda x: x.roll(1, 0),
    "logsigmoid": F.logsigmoid,
    "batch norm": lambda x: F.batch_norm(x, torch.ones(8), torch.ones(8)),
    "training batch norm": lambda x: F.batch_norm(x, None, None, training=True),
    "channel shuffle": lambda x: F.channel_shuffle(x, 2),
    "max_pool1d": lambda x: F.max_pool1d(x[0], 2),
    "index_fill": lambda x: x.index_fill(1, FIRST - 1, 2),
    "copysign": lambda x: x.copysign(x.contiguous()),
    "floor_divide": lambda x: x // x.contiguous(),
    "xlogy": lambda x: x.xlogy(x.contiguous()),
    "nll_loss": lambda x: F.nll_loss(x, (x[:, 0] > 0).long(), reduction="none"),
    "interpolate": lambda x: F.interpolate(x, scale_factor=2),
}


@pytest.mark.parametrize("order", [(0, 2, 3, 1), (3, 2, 1, 0)], ids=str)
def test_results_have_eagers_strides(order):
    x = torch.empty_permuted((2, 8, 4, 6), order).normal_()
    check(lambda x: {name: case(x) for name, case in LAYOUTS.items()}, x)


def test_branches_agree_in_strides_as_when_they_were_captured():
    x = sample(2, 8, 4, 6).abs().to(memory_format=torch.channels_last)
    got = compiled(lambda x: torch.cond(x.sum() > 0, lambda: F.logsigmoid(x), lambda: x * 2))(x)
    torch.testing.assert_close(got, F.logsigmoid(x))


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_zero_factor_hides_nan_where_eager_hides_it(dtype, size):
    def products(bias, x, **factors):
        return [
            torch.addmm(bias, x, x, **factors),
            torch.addmv(bias[0], x, x[0], **factors),
            torch.addbmm(bias, x[None], x[None], **factors),
            torch.baddbmm(bias, x[None], x[None], **factors),
            torch.addr(bias, x[0], x[0], **factors),
        ]

    x = sample(size, size, dtype=dtype)
    spoilt = x.clone().fill_diagonal_(nan)
    check(lambda x, spoilt: (products(x, spoilt, alpha=0, beta=2), products(spoilt, x, beta=0)), x, spoilt)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=name_of)
def test_numbers_are_rounded_to_16_bits_where_eager_rounds_them(dtype):
    def with_number(x):
        return x + 1.7, 1.7 - x, x.sub(x, alpha=1.7), x % 1.7, x.fmod(1.7), x * 1.7, x / 1.7, x // 1.7

    def at_boundary(x):
        return F.threshold(x, 1.7, -5.0), F.hardtanh(x, 1.7, 4.0), F.softshrink(x, 1.7), x.clamp(max=1.7)

    x = torch.cat([sample(61) * 3, torch.tensor([1.7, -1.7, 3.4])]).to(dtype)
    torch.testing.assert_close(compiled(with_number)(x), with_number(x), rtol=0, atol=0)
    check_gradients(at_boundary, torch.full([64], 1.7, dtype=dtype))


def test_bounds_beyond_an_integer_dtype_change_nothing():
    x = sample(19, dtype=torch.uint8)
    check(lambda x: (x.clamp(min=-1), x.clamp(20, 300), F.hardtanh(x.char(), -300, 50)), x)
    function = compiled(lambda x, most: x.clamp(max=most), dynamic=True)
    for most in (50, 300):
        assert_same(function(x, most), x.clamp(max=most))


def test_isin_among_many_with_nan():
    members = torch.cat([torch.arange(40.0), torch.tensor([nan] * 50)])
    check(lambda x, members: torch.isin(x, members), torch.tensor([3, 39, 40, nan, inf, 0.5]), members)


@pytest.fixture(params=[torch.float64, torch.float16], ids=name_of)
def _default_dtype(request):
    torch.set_default_dtype(request.param)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("_default_dtype")
def test_integers_become_the_default_dtype():
    def mixed(x):
        small = x % 5 + 1
        functions = small.sqrt(), small.clamp(max=2.5), x.angle(), small.ldexp(small)
        return x > 1_790_000_000.5, x == 2049.0, small * 0.1, small / 3, functions

    check(mixed, torch.tensor([1_790_000_001, 2048, 2049, -7]))


HALF, BYTES, ROWS = torch.ones(3, dtype=torch.float16), torch.ones(3, dtype=torch.int8), torch.full([3, 4], 0.5)

REFUSED_ARGUMENTS = {
    "masked_fill": (lambda x: x.masked_fill(x > 0, -1e9), HALF),
    "fill": (lambda x: x.clone().fill_(300), BYTES),
    "full": (lambda x: x + torch.full([3], 1e9, dtype=x.dtype), HALF),
    "pad": (lambda x: F.pad(x, (1, 1), value=inf), BYTES),
    "scatter": (lambda x: x.scatter(0, FIRST, 300), BYTES),
    "alpha": (lambda x: x.add(x, alpha=300), BYTES),
    "negative power": (lambda x: x**-1, BYTES),
    "dtype": (lambda x: F.hardswish(x), BYTES),
    "mixed dtypes": (lambda x: x @ x[0].double(), ROWS),
}


@pytest.mark.parametrize("name", REFUSED_ARGUMENTS)
def test_argument_that_eager_refuses(name):
    function, x = REFUSED_ARGUMENTS[name]
    with pytest.raises(RuntimeError) as eager:
        function(x)
    with pytest.raises(fuse_mlir.CheckError, match=place_of(function, 0)) as ours:
        compiled(function)(x)
    assert str(eager.value).partition("\n")[0] in str(ours.value)


def test_number_that_eager_lets_overflow():
    check(lambda x: (torch.where(x > 0, -1e9, x), x + 1e9, x.masked_fill(x > 0, -inf)), HALF)


# Each takes the first of its numbers, and refuses the second.
REFUSED_LATER = {
    "symbolic filler": (lambda n: BYTES.masked_fill(BYTES > 0, n), 127, 128),
    "symbolic power": (lambda n: BYTES.long() ** (n - 5), 5, 4),
    "filler in a tensor": (lambda x: HALF.masked_fill(HALF > 0, x), torch.tensor(-inf), torch.tensor(-1e9)),
    "unpooling": (lambda i: F.max_unpool1d(ROWS[:1, :1], i[None], 2), FIRST, FIRST - 1),
    "sorter": (lambda i: torch.searchsorted(ROWS[0], ROWS[1], sorter=i), torch.arange(4), torch.arange(1, 5)),
    "probability": (lambda p: F.binary_cross_entropy(ROWS, p), ROWS * 2, ROWS * 3),
    "class": (lambda i: F.multi_margin_loss(ROWS[:1], i), FIRST + 3, FIRST - 1),
    "classes": (lambda i: F.multilabel_margin_loss(ROWS[0], i), torch.arange(4), torch.arange(4) - 2),
}


@pytest.mark.parametrize("name", REFUSED_LATER)
def test_value_that_eager_refuses(name):
    function, good, bad = REFUSED_LATER[name]
    ours = compiled(function, dynamic=isinstance(good, int))
    assert_same(ours(good), function(good))
    for callee, error in ((function, RuntimeError), (ours, (fuse_mlir.CheckError, fuse_mlir.OutOfRangeError))):
        with pytest.raises(error):
            callee(bad)
