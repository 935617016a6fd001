"""The error bounds of the inlined math functions, and the same results on narrower CPUs."""

import platform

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


@pytest.mark.usefixtures("_each_cpu")
@pytest.mark.parametrize(
    ("name", "bound"), [("exp", 1.5), ("erf", 7), ("tanh", 6), ("log", 2), ("log1p", 2), ("sin", 3.5), ("cos", 3.5)]
)
def test_error_bound(name, bound):
    function, x = getattr(torch, name), floats()
    errors = error_in_ulps(compiled(lambda x: function(x))(x), function(x.double()))
    assert errors.max() <= bound, f"{errors.max()} ULP at {x[errors.argmax()].item()}"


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
            "join": torch.cat([x[:, 5:], -x[:, :5]], 1),
            "16 bits": (narrow * 2, narrow.half().sum(1)),
            "integers": (whole // 7, whole.to(torch.int8) * 3 > 0),
            "matmul": x @ x.t(),
        }

    narrow, whole = sample(3, 37, dtype=torch.bfloat16), sample(37, dtype=torch.int64)
    check(kernels, sample(19, 37), sample(37), torch.randint(-37, 37, (21,)), narrow, whole)
