"""Matrix products, convolutions and attention, with the ops around them."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from contest import Program
from torch import nn, randn

FREEZE = True


def layers(*modules: nn.Module, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Program:
    return nn.Sequential(*modules).to(dtype).eval(), (randn(shape).to(dtype),)


def feed_forward(rows: int, dtype: torch.dtype = torch.float32) -> Program:
    return layers(nn.Linear(640, 2560), nn.GELU(), nn.Linear(2560, 640), shape=(rows, 640), dtype=dtype)


def attention(queries: int, keys: int, key_heads: int = 8, is_causal: bool = False) -> Program:
    attend = functools.partial(F.scaled_dot_product_attention, is_causal=is_causal, enable_gqa=True)
    return attend, (randn(1, 8, queries, 64), randn(1, key_heads, keys, 64), randn(1, key_heads, keys, 64))


def convolution(channels: int, filters: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(channels, filters, size, stride, size // 2, groups=groups)
    return nn.Sequential(layer, nn.BatchNorm2d(filters), nn.ReLU())


PROGRAMS: dict[str, Callable[[], Program]] = {
    "mlp_200_rows": lambda: feed_forward(200),
    "mlp_8_rows": lambda: feed_forward(8),
    "mlp_1_row": lambda: feed_forward(1),
    "mlp_1_row_bf16": lambda: feed_forward(1, torch.bfloat16),
    "mlp_200_rows_bf16": lambda: feed_forward(200, torch.bfloat16),
    "matmul_900": lambda: (lambda a, b: a @ b, (randn(900, 900), randn(900, 900))),
    "batched_matmul": lambda: (lambda a, b: a @ b.mT, (randn(48, 100, 64), randn(48, 100, 64))),
    "attention_197": lambda: attention(197, 197),
    "attention_causal_1000": lambda: attention(1000, 1000, is_causal=True),
    "attention_decode_2000": lambda: attention(1, 2000, key_heads=2),
    "first_layer": lambda: layers(convolution(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1), shape=(2, 3, 200, 200)),
    "two_3x3": lambda: layers(convolution(96, 96, 3), convolution(96, 96, 3), shape=(1, 96, 40, 40)),
    "separable": lambda: layers(
        convolution(48, 192, 1), convolution(192, 192, 5, groups=192), convolution(192, 48, 1), shape=(1, 48, 38, 38)
    ),
    "transposed": lambda: layers(nn.ConvTranspose2d(128, 64, 4, 2, 1), nn.ReLU(), shape=(1, 128, 30, 30)),
    "speech_1d": lambda: layers(nn.Conv1d(80, 256, 3, 1, 1), nn.GELU(), nn.Conv1d(256, 256, 3, 2), shape=(1, 80, 1000)),
}
