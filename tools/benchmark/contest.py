"""Times one program under eager PyTorch, Inductor and backend="fuse", in turns in one process.

A suite is a module in `suites/` that defines:

    PROGRAMS   from a name to a function that makes a Program
    FREEZE     optional: whether both compilers may treat weights as constants
    TUNED      only if its peers are the inference engines of `engines.py`: the programs that were used for tuning
"""

import dataclasses
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import config as inductor_config
from torch.utils._pytree import tree_leaves

ROUNDS = 15
SECONDS_A_ROUND = 0.02

Function = Callable[..., Any]
Call = Callable[[], Any]

Program = tuple[Function, tuple[Any, ...]] | Callable[[Callable[[Function], Function]], Call]
"""A function and its arguments, which run without gradients. A program with state, such as a training step, is
instead given each contestant's way to compile a function, and returns a call with state of its own."""


@dataclasses.dataclass(frozen=True)
class Rules:
    dynamic: bool
    freeze: bool

    @property
    def options(self) -> dict[str, Any]:
        return {"fallback": False, "freeze": self.freeze}

    def compile(self, contestant: str, function: Function) -> Function:
        if contestant == "eager":
            return function
        options = self.options if contestant == "fuse" else None
        return torch.compile(function, backend=contestant, dynamic=self.dynamic, options=options)


@dataclasses.dataclass
class Result:
    seconds: dict[str, float]
    first_call: dict[str, float]
    """With cold caches."""

    @property
    def speedup(self) -> float:
        return min(self.seconds["eager"], self.seconds["inductor"]) / self.seconds["fuse"]


def seconds(call: Call, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def take_turns(calls: dict[str, Call], count: int = ROUNDS, pause: float = 0) -> dict[str, float]:
    """The median seconds a call. Turns spread the machine's noise over all contestants.

    A pause lets the threads of the one before stop spinning. A call that is not timed then wakes the next one's.
    """

    def turn(name: str) -> float:
        if pause:
            time.sleep(pause)
            calls[name]()
        return seconds(calls[name], repeats[name])

    repeats = {name: 1 + int(SECONDS_A_ROUND / seconds(call, 3)) for name, call in calls.items()}
    rounds = [{name: turn(name) for name in calls} for _ in range(count)]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def check(results: Any, expected: Any) -> None:
    for result, wanted in zip(tree_leaves(results), tree_leaves(expected), strict=True):
        tolerance = 2e-2 if wanted.element_size() == 2 else 1e-3
        typical = wanted.double().abs().nan_to_num(0, 0).mean().item()
        torch.testing.assert_close(result, wanted, rtol=tolerance, atol=tolerance * typical)


def measure(program: Program, rules: Rules) -> Result:
    torch.compiler.reset()
    calls: dict[str, Call] = {}
    first_call, results = {}, {}
    with torch.set_grad_enabled(callable(program)):
        for contestant in ("eager", "inductor", "fuse"):
            torch.manual_seed(0)
            way = functools.partial(rules.compile, contestant)
            calls[contestant] = program(way) if callable(program) else functools.partial(way(program[0]), *program[1])
            start = time.perf_counter()
            with inductor_config.patch(freezing=rules.freeze and contestant == "inductor"):
                results[contestant] = calls[contestant]()
            first_call[contestant] = time.perf_counter() - start
        check(results["fuse"], results["eager"])
        results.clear()
        return Result(take_turns(calls), first_call)
