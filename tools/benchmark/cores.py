"""Models the speed-up on many cores, from the measured time of each task."""

from functools import partial

import torch
from suites.models import text, vision

import fuse_mlir

PROGRAMS = {"resnet50": partial(vision, "resnet50"), "bert_384_tokens": partial(text, "bert", 384)}
CORES = (1, 16, 64)


@torch.no_grad()
def table() -> str:
    lines = ["| Program | 1 core, ms | Model of 16 cores | Model of 64 cores |", "|---|--:|--:|--:|"]
    for name, make in PROGRAMS.items():
        torch.manual_seed(0)
        program = make()
        assert not callable(program)
        function, arguments = program
        one, *many = (
            sum(graph["seconds"] for graph in explanation.graphs)
            for explanation in (
                fuse_mlir.explain(function, *arguments, profile=True, model_cores=count, options={"freeze": True})
                for count in CORES
            )
        )
        lines.append(f"| `{name}` | {1e3 * one:.1f} | {' | '.join(f'{one / time:.1f} times' for time in many)} |")
    return "\n".join(lines) + "\n"
