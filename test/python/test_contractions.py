"""Matrix products, convolutions and attention, at sizes that leave a remainder in every tile and block."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import fuse_mlir
from parity import assert_same, check, compiled, sample

FREEZING = pytest.mark.parametrize("freeze", [False, True], ids=["plain", "frozen"])


class Cases(nn.Module):
    """Applies each layer to its own input, so that all are compiled at once."""

    def __init__(self, cases, dtype=torch.float32):
        super().__init__()
        self.layers = nn.ModuleDict({name: layer for name, (layer, _) in cases.items()}).to(dtype).eval()
        self.inputs = {name: x.to(dtype) for name, (_, x) in cases.items()}

    def forward(self, inputs):
        return {name: layer(inputs[name]) for name, layer in self.layers.items()}

    @torch.no_grad()
    def check(self, freeze):
        function = torch.compile(self, backend="fuse", options={"freeze": freeze, "fallback": False})
        for _ in range(2):  # The second call uses what the first one packed.
            self.inputs = {name: -x for name, x in self.inputs.items()}
            assert_same(function(self.inputs), self(self.inputs))


def channels_last(*shape):
    return sample(*shape).contiguous(memory_format=torch.channels_last)


@FREEZING
def test_linear_layers(freeze):
    cases = {
        "one_row": (nn.Linear(130, 67), sample(1, 130)),
        "few_rows": (nn.Linear(33, 200), sample(5, 33)),
        "blocks_of_steps": (nn.Linear(2100, 70), sample(19, 2100)),
        "blocks_of_rows": (nn.Sequential(nn.Linear(40, 100), nn.GELU()), sample(301, 40)),
        "narrow": (nn.Linear(50, 5), sample(3, 20, 50)),
        "transposed_input": (nn.Linear(24, 48, bias=False), sample(24, 35).t()),
    }
    Cases(cases).check(freeze)


@FREEZING
def test_convolutions(freeze):
    cases = {
        "first_layer": (nn.Conv2d(3, 20, 7, 2, 3), sample(2, 3, 21, 18)),
        "pointwise": (nn.Conv2d(24, 40, 1), sample(2, 24, 5, 7)),
        "strided_pointwise": (nn.Conv2d(24, 40, 1, 2), channels_last(1, 24, 9, 9)),
        "blocks_of_steps": (nn.Conv2d(140, 24, 3, 2, 1), channels_last(1, 140, 9, 9)),
        "dilated": (nn.Conv2d(5, 17, (3, 2), 1, (2, 0), (2, 3)), sample(1, 5, 9, 11)),
        "grouped": (nn.Conv2d(12, 48, 3, 1, 1, groups=3), sample(2, 12, 6, 5)),
        "one_filter": (nn.Conv2d(20, 1, 3, 1, 1), channels_last(1, 20, 6, 7)),
        "line": (nn.Conv1d(10, 33, 5, 2, 2), sample(2, 10, 41)),
        "volume": (nn.Conv3d(4, 18, 3, (1, 2, 1), 1), sample(1, 4, 4, 7, 5)),
    }
    Cases(cases).check(freeze)


@FREEZING
def test_depthwise_convolutions(freeze):
    cases = {
        "small": (nn.Conv2d(24, 24, 3, 1, 1, groups=24), channels_last(2, 24, 6, 11)),
        "strided": (nn.Conv2d(140, 140, 5, 2, 2, groups=140), sample(1, 140, 9, 19)),
        "wider_than_the_image": (nn.Conv2d(16, 16, 7, 1, 3, groups=16), channels_last(1, 16, 2, 3)),
        "dilated": (nn.Conv2d(16, 16, 3, 1, 4, 2, groups=16), channels_last(1, 16, 5, 5)),
        "multiplied": (nn.Conv2d(9, 18, 3, groups=9), sample(1, 9, 6, 6)),
        "line": (nn.Conv1d(20, 20, 15, 1, 14, groups=20), sample(2, 30, 20).transpose(1, 2)),
    }
    Cases(cases).check(freeze)


@FREEZING
def test_transposed_convolutions(freeze):
    cases = {
        "doubling": (nn.ConvTranspose2d(20, 18, 4, 2, 1), sample(2, 20, 5, 4)),
        "stacked": (nn.Sequential(*(nn.ConvTranspose2d(16, 16, 4, 2, 1) for _ in range(2))), sample(1, 16, 3, 4)),
        "even_phases": (nn.ConvTranspose2d(4, 6, (6, 2), (3, 2), (4, 0), (2, 1), groups=2), sample(2, 4, 5, 3)),
        "uneven": (nn.ConvTranspose2d(6, 8, 3, (2, 3), 1, (1, 2), groups=2), channels_last(1, 6, 4, 5)),
        "unstrided": (nn.ConvTranspose2d(8, 20, 3, 1, (1, 3), (0, 1), dilation=(1, 2), groups=2), sample(1, 8, 6, 7)),
        "dilated": (nn.ConvTranspose1d(5, 7, 3, 2, 1, dilation=2), sample(2, 5, 9)),
        "gaps": (nn.ConvTranspose3d(3, 4, 1, 2), sample(1, 3, 2, 3, 4)),
    }
    Cases(cases).check(freeze)


def test_winograd():
    cases = {
        "large_tiles": (nn.Conv2d(64, 72, 3, 1, 1), sample(1, 64, 23, 30)),
        "small_tiles": (nn.Conv2d(200, 136, 3), channels_last(2, 200, 8, 8)),
    }
    Cases(cases).check(freeze=True)


@torch.no_grad()
def test_winograd_leaves_an_outlier_within_its_windows():
    layer, plain = nn.Conv2d(64, 64, 3, 1, 1), sample(2, 64, 23, 26)
    function = torch.compile(layer, backend="fuse", options={"freeze": True, "fallback": False})
    usual = function(plain)
    for outlier, y, x in [(nan, 9, 9), (inf, 0, 0), (-1e9, 22, 25), (-9999, 3, 4), (3e38, 12, 7)]:
        marked, elsewhere = plain.clone(), torch.ones(23, 26, dtype=torch.bool)
        marked[1, 5, y, x] = outlier
        elsewhere[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = False
        got = function(marked)
        torch.testing.assert_close(got[..., elsewhere], usual[..., elsewhere], rtol=0, atol=2e-5)
        torch.testing.assert_close(got, layer(marked), rtol=1e-3, atol=1e-3, equal_nan=True)
        assert not torch.equal(got[0], usual[0])  # The direct sums round differently, so both ways have run.
    plain[..., 10:] = 0
    assert torch.equal(function(plain)[0, :, 5, 11], layer.bias)


@FREEZING
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64], ids=str)
def test_other_floats(dtype, freeze):
    cases = {
        "rows": (nn.Linear(70, 50), sample(37, 70)),
        "one_row": (nn.Linear(70, 50), sample(1, 70)),
        "convolution": (nn.Conv2d(6, 20, 3, 1, 1), sample(1, 6, 7, 7)),
        "depthwise": (nn.Conv2d(20, 20, 3, 1, 1, groups=20), channels_last(1, 20, 7, 7)),
    }
    Cases(cases, dtype).check(freeze)


def test_products_of_activations():
    def products(a, b, counts):
        return {
            "batched": a @ b,
            "transposed_result": (a @ b).mT.contiguous(),
            "split_into_heads": (a[0] @ b[0] * 2).view(-1, 3, 16).transpose(0, 1).contiguous(),
            "gram": a[0].t() @ a[0],
            "integers": counts @ counts.t(),
        }

    check(products, sample(2, 50, 21), sample(2, 21, 48), sample(20, 9, dtype=torch.int32))


@FREEZING
@torch.no_grad()
def test_symbolic_sizes(freeze):
    layers = [nn.Conv2d(3, 64, 3, 2, 1), nn.ReLU(), nn.Conv2d(64, 64, 3, 1, 1), nn.Conv2d(64, 64, 3, 1, 1, groups=64)]
    model = nn.Sequential(*layers, nn.Conv2d(64, 20, 1)).eval()
    function = torch.compile(model, backend="fuse", dynamic=True, options={"freeze": freeze, "fallback": False})
    for shape in [(2, 3, 40, 44), (4, 3, 5, 7), (2, 3, 17, 61)]:
        x = sample(*shape)
        assert_same(function(x), model(x))
    assert fuse_mlir.counters().compiles == 1


def attentions(q, k, v, keep, bias):
    attend = F.scaled_dot_product_attention
    return {
        "causal": attend(q, k, v, is_causal=True, enable_gqa=True),
        "masked": attend(q, k, v, keep, enable_gqa=True),
        "biased": attend(q, k, v, bias, scale=0.1, enable_gqa=True),
        "with_statistic": torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(q, k, v),
    }


def attention_inputs(queries, keys, dtype=torch.float32):
    keep = sample(queries, keys, dtype=torch.bool)
    keep[0] = False  # A row with nothing to attend to.
    keep[-1, :-1] = False  # A row whose first blocks are all hidden.
    tensors = sample(2, queries, 4, 24).transpose(1, 2), sample(2, 2, keys, 24), sample(2, 2, keys, 24)
    return *(tensor.to(dtype) for tensor in tensors), keep, sample(2, 1, 1, keys, dtype=dtype)


@pytest.mark.parametrize(
    ("queries", "keys", "dtype"),
    [(150, 210, torch.float32), (1, 300, torch.float32), (3, 4, torch.float32), (40, 33, torch.bfloat16)],
)
def test_attention(queries, keys, dtype):
    check(attentions, *attention_inputs(queries, keys, dtype))


@pytest.mark.parametrize("first", [70, 3], ids=["many_queries", "few_queries"])
def test_attention_with_symbolic_sizes(first):
    function = compiled(attentions, dynamic=True)
    for queries, keys in [(first, 130), (9, 5), (131, 280)]:
        inputs = attention_inputs(queries, keys)
        assert_same(function(*inputs), attentions(*inputs))
    assert fuse_mlir.counters().compiles == 1


@pytest.mark.parametrize("queries", [1, 20])
def test_attention_is_one_kernel_and_passes_on_nan(queries):
    q, k, v = sample(1, 3, queries, 16), sample(1, 3, 300, 16), sample(1, 3, 300, 16)
    k[0, 0, 7, 0] = nan
    k[0, 1, 290] = 40 * q[0, 1, 0]  # A late score that dwarfs all before it.
    got = compiled(F.scaled_dot_product_attention)(q, k, v)
    assert fuse_mlir.counters().kernels == 1
    assert_same(got, (q @ k.mT / 4).softmax(-1) @ v)
    assert got[0, 0].isnan().all()
    assert got[0, 1:].abs().max() < inf


@torch.no_grad()
def test_results_do_not_depend_on_the_threads():
    # In eval mode the layer would be one op of PyTorch's.
    layer, x = nn.TransformerEncoderLayer(64, 2, 1100, dropout=0.0, batch_first=True), sample(1, 100, 64)
    function = torch.compile(layer, backend="fuse", fullgraph=True, options={"freeze": True, "fallback": False})
    results, threads = [], torch.get_num_threads()
    for count in (1, 3, threads):
        torch.set_num_threads(count)
        results.append(function(x))
    assert all(torch.equal(result, results[0]) for result in results)
    assert_same(results[0], layer(x))


@pytest.mark.parametrize("queries", [1, 2, 40])
@pytest.mark.parametrize("is_additive", [False, True])
def test_attention_to_the_used_part_of_a_static_cache(queries, is_additive):
    def attend(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)

    q, k, v = sample(2, 6, queries, 24), sample(2, 2, 600, 24), sample(2, 2, 600, 24)
    function = torch.compile(attend, backend="fuse", dynamic=False)
    for used in (0, 1, 3, 130, 600):
        seen = (torch.arange(600) < used - torch.arange(queries)[:, None]) & (torch.rand(2, 1, 1, 600) < 0.9)
        mask = torch.where(seen, sample(600), -torch.inf) if is_additive else seen
        torch.testing.assert_close(function(q, k, v, mask), attend(q, k, v, mask))
