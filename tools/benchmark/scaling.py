#!/usr/bin/env python3
"""Time legalizing, partitioning and fusing graphs of 10,000 and 100,000 nodes, written in reverse order."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

SIZES = (10_000, 100_000)
PASSES = "legalize partition=unsupported=fuse.sin functionalize simplify lower prepare-linalg form-kernels".split()
UNSUPPORTED_EVERY = 97


class Graph:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(self, op: str, *operands: str, types: str = "") -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(
            f"{name} = fuse.{op} {', '.join(operands)} : ({types or ', '.join(['!t'] * len(operands))}) -> !t"
        )
        return self.add("sin", name) if len(self.lines) % UNSUPPORTED_EVERY == 0 else name

    def scaled(self, operand: str) -> str:
        """No two of these can be merged."""
        name = f"%c{len(self.lines)}"
        self.lines.append(f"{name} = fuse.constant {len(self.lines)}.5 : f64")
        return self.add("mul", operand, name, types="!t, f64")

    def text(self, result: str) -> str:
        body = "\n".join(reversed(self.lines))
        return (
            f"!t = !fuse.tensor<[64], f32>\nfuse.graph @main(%x: !t) -> !t {{\n{body}\nfuse.return {result} : !t\n}}\n"
        )


def chain(graph: Graph, nodes: int) -> str:
    value = "%x"
    while len(graph.lines) < nodes:
        value = graph.add("neg", value)
    return value


def diamonds(graph: Graph, nodes: int) -> str:
    value = "%x"
    while len(graph.lines) < nodes:
        value = graph.add("add", graph.add("neg", value), graph.add("abs", value))
    return value


def wide(graph: Graph, nodes: int) -> str:
    """One value with a third of the nodes as its users, which a tree then sums."""
    hub = graph.add("neg", "%x")
    values = [graph.scaled(hub) for _ in range(nodes // 3)]
    for first in range(0, 2 * len(values) - 2, 2):
        values.append(graph.add("add", *values[first : first + 2]))
    return values[-1]


def seconds(tool: str, build: Callable[[Graph, int], str], nodes: int) -> float:
    """In our passes, without parsing and printing: the least of three runs."""
    graph = Graph()
    flags = "--mlir-disable-threading --verify-each=false --mlir-timing --mlir-output-format=json -o /dev/null"
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(graph.text(build(graph, nodes)))
        file.flush()
        command = [tool, file.name, *flags.split(), *(f"--fuse-{name}" for name in PASSES)]
        reports = [json.loads(subprocess.run(command, check=True, capture_output=True).stderr) for _ in range(3)]
    return float(
        min(sum(row["wall"]["duration"] for row in rows if row.get("name", "").startswith("fuse-")) for rows in reports)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fuse-opt", default=str(Path(__file__).parents[2] / "build/bin/fuse-opt"))
    tool = parser.parse_args().fuse_opt
    print(f"| Graph | {' | '.join(f'{size:,} nodes' for size in SIZES)} | Ratio |\n|---|--:|--:|--:|")
    for build in (chain, diamonds, wide):
        small, large = (seconds(tool, build, size) for size in SIZES)
        print(f"| {build.__name__} | {small:.2f} s | {large:.2f} s | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
