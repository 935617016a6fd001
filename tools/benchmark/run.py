#!/usr/bin/env python3
"""Times backend="fuse" beside eager PyTorch and Inductor, in turns in one process, and prints a Markdown table."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from programs import PROGRAMS

ROUNDS = 15
SECONDS_A_ROUND = 0.02

Call = Callable[[], Any]


def seconds(call: Call, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def take_turns(calls: dict[str, Call]) -> dict[str, float]:
    """The median seconds a call. Turns spread the machine's noise over all contestants."""
    repeats = {name: 1 + int(SECONDS_A_ROUND / seconds(call, 3)) for name, call in calls.items()}
    rounds = [{name: seconds(call, repeats[name]) for name, call in calls.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def measure(name: str, dynamic: bool) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds a call, and seconds for the first call, by contestant."""
    torch.manual_seed(0)
    torch.compiler.reset()
    function, arguments = PROGRAMS[name]()
    inductor = torch.compile(function, backend="inductor", dynamic=dynamic)
    fuse = torch.compile(function, backend="fuse", dynamic=dynamic, options={"fallback": False})
    calls: dict[str, Call] = {
        "eager": lambda: function(*arguments),
        "inductor": lambda: inductor(*arguments),
        "fuse": lambda: fuse(*arguments),
    }
    first = {contestant: seconds(call) for contestant, call in calls.items()}
    expected = calls["eager"]()
    tolerance = 1e-2 if expected.element_size() == 2 else 1e-3
    torch.testing.assert_close(calls["fuse"](), expected, rtol=tolerance, atol=tolerance)
    return take_turns(calls), first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of: {', '.join(PROGRAMS)}")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--dynamic", action="store_true", help="compile for symbolic sizes")
    options = parser.parse_args()
    for name in set(options.names) - set(PROGRAMS):
        parser.error(f"there is no program {name!r}")
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    speedups, sooner = [], []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        for backend in ("inductor", "fuse"):  # Start-up is no program's cost.
            torch.compile(lambda x: x.cos() * 2, backend=backend)(torch.ones(100))
        print("| Program | Eager, µs | Inductor, µs | fuse, µs | Speed-up |\n|---|--:|--:|--:|--:|")
        for name in options.names or PROGRAMS:
            times, first = measure(name, options.dynamic)
            speedups.append(min(times["eager"], times["inductor"]) / times["fuse"])
            sooner.append((first["inductor"], first["fuse"]))
            cells = " | ".join(f"{duration * 1e6:.0f}" for duration in times.values())
            print(f"| `{name}` | {cells} | {speedups[-1]:.2f} |", flush=True)
    waits = [statistics.median(column) for column in zip(*sooner, strict=True)]
    print(f"\nSpeed-up: geometric mean {statistics.geometric_mean(speedups):.2f}, least {min(speedups):.2f}.")
    print(f"Median first call: Inductor {waits[0]:.2f} s, fuse {waits[1]:.2f} s.")


if __name__ == "__main__":
    main()
