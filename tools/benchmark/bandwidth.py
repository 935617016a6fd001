"""How near each kernel comes to the time that merely moving its bytes takes."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from contest import Function, Rules, take_turns

import fuse_mlir

LINE_BYTES = 64
# A kernel that moves less than this is bound by the cost of starting, not by memory.
LEAST_BYTES = 1 << 18
# A kernel and its limit are timed apart, so each takes its best of this many turns.
TURNS = 3


@functools.cache
def _mover() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/stream.so"
        flags = ["-O2", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["gcc", *flags, Path(__file__).with_name("stream.c"), "-o", library], check=True)
        move = ctypes.CDLL(library).moveLines
    move.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int]
    return move


def limit_seconds(read: int, written: int) -> float:
    """Measured for these sizes, since they decide which cache serves them. The cost of a call is taken off."""
    source, target = torch.ones(read, dtype=torch.uint8), torch.ones(written, dtype=torch.uint8)

    def mover(reads: int, writes: int, threads: int) -> Function:
        return functools.partial(_mover(), source.data_ptr(), reads, target.data_ptr(), writes, threads)

    times = take_turns(
        {"move": mover(read // LINE_BYTES, written // LINE_BYTES, torch.get_num_threads()), "call": mover(0, 0, 1)}
    )
    return times["move"] - times["call"]


def _limits_and_times(function: Function, arguments: tuple[Any, ...], rules: Rules) -> list[tuple[float, float]]:
    with torch.no_grad():
        explanation = fuse_mlir.explain(
            function, *arguments, profile=True, dynamic=rules.dynamic, options=rules.options
        )
    return [
        (limit_seconds(*(sum(use["bytes"] for use in kernel[side]) for side in ("reads", "writes"))), kernel["seconds"])
        for kernel in explanation.kernels
        if kernel["bytes"] >= LEAST_BYTES and kernel["seconds"]
    ]


def kernel_shares(function: Function, arguments: tuple[Any, ...], rules: Rules) -> list[float]:
    """For each kernel that moves enough bytes, its limit over its measured time."""
    turns = [_limits_and_times(function, arguments, rules) for _ in range(TURNS)]
    return [min(limit for limit, _ in pairs) / min(time for _, time in pairs) for pairs in zip(*turns, strict=True)]
