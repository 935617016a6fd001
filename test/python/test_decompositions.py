"""Ops that are not in the table, but compile with no fallback as ops that are. A group is traced as one graph."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from torch import special

import fuse_mlir
from parity import SPECIAL_VALUES, check, check_gradients, sample

ONES = torch.ones(6)
SAMPLES = torch.rand(2, 6, 3, generator=torch.Generator().manual_seed(0))

# These take a tensor of sizes [2, 6, 5, 9].
DIFFERENTIABLE = {
    "normalization": {
        "group": lambda x: F.group_norm(x, 3, x[0, :, 0, 0], x[1, :, 0, 0]),
        "instance": lambda x: F.instance_norm(x),
        "of the batch": lambda x: F.batch_norm(x, None, None, training=True),
        "by given statistics": lambda x: torch.native_batch_norm(x, None, None, ONES, ONES, False, 0.1, 1e-5)[:2],
        "var_mean": lambda x: (torch.var_mean(x, (1, 3), keepdim=True), torch.var_mean(x, correction=0)),
        "activations": lambda x: (F.relu6(x * 4), F.leaky_relu(x), F.elu(x), F.hardswish(x), F.softplus(x), F.mish(x)),
    },
    "averages": {
        "2d": lambda x: F.avg_pool2d(x, (3, 2), 2, 1, ceil_mode=True, count_include_pad=False),
        "2d with gaps": lambda x: F.avg_pool2d(x, 2, 3, divisor_override=3),
        "3d": lambda x: F.avg_pool3d(x, (3, 2, 4), (2, 1, 3), 1, ceil_mode=True),
        "adaptive 2d": lambda x: F.adaptive_avg_pool2d(x, (7, 4)),
        "adaptive 3d": lambda x: F.adaptive_avg_pool3d(x, (4, 5, 2)),
    },
    "products": {
        "addmm": lambda x: torch.addmm(x[0, 0, :, :5], x[0, 1], x[0, 2].t(), beta=2, alpha=-3),
        "addmv": lambda x: torch.addmv(x[0, 0, :, 0], x[0, 1], x[1, 0, 0], beta=0.5),
        "addbmm": lambda x: torch.addbmm(x[0, 0, :, :5], x[0], x[1].mT, alpha=2),
        "cross": lambda x: torch.linalg.cross(x[..., :3], x[..., 3:6]),
        "cdist": lambda x: [torch.cdist(x[0], x[1], p) for p in (1, 2, 3, inf)],
    },
}

FORWARD = {
    "reductions": {
        "std": lambda x: (x.std(1), torch.std_mean(x, -1)),
        "norms": lambda x: (x.norm(dim=1), x.norm(1), torch.linalg.vector_norm(x, inf, -1), x[0].dist(x[1], 3)),
        "with positions": lambda x: (*x.round().max(1), *x.min(-1, keepdim=True), *(x > 0).max(2)),
        "pdist": lambda x: F.pdist(x[0, 0]),
        "cross entropy": lambda x: F.cross_entropy(x.flatten(0, 2), torch.arange(60) % 9),
    },
    "resampling": {
        "nearest": lambda x: F.interpolate(x, scale_factor=2),
        "bilinear": lambda x: F.interpolate(x, (7, 13), mode="bilinear"),
        "bicubic": lambda x: F.interpolate(x, (7, 13), mode="bicubic", align_corners=True),
        "trilinear": lambda x: F.interpolate(x[None], scale_factor=1.5, mode="trilinear"),
        "grid": lambda x: F.grid_sample(x, x[..., :2], align_corners=False),
        "reflection": lambda x: F.pad(x, (2, 1, 0, 3), mode="reflect"),
        "roll": lambda x: (x.roll((2, -3), (1, 3)), x.roll(9, -1), x.roll(-11, 3), x.mT.roll(4, 2), x.roll(5)),
        "reflection that crops": lambda x: F.pad(x[0], (3, -2), mode="reflect"),
        "replication": lambda x: (F.pad(x, (0, 4, 2, 1), mode="replicate"), F.pad(x[0], (20, 1), mode="replicate")),
    },
    "maxima": {
        "3d": lambda x: F.max_pool3d(x.round(), (3, 2, 2), 2, 1, (1, 2, 1), True, True),
        "adaptive": lambda x: F.adaptive_max_pool2d(x.round().sqrt(), (3, 4), True),
        "adaptive and even": lambda x: F.adaptive_max_pool3d(x, (2, 5, 3), True),
        "fractional": lambda x: F.fractional_max_pool2d(x, 2, (3, 5), None, True, SAMPLES[..., :2]),
    },
    "order": {
        "medians": lambda x: (x.median(), *x.sqrt().nanmedian(1), *x.sqrt().median(-1, keepdim=True)),
        "ranks": lambda x: (*x.kthvalue(3, 2), x.round().mode(1).values, x.quantile(0.3, -1)),
        "logcumsumexp": lambda x: (x * 100).logcumsumexp(-1),
        "isin": lambda x: torch.isin(x.round(), torch.arange(90.0) * 2),
    },
    "scatters": {
        "mean": lambda x: x.index_reduce(1, torch.tensor([2, 0, 2]), x[:, :3], "mean", include_self=False),
        "put": lambda x: x.put(torch.tensor([-1, 7, 7]), x[0, 0, 0, :3], accumulate=True),
        "masks": lambda x: (x.masked_scatter(x > 0, -x), x[0, 0].index_put((torch.arange(5) % 2 == 1,), x[1, 0, :2])),
        "nonzero": lambda x: torch.nonzero_static(x > 2, size=20),
        "repeats": lambda x: x.repeat_interleave(torch.tensor([0, 3]), 0, output_size=3),
        "histogram": lambda x: (x.histc(7), x.histc(4, -1, 1)),
        "bags": lambda x: F.embedding_bag(
            torch.tensor([[4, 0], [1, 1]]), x[0, 0], None, None, 2, False, "sum", False, x[1, 0, :2, :2]
        ),
    },
    "copies": {
        "triangles": lambda x: x.tril(1) - x.triu(),
        "repeat": lambda x: (x.repeat(2, 1, 1, 3, 2), x.tile(1)),
        "of views": lambda x: (x.narrow_copy(1, 2, 3), torch.permute_copy(x, (3, 0, 1, 2)), torch.unbind_copy(x)),
        "diagonal": lambda x: x.diagonal_scatter(x[:, 0, :, :4] * 2, 5, 1, 3),
        "search": lambda x: torch.searchsorted(torch.arange(-3.0, 4).repeat(2, 6, 5, 1), x.round(), right=True),
        "buckets": lambda x: torch.bucketize(x.round().sqrt(), torch.tensor([0.0, 1, 1, 1.5]), out_int32=True),
        "linspace": lambda x: torch.linspace(4.3, -3, 50, dtype=torch.int64),
        "lists": lambda x: torch._foreach_addcmul([x, x[0]], [x, x[1]], torch._foreach_sqrt([x, x[0]]), [2, 3]),
    },
}


def together(cases):
    return lambda *inputs: {name: case(*inputs) for name, case in cases.items()}


@pytest.mark.parametrize("group", FORWARD)
def test_forward(group):
    check(together(FORWARD[group]), sample(2, 6, 5, 9))


@pytest.mark.parametrize("group", DIFFERENTIABLE)
def test_forward_and_backward(group):
    check_gradients(together(DIFFERENTIABLE[group]), sample(2, 6, 5, 9))


def test_results_have_eagers_strides():
    def pool(x):
        return F.max_pool3d(x, 2), F.avg_pool3d(x, 2), F.adaptive_max_pool2d(x[:, :, 0], 3), x.hypot(x), x.lgamma()

    check(pool, sample(2, 3, 4, 5, 6).to(memory_format=torch.channels_last_3d))


def test_special_functions():
    names = "gammaln digamma erfinv ndtri erfcx i0 i0e i1 i1e".split()
    cases = {name: getattr(special, name) for name in names}
    cases |= {f"polygamma {n}": lambda x, n=n: special.polygamma(n, x.abs()) for n in (1, 4)}
    cases["polygamma reflected"] = lambda x: special.polygamma(2, x.nan_to_num(0, 0, 0))
    edges = torch.tensor([nan, 0.0, -0.0, 1, 2, -1, -3, 1e-20, 1e-7, 1 - 1e-7, 13.9, 14.1, 26, 1e6])
    check(together(cases), torch.cat([edges, torch.rand(50), torch.arange(-30, 30) * 0.7 + 0.05]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_functions_of_the_bits_are_exact(dtype):
    def functions(x, y, n):
        return x.nextafter(y), *x.frexp(), x.signbit(), x[:, 0].ldexp(n), x.angle(), x.round(decimals=2)

    limits = torch.finfo(dtype)
    x = torch.tensor([*SPECIAL_VALUES, limits.max, limits.tiny, -limits.tiny / 8], dtype=dtype)
    arguments = x[:, None], x, torch.tensor([-2000, -1074, -149, -1, 0, 3, 150, 1100]).repeat(2)
    torch.testing.assert_close(check(functions, *arguments), functions(*arguments), rtol=0, atol=0, equal_nan=True)


@pytest.mark.falls_back("aten.repeat.default")
def test_op_on_foreign_tensors_is_one_call_out():
    check(lambda z: z.repeat(2, 2), sample(3, 4).cfloat(), fallback=True)
    assert fuse_mlir.counters().fallbacks == {"aten.repeat.default": 1}
