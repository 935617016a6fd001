"""Programs that are easy to be slow at: awkward layouts, denormals, sizes unlike the first, and lengths from data."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from contest import Call, Function, Program
from torch import Tensor, nn, randint, randn

from suites.contractions import layers

FREEZE = True


def after_a_first_call(function: Function, first: tuple[Tensor, ...], then: tuple[Tensor, ...]) -> Program:
    """Compiles once, with symbols for the sizes that differ."""

    def program(compile_with: Callable[[Function], Function]) -> Call:
        for small, large in zip(first, then, strict=True):
            torch._dynamo.mark_dynamic(
                small, [dim for dim in range(small.dim()) if small.shape[dim] != large.shape[dim]]
            )
        compiled, waiting = compile_with(function), [first]

        def call() -> object:
            if waiting:
                compiled(*waiting.pop())
            return compiled(*then)

        return call

    return program


def attention_of(length: int, sharpness: float = 1) -> tuple[Tensor, ...]:
    return randn(1, 8, length, 64) * sharpness, randn(1, 8, length, 64), randn(1, 8, length, 64)


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(query, key, value)


def linear_after_5_rows(rows: int) -> Program:
    layer = nn.Linear(768, 3072).requires_grad_(False)
    return after_a_first_call(layer, (randn(5, 768),), (randn(rows, 768),))


def bags(mode: str, rows: int = 50_000, width: int = 64) -> Program:
    return nn.EmbeddingBag(rows, width, mode=mode), (randint(rows, (40_000,)), torch.arange(0, 40_000, 40))


def feature_maps() -> Tensor:
    return randn(8, 96, 56, 56)


PROGRAMS: dict[str, Callable[[], Program]] = {
    "dilated_3x3": lambda: layers(nn.Conv2d(128, 128, 3, padding=4, dilation=4), nn.ReLU(), shape=(1, 128, 48, 48)),
    "unfold": lambda: (lambda x: F.unfold(x, 3, padding=1), (randn(2, 32, 56, 56),)),
    "to_channels_last": lambda: (lambda x: x.contiguous(memory_format=torch.channels_last), (feature_maps(),)),
    "sum_over_two_layouts": lambda: (
        lambda x, y: (x * y).sum((0, 2, 3)),
        (feature_maps(), feature_maps().contiguous(memory_format=torch.channels_last)),
    ),
    "small_batched_products": lambda: (lambda a, b: a @ b, (randn(2000, 12, 16), randn(2000, 16, 12))),
    "global_pooling": lambda: (lambda x: F.adaptive_avg_pool2d(x, 1), (randn(16, 1280, 7, 7),)),
    "symbolic_roll": lambda: after_a_first_call(lambda x: x.roll(3, 1), (randn(800, 1000),), (randn(800, 1001),)),
    "bilinear_enlarging": lambda: (lambda x: F.interpolate(x, (150, 150), mode="bilinear"), (randn(1, 32, 75, 75),)),
    "bilinear_shrinking": lambda: (lambda x: F.interpolate(x, (224, 224), mode="bilinear"), (randn(4, 3, 375, 500),)),
    "selected_columns": lambda: (lambda x, at: x.index_select(1, at), (randn(2000, 500), randint(500, (300,)))),
    "large_windows": lambda: (lambda x: F.max_pool2d(x, 13, 1, 6), (randn(1, 256, 20, 20),)),
    "group_norm_nhwc": lambda: (
        lambda x, weight: F.silu(F.group_norm(x, 32, weight, weight)),
        (randn(2, 320, 32, 32).contiguous(memory_format=torch.channels_last), randn(320)),
    ),
    "scattered_rows": lambda: (
        lambda x, at: torch.zeros(1000, 64).index_add(0, at, x),
        (randn(20_000, 64), randint(1000, (20_000,))),
    ),
    "sharp_attention": lambda: (attend, attention_of(384, sharpness=20)),
    "softmax_512_after_5": lambda: after_a_first_call(
        lambda x: x.softmax(-1), (randn(12, 5, 5),), (randn(12, 512, 512),)
    ),
    "attention_512_after_5": lambda: after_a_first_call(attend, attention_of(5), attention_of(512)),
    "linear_512_after_5": lambda: linear_after_5_rows(512),
    **{f"bags_{mode}": functools.partial(bags, mode) for mode in ("sum", "mean", "max")},
    "bags_of_wide_rows": lambda: bags("sum", 100_000, 512),
}
