"""Layers that PyTorch runs as one op of its own compile whole."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import fuse_mlir


@torch.no_grad()
def check(module, *calls, **settings):
    function = torch.compile(lambda *a, **k: module(*a, **k), backend="fuse", options={"freeze": True}, **settings)
    for arguments, named in calls:
        result, expected = function(*arguments, **named), module(*arguments, **named)
        torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-5, check_stride=True)


PADDING = torch.arange(7) >= torch.tensor([[7], [3]])
CAUSAL = nn.Transformer.generate_square_subsequent_mask(7)


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize(
    "masks",
    [
        {},
        {"src_key_padding_mask": PADDING},
        {"src_mask": CAUSAL},
        {"src_mask": CAUSAL < 0, "src_key_padding_mask": PADDING},
    ],
)
def test_encoder_layer(norm_first, masks):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(32, 4, 48, activation=activation, batch_first=True, norm_first=norm_first).eval()
    check(layer, ((torch.randn(2, 7, 32),), masks))


def test_encoder():
    layer = nn.TransformerEncoderLayer(32, 4, 48, batch_first=True)
    check(nn.TransformerEncoder(layer, 2).eval(), ((torch.randn(2, 7, 32),), {}))


@pytest.mark.parametrize("named", [{}, {"average_attn_weights": False, "key_padding_mask": PADDING}])
def test_multi_head_attention(named):
    x = torch.randn(2, 7, 32)
    check(nn.MultiheadAttention(32, 4, batch_first=True).eval(), ((x, x, x), named))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("settings", [{"bias": False}, {"num_layers": 2, "bidirectional": True, "batch_first": True}])
def test_recurrent_layers_are_loops(kind, settings):
    calls = [((torch.randn(*sizes, 9),), {}) for sizes in ((4, 3), (11, 5))]
    with torch._dynamo.config.patch(allow_rnn=True):
        check(kind(9, 20, **settings).eval(), *calls, dynamic=True)
    # Dynamo fixes the length for a GRU.
    assert fuse_mlir.counters().compiles == (1 if kind is nn.LSTM else 2)
    assert fuse_mlir.counters().nodes["aten.tanh.default"] <= 8


def test_an_unbacked_batch_is_compiled_once():
    inputs = [torch.randn(rows, 16) for rows in (5, 1, 0, 40)]
    for x in inputs:
        torch._dynamo.decorators.mark_unbacked(x, 0)
    check(nn.Sequential(nn.Linear(16, 24), nn.GELU(), nn.LayerNorm(24)), *(((x,), {}) for x in inputs))
    assert fuse_mlir.counters().compiles == 1


def test_adaptive_max_pooling_is_compiled_once():
    calls = [((torch.randn(2, 3, side, side + 2),), {}) for side in (16, 18, 21)]
    check(lambda x: F.adaptive_max_pool2d(x, 2), *calls, dynamic=True)
    assert fuse_mlir.counters().compiles == 1


def test_the_convolution_of_traced_models():
    def convolve(x, weight):
        return torch._convolution(x, weight, None, [2, 1], [1, 1], [1, 1], False, [0, 0], 1, False, False, True, True)

    check(convolve, ((torch.randn(2, 3, 9, 8), torch.randn(5, 3, 3, 3)), {}))


@pytest.mark.parametrize("dim", [0, 2])
def test_the_gradient_of_weight_norm(dim):
    layer, x = nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 6, 3), dim=dim), torch.randn(2, 4, 10)
    result, expected = (
        torch.autograd.grad(function(x).square().sum(), list(layer.parameters()))
        for function in (torch.compile(layer, backend="fuse"), layer)
    )
    torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-4)
