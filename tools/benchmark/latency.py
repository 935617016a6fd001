"""What a call costs beyond its kernels, from C and from Python, and what compiling costs."""

import functools
import subprocess
from pathlib import Path
from typing import Any

import torch
from contest import Call, Function, take_turns

PROGRAM = Path(__file__).parents[2] / "build/bin/fuse-latency"


def _python_rows(dynamic: bool) -> str:
    torch.compiler.reset()
    x, y = torch.ones(4), torch.ones(4)

    def do_nothing(*_: Any) -> Function:
        return lambda *_: [x]

    # Each has a function of its own, so that neither waits for the other's guards.
    calls: dict[str, Call] = {
        "nothing": functools.partial(torch.compile(lambda x, y: x + y, backend=do_nothing, dynamic=dynamic), x, y),
        "fuse": functools.partial(torch.compile(lambda x, y: x + y, backend="fuse", dynamic=dynamic), x, y),
    }
    with torch.no_grad():
        for call in calls.values():
            call()
        times = {name: 1e6 * time for name, time in take_turns(calls).items()}
    return (
        f"| `x + y` of four elements from Python, {'symbolic' if dynamic else 'static'} size | "
        f"{times['fuse'] - times['nothing']:.1f} µs more than the {times['nothing']:.1f} µs of a backend that does "
        "nothing |\n"
    )


def table() -> str:
    if not PROGRAM.exists():
        raise SystemExit(f"{PROGRAM} is missing; tools/demo builds it")
    native = subprocess.run([PROGRAM], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    return "| What | Time |\n|---|--:|\n" + native + _python_rows(dynamic=False) + _python_rows(dynamic=True)
