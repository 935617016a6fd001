#!/usr/bin/env python3
"""Runs PyTorch's own operator samples (OpInfo) through backend="fuse", and compares each result with eager's.

With --page, it also writes the page that lists what is compiled.
"""

import argparse
import itertools
import math
import sys
import textwrap
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import fuse_mlir
from fuse_mlir.layouts import DTYPES

MOST_SAMPLES = 200
# An operator that falls back is given this many samples to compile one.
MOST_TRIES = 12
# Eager leaves the order of ties open for these, so only their values are compared.
TIES_OPEN = frozenset({"topk", "sort", "kthvalue", "median", "nanmedian", "mode"})

VERDICTS = ("compiled", "compiled for some arguments", "fell back", "wrong", "not comparable")
COMPILED, MIXED, FELL_BACK, WRONG, NOT_COMPARABLE = VERDICTS


class Outcome(NamedTuple):
    verdict: str
    notes: list[str]
    """The ops that ran in PyTorch, or what was wrong, or which 16-bit samples are nearer to f64 than eager is."""


def operators(dtype: torch.dtype) -> list[Any]:
    """Those whose results eager defines: not uninitialized memory, nor the positions of ties."""
    supported = [op for op in op_db if dtype in op.supported_dtypes("cpu") and "empty" not in op.name]
    return [op for op in supported if op.name != "argsort" or dtype == torch.float32]


def distance(results: Any, exact: Any) -> float:
    """The root of the summed squares of the errors."""
    pairs = zip(tree_leaves(results), tree_leaves(exact), strict=True)
    return math.sqrt(sum((a.double() - b).nan_to_num(0).square().sum() for a, b in pairs if a.shape == b.shape))


def compare(function: Callable[..., Any], sample: Any, backend: str) -> str | None:
    """Raises if the result is wrong. Returns a note if it differs from eager's only by being more exact."""
    arguments = (sample.input, *sample.args)
    torch.compiler.reset()
    dtype = getattr(tree_leaves(arguments)[0], "dtype", None)
    tolerance: dict[str, Any] = {"rtol": 1e-4, "atol": 1e-4} if dtype == torch.float32 else {}

    def call(callee: Callable[..., Any], convert: Callable[[torch.Tensor], torch.Tensor] = lambda x: x) -> Any:
        positional, named = tree_map_only(torch.Tensor, convert, (arguments, sample.kwargs))
        return callee(*positional, **named)

    want = call(function)
    got = call(torch.compile(function, backend=backend, fullgraph=True, dynamic=False))
    try:
        torch.testing.assert_close(got, want, equal_nan=True, **tolerance)
    except AssertionError:
        if dtype not in (torch.float16, torch.bfloat16):
            raise
        # This still compares sizes, dtypes and where the NaNs are.
        torch.testing.assert_close(got, want, equal_nan=True, rtol=0, atol=torch.finfo(dtype).max)
        exact = call(function, lambda x: x.double() if x.is_floating_point() else x)
        ours, eagers = distance(got, exact), distance(want, exact)
        if ours > eagers:
            raise
        return f"{ours:.3g} from f64, where eager is {eagers:.3g}"
    return None


def has_work(sample: Any) -> bool:
    """With empty operands, or a single element, PyTorch often needs no kernel, whatever the operator."""
    sizes = [leaf.numel() for leaf in tree_leaves((sample.input, sample.args)) if isinstance(leaf, torch.Tensor)]
    return 0 not in sizes and max(sizes, default=2) > 1


def judge(op: Any, dtype: torch.dtype, seed: int, count: int) -> Outcome:
    """Samples that PyTorch's own backend `aot_eager` gets wrong, or cannot trace, are left out."""

    def function(*arguments: Any, **named: Any) -> Any:
        result = op.op(*arguments, **named)
        return result[0] if op.name in TIES_OPEN and isinstance(result, tuple) else result

    torch.manual_seed(seed)
    samples = list(itertools.islice(op.sample_inputs("cpu", dtype), MOST_SAMPLES))
    order = sorted(torch.randperm(len(samples)).tolist(), key=lambda index: not has_work(samples[index]))
    compared, compiles, left, notes = False, False, set[str](), []
    for tried, index in enumerate(order[: max(count, MOST_TRIES)]):
        if tried >= count and (compiles or not left or not has_work(samples[index])):
            break
        fuse_mlir.reset_counters()
        try:
            note = compare(function, samples[index], "fuse")
        except Exception as fault:
            try:
                compare(function, samples[index], "aot_eager")
            except Exception:
                continue
            return Outcome(WRONG, [f"sample {index}: {textwrap.shorten(str(fault), 300)}"])
        totals = fuse_mlir.counters()
        compared = True
        compiles |= has_work(samples[index]) and totals.kernels > 0 and not totals.fallbacks + totals.calls
        left.update(totals.fallbacks + totals.calls)
        notes += [f"sample {index} is {note}"] if note else []
    if left:
        names = sorted({name.removeprefix("aten.").split(".")[0] for name in left})
        return Outcome(MIXED if compiles else FELL_BACK, names)
    return Outcome(COMPILED if compared else NOT_COMPARABLE, notes)


def summary(outcomes: dict[str, Outcome]) -> str:
    tally = Counter(outcome.verdict for outcome in outcomes.values())
    share = tally[COMPILED] / max(1, tally.total() - tally[NOT_COMPARABLE])
    return ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS) + f"; {share:.0%} wholly compiled"


def page(outcomes: dict[str, Outcome], command: str) -> str:
    def listed(names: list[str]) -> str:
        return ", ".join(f"`{name}`" for name in sorted(names))

    def paragraph(verdict: str) -> str:
        names = listed([name for name, outcome in outcomes.items() if outcome.verdict == verdict])
        return textwrap.fill(names, 120, break_on_hyphens=False)

    def table(verdict: str) -> str:
        by_cause = defaultdict(list)
        for name, outcome in outcomes.items():
            if outcome.verdict == verdict:
                by_cause[listed(outcome.notes)].append(name)
        rows = sorted(f"| {listed(names)} | {cause} |" for cause, names in by_cause.items())
        return "\n".join(["| Operators | The ATen ops that run in PyTorch |", "|---|---|", *rows])

    introduction = (
        f"PyTorch {torch.__version__.split('+')[0]}'s operators, by the names of its test suite, as `{command}` "
        f"finds them on their own samples: {summary(outcomes)}. Other arguments or dtypes can fall on the other "
        "side; [the log](pytorch.md#seeing-what-happened) then gives the reason."
    )
    parts = [
        "<!-- Generated by tools/operators.py. -->\n# PyTorch's operators",
        textwrap.fill(introduction, 120),
        f"## Compiled\n\n{paragraph(COMPILED)}",
        f"## Compiled, but not with all arguments\n\n{table(MIXED)}",
        f"## Run in PyTorch, at least in part\n\n{table(FELL_BACK)}",
        "## Not comparable\n\nDynamo cannot trace these samples as one graph, or their results are random.",
        paragraph(NOT_COMPARABLE),
    ]
    return "\n\n".join(parts) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these operators")
    parser.add_argument("--dtype", default="float32", choices=[str(d)[6:] for d in DTYPES])
    parser.add_argument("--samples", type=int, default=3, help="samples an operator")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--page", type=Path, help="such as docs/operators.md")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    dtype = getattr(torch, options.dtype)
    chosen = [op for op in operators(dtype) if not options.names or {op.name, op.full_name} & set(options.names)]
    for name in set(options.names) - {name for op in chosen for name in (op.name, op.full_name)}:
        parser.error(f"there is no operator {name!r} for {options.dtype}")
    outcomes = {}
    for op in chosen:
        outcome = outcomes[op.full_name] = judge(op, dtype, options.seed, options.samples)
        if outcome.notes:
            print(f"{outcome.verdict}: {op.full_name}: {'; '.join(outcome.notes)}", flush=True)
    print(summary(outcomes))
    if any(outcome.verdict == WRONG for outcome in outcomes.values()):
        return 1
    if options.page:
        options.page.write_text(page(outcomes, " ".join(["tools/operators.py", *sys.argv[1:]])))
    return 0


if __name__ == "__main__":
    sys.exit(main())
