"""The error bounds of the inlined math functions, and the same results on narrower CPUs."""

import platform

import pytest
import torch
import torch.nn.functional as F

from parity import check, compiled, sample

CPUS = ["haswell", "x86-64"] if platform.machine() == "x86_64" else []


@pytest.fixture(params=["host", *CPUS])
def _each_cpu(request, monkeypatch):
    if request.param == "haswell" and not torch.cpu._is_avx2_supported():
        pytest.skip("this CPU cannot run AVX2 code")
    if request.param != "host":
        monkeypatch.setenv("FUSE_CPU", request.param)


def floats_up_to(limit):
    """Every 1009th float32 below `limit`, which covers each exponent, with both signs."""
    last = torch.tensor(limit).view(torch.int32).item()
    magnitudes = torch.arange(0, last, 1009, dtype=torch.int32).view(torch.float32)
    return torch.cat([magnitudes, -magnitudes])


def error_in_ulps(got, exact):
    _, exponent = torch.frexp(exact)
    return (got.double() - exact).abs() / torch.exp2((exponent.double() - 24).clamp(min=-149))


@pytest.mark.usefixtures("_each_cpu")
@pytest.mark.parametrize(("name", "limit", "bound"), [("exp", 87.0, 1.5), ("erf", 10.0, 7), ("tanh", 20.0, 6)])
def test_error_bound(name, limit, bound):
    function, x = getattr(torch, name), floats_up_to(limit)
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
