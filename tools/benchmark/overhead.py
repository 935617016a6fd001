"""What a call of a small model costs before its first kernel, when the call before it has emptied the caches."""

import statistics
from collections.abc import Callable
from typing import Any

import torch
from contest import Rules
from suites.models import PROGRAMS

MODELS = ("mobilenet_v3_small", "minilm_64_tokens", "llama_32_tokens")
CALLS = 25


def _microseconds(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[float, float]:
    """In Dynamo's guards, and from when Dynamo has fetched the weights to the first kernel."""
    with torch.profiler.profile() as profile:
        for _ in range(CALLS):
            function(*arguments)
    guards, fetches, kernels = (
        [event.time_range for event in profile.events() if event.name.startswith(name)]
        for name in ("TorchDynamo Cache Lookup", "Pregraph bytecode", "fuse.")
    )
    waits = [min(kernel.start for kernel in kernels if kernel.start > fetch.end) - fetch.end for fetch in fetches]
    longest = sorted(lookup.elapsed_us() for lookup in guards)[-CALLS:]  # Frames around the model have lookups too.
    return statistics.median(longest), statistics.median(waits)


@torch.no_grad()
def table() -> str:
    lines = ["| Model | Dynamo's guards, µs | The backend, µs | With `freeze`, µs |", "|---|--:|--:|--:|"]
    for name in MODELS:
        program, times = PROGRAMS[name](), []
        assert not callable(program)
        for freeze in (False, True):
            torch.compiler.reset()
            function = Rules(dynamic=False, freeze=freeze).compile("fuse", program[0])
            function(*program[1])
            times.append(_microseconds(function, program[1]))
        (guards, plain), (_, frozen) = times
        lines.append(f"| `{name}` | {guards:.0f} | {plain:.0f} | {frozen:.0f} |")
    return "\n".join(lines) + "\n"
