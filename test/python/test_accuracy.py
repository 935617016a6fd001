"""The error bounds of the inlined math functions, and the same results on narrower CPUs."""

import platform

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from parity import SPECIAL_VALUES, check, compiled, sample

CPUS = ["haswell", "x86-64"] if platform.machine() == "x86_64" else []


@pytest.fixture(params=["host", *CPUS])
def _each_cpu(request, monkeypatch):
    if request.param == "haswell" and not torch.cpu._is_avx2_supported():
        pytest.skip("this CPU cannot run AVX2 code")
    if request.param != "host":
        monkeypatch.setenv("FUSE_CPU", request.param)


def floats():
    """Every 1009th float32, which covers each exponent and the denormals, with both signs and the special values."""
    magnitudes = torch.arange(0, 0x7F800000, 1009, dtype=torch.int32).view(torch.float32)
    return torch.cat([magnitudes, -magnitudes, torch.tensor(SPECIAL_VALUES)])


def error_in_ulps(got, exact):
    """Where the result is zero or not finite, any other result is infinitely wrong."""
    _, exponent = torch.frexp(exact)
    errors = (got.double() - exact).abs() / torch.exp2((exponent.double() - 24).clamp(min=-149))
    same = (got == exact.float()) | (got.isnan() & exact.isnan())
    ordinary = exact.float().isfinite() & (exact != 0)
    return torch.where(ordinary, errors.nan_to_num(torch.inf), torch.where(same, 0, torch.inf))


BOUNDS = {
    0.5: ["sqrt"],
    1: ["log10", "tan", "asin", "acos", "atan"],
    1.5: ["exp", "exp2", "erfc", "rsqrt", "asinh", "acosh", "atanh"],
    2: ["expm1", "log", "log2", "log1p"],
    2.5: ["sinh", "cosh"],
    3.5: ["sin", "cos"],
    4: ["erfinv"],
    6: ["tanh"],
    7: ["erf"],
}


@pytest.mark.usefixtures("_each_cpu")
@pytest.mark.parametrize("bound", BOUNDS)
def test_error_bound(bound):
    functions, x = [getattr(torch, name) for name in BOUNDS[bound]], floats()
    for function, got in zip(functions, compiled(lambda x: [f(x) for f in functions])(x), strict=True):
        errors = error_in_ulps(got, function(x.double()))
        assert errors.max() <= bound, f"{function.__name__}: {errors.max()} ULP at {x[errors.argmax()].item()}"


def test_hyperbolic_functions_of_large_doubles():
    x = torch.tensor([709.9, -710.4, 711], dtype=torch.float64).repeat(16)
    got = compiled(lambda x: (x.sinh(), x.cosh(), (x * 1e200).asinh(), (x.abs() * 1e200).acosh()))(x)
    half, logarithm = (x.abs() / 2).exp(), (x.abs() * 2e200).log()
    want = (half / 2 * half * x.sign(), half / 2 * half, logarithm * x.sign(), logarithm)
    torch.testing.assert_close(got, want, rtol=1e-14, atol=0)


@pytest.mark.usefixtures("_each_cpu")
def test_error_bound_of_powers():
    special = torch.tensor([*SPECIAL_VALUES, 2, -2, 3, -3, 0.5, 1e-40])
    bases = torch.cat([floats()[::101], 1 + torch.arange(-500, 500) * 2.0**-23, special])[:, None]
    exponents = torch.cat([torch.linspace(-30, 30, 97), torch.logspace(-3, 9, 25), special])
    errors = error_in_ulps(compiled(lambda x, y: x**y)(bases, exponents), bases.double() ** exponents.double())
    assert errors.max() <= 1.5


@pytest.mark.usefixtures("_each_cpu")
def test_kernels_of_each_kind():
    def kernels(x, weight, index, narrow, whole):
        return {
            "pointwise": F.gelu(x * weight).sin(),
            "rounding": (x * 9).floor() + (x * 9).round(),
            "softmax": x.masked_fill(x > 1, -torch.inf).softmax(-1),
            "layer norm": F.layer_norm(x, x.shape[-1:], weight),
            "columns": (x.sum(0), x.argmax(0)),
            "transpose": x.t().contiguous(),
            "gather": x[:, index] + 1,
            "resampling": F.interpolate(x[None, None], scale_factor=1.7, mode="bilinear"),
            "scans": (x.cumsum(1), x.cumprod(1), x.cummax(1).values, whole.cumsum(0)),
            "join": torch.cat([x[:, 5:], -x[:, :5]], 1),
            "16 bits": (narrow * 2, narrow.half().sum(1)),
            "integers": (whole // 7, whole.to(torch.int8) * 3 > 0),
            "matmul": x @ x.t(),
        }

    narrow, whole = sample(3, 37, dtype=torch.bfloat16), sample(37, dtype=torch.int64)
    check(kernels, sample(19, 37), sample(37), torch.randint(-37, 37, (21,)), narrow, whole)


@pytest.mark.usefixtures("_each_cpu")
@pytest.mark.parametrize("length", [1, 3, 49, 1001])
def test_softmax_of_rows_with_special_values(length):
    x = sample(4, len(SPECIAL_VALUES), length)
    values = torch.tensor(SPECIAL_VALUES)
    x[0, :, 0], x[1, :, -1], x[2, :, length // 2], x[3] = values, values, values, values[:, None]
    check(
        lambda x, columns: (x.softmax(-1), x.log_softmax(-1), columns.softmax(0)), x, x.flatten(0, 1).t().contiguous()
    )


@pytest.mark.usefixtures("_each_cpu")
def test_denormal_probabilities_are_kept():
    """Softmax makes them by integer instructions, and its total and a sigmoid need none."""
    scores = -torch.linspace(0, 120, 4801).repeat(3, 1)
    scores[1, 7], scores[2, -1] = -torch.inf, torch.nan
    got, logarithms = compiled(lambda x: (x.softmax(-1), (x + 0).log_softmax(-1)))(scores)
    assert error_in_ulps(got, scores.double().softmax(-1)).max() <= 6
    assert ((got > 0) & (got < torch.finfo(got.dtype).tiny)).sum() > 1000
    torch.testing.assert_close(logarithms, scores.log_softmax(-1), equal_nan=True)
    x = floats()
    x = x[~(x < -88)]
    assert error_in_ulps(compiled(torch.sigmoid)(x), x.double().sigmoid()).max() <= 3
    assert not compiled(torch.sigmoid)(torch.tensor([-89, -1e30, -torch.inf])).any()


@pytest.mark.usefixtures("_each_cpu")
def test_odd_functions_reach_one_where_the_manual_says():
    x = torch.arange(0x40700000, 0x41200000, dtype=torch.int32).view(torch.float32)
    for got, start in zip(compiled(lambda x: (x.erf(), -(-x).tanh()))(x), (3.925, 9.02), strict=True):
        assert got.max() == 1
        assert (got[x >= start] == 1).all()


@pytest.mark.usefixtures("_each_cpu")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_nan_at_any_place_reaches_an_extreme(dtype):
    def extremes(x, y):
        pooled = F.max_pool2d(x, 3, 2), F.max_pool2d(x.relu(), 2), F.max_pool2d(x.clamp(max=0.5), 3, 1, 1)
        return *pooled, x.amin(1), x.clamp(max=0).amin(2), torch.maximum(x, y), torch.minimum(y[:, :, :1], x)

    x, y = sample(2, 40, 5, 37, dtype=dtype)
    for tensor in (x, y):
        tensor[torch.rand(tensor.shape) < 0.04] = torch.nan
    check(extremes, x, y)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_remainders_are_exact(dtype):
    divisors = torch.cat([floats()[::9973], torch.tensor([*SPECIAL_VALUES, 0.1, 3, 1e-44])]).to(dtype)[:, None]
    multiples = divisors * torch.cat([torch.arange(40), 2 ** torch.arange(20, 56) + 1, 2 ** torch.arange(20, 56) - 1])
    others = torch.tensor([*SPECIAL_VALUES, 1e30], dtype=dtype).expand(len(divisors), -1)
    x = torch.cat([multiples, multiples.nextafter(0 * divisors), -multiples.nextafter(2 * multiples), others], 1)
    got = compiled(torch.fmod)(x, divisors)
    with np.errstate(invalid="ignore"):
        want = torch.from_numpy(np.fmod(x.numpy(), divisors.numpy()))
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(got.nan_to_num().signbit(), want.nan_to_num().signbit())
