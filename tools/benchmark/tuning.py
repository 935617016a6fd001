#!/usr/bin/env python3
"""Tunes a wide spread of shapes, and lists the kernels whose default schedule it beats. Those show where the
cost model is wrong."""

import argparse
import functools
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from contest import take_turns
from torch import nn, randn

import fuse_mlir

Case = tuple[str, Callable[..., Any], tuple[torch.Tensor, ...]]
NOTABLE_GAIN = 1.05

PRODUCTS = [
    (1, 2048, 2048), (1, 576, 1536), (2, 1024, 1024), (4, 768, 3072), (8, 512, 2048), (13, 1000, 1000),
    (32, 576, 1536), (50, 3072, 768), (197, 384, 1152), (512, 512, 512), (1000, 64, 1000), (3000, 96, 24),
    (3136, 64, 256), (10000, 27, 32), (64, 10000, 64), (700, 1500, 900),
]  # fmt: skip
CONVOLUTIONS = [
    (3, 64, 7, 2, 1, 224), (64, 128, 3, 2, 1, 56), (256, 256, 3, 1, 1, 14), (512, 512, 3, 1, 1, 7),
    (32, 32, 3, 1, 1, 112), (96, 96, 3, 2, 96, 112), (144, 144, 3, 1, 144, 56), (240, 240, 5, 1, 240, 14),
    (96, 96, 7, 1, 96, 56), (960, 960, 3, 1, 960, 7),
]  # fmt: skip
ATTENTIONS = [(12, 64, 64, 32), (6, 197, 197, 64), (8, 1024, 1024, 64), (8, 128, 128, 128), (8, 6, 900, 64)]
MATRICES = [(20000, 24), (2000, 197), (256, 768), (40, 20000), (2048, 2048)]
STREAMS: dict[str, Callable[..., Any]] = {
    "add": lambda x, y: x + y,
    "gelu": lambda x, y: F.gelu(x) * y,
    "softmax": lambda x, _: x.softmax(-1),
    "norm": lambda x, y: F.layer_norm(x + y, x.shape[-1:]),
    "row_sums": lambda x, y: (x * y).sum(-1),
    "column_sums": lambda x, _: x.sum(0),
    "transpose": lambda x, _: x.t().contiguous(),
}


def cases() -> Iterator[Case]:
    for m, k, n in PRODUCTS:
        yield f"linear_{m}x{k}x{n}", nn.Linear(k, n).eval(), (randn(m, k),)
        yield f"matmul_{m}x{k}x{n}", F.linear, (randn(m, k), randn(n, k))
    for channels, filters, size, stride, groups, side in CONVOLUTIONS:
        layer = nn.Sequential(nn.Conv2d(channels, filters, size, stride, size // 2, groups=groups), nn.ReLU())
        image = randn(1, channels, side, side).contiguous(memory_format=torch.channels_last)
        yield f"conv_{channels}to{filters}_{size}s{stride}g{groups}_{side}", layer.eval(), (image,)
    for heads, queries, keys, depth in ATTENTIONS:
        operands = tuple(randn(1, heads, rows, depth) for rows in (queries, keys, keys))
        yield f"attention_{heads}x{queries}x{keys}x{depth}", F.scaled_dot_product_attention, operands
    for name, function in STREAMS.items():
        for rows, columns in MATRICES:
            yield f"{name}_{rows}x{columns}", function, (randn(rows, columns), randn(rows, columns))


def schedules(function: Callable[..., Any], inputs: tuple[torch.Tensor, ...], options: dict[str, Any]) -> list[str]:
    kernels = fuse_mlir.explain(function, *inputs, options=options).kernels
    return ["; ".join(kernel["schedules"]) for kernel in kernels]


def gain(case: Case, option: str) -> float:
    name, function, inputs = case
    torch.compiler.reset()
    ways: dict[str, dict[str, Any]] = {"default": {"freeze": True}, "tuned": {"freeze": True, option: True}}
    calls: dict[str, Callable[[], Any]] = {
        way: functools.partial(torch.compile(function, backend="fuse", dynamic=False, options=options), *inputs)
        for way, options in ways.items()
    }
    changes = [
        pair
        for pair in zip(*(schedules(function, inputs, each) for each in ways.values()), strict=True)
        if len({*pair}) > 1
    ]
    if not changes:
        return 1
    for call in calls.values():
        call()
    times = take_turns(calls)
    speedup = times["default"] / times["tuned"]
    if speedup >= NOTABLE_GAIN:
        print(f"{name}: {speedup:.2f}x from {1e6 * times['default']:.0f} us", flush=True)
        for before, after in changes:
            print(f"  - {before}\n  + {after}")
    return speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""], help="only the cases whose names start so")
    parser.add_argument("--rounding", action="store_true", help="also try schedules that change the rounding")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FUSE_CACHE_DIR"] = cache
        chosen = (case for case in cases() if case[0].startswith(tuple(options.prefixes)))
        gains = [gain(case, "tune_rounding" if options.rounding else "tune") for case in chosen]
    print(
        f"{len(gains)} cases gain {statistics.geometric_mean(gains):.3f}x, and at most {max(gains):.2f}x; "
        f"{sum(each >= 1.1 for each in gains)} gain a tenth or more."
    )


if __name__ == "__main__":
    main()
