#!/usr/bin/env python3
"""Times backend="fuse" beside its peers, and prints a Markdown table for each suite."""

import argparse
import importlib
import os
import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import chart
import cores
import decoding
import engines
import latency
import overhead
import startup
import torch
from contest import Result, Rules, measure

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs/performance.md"
SUITES = {path.stem: importlib.import_module(f"suites.{path.stem}") for path in sorted(HERE.glob("suites/[a-z]*.py"))}
TABLES = {
    "latency": latency.table,
    "cores": cores.table,
    "decoding": decoding.table,
    "overhead": overhead.table,
    "startup": startup.table,
}


def conditions() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    threads = torch.get_num_threads()
    return (
        f"{model[1] if model else 'An unknown CPU'}, {torch.backends.cpu.get_cpu_capability()}, "
        f"{threads} thread{'s' * (threads != 1)}, PyTorch {torch.__version__}."
    )


def suite_lines(suite: ModuleType, names: list[str], dynamic: bool, speedups: dict[str, float]) -> Iterator[str]:
    results: dict[str, Result] = {}
    rules = Rules(dynamic, getattr(suite, "FREEZE", False))
    yield "| Program | Eager, µs | Inductor, µs | fuse, µs | Speed-up |"
    yield "|---|--:|--:|--:|--:|"
    for name in names:
        torch.manual_seed(0)
        result = results[name] = measure(suite.PROGRAMS[name](), rules)
        cells = [f"`{name}`", *(f"{1e6 * time:,.0f}" for time in result.seconds.values()), f"{result.speedup:.2f}"]
        yield f"| {' | '.join(cells)} |"
    speedups.update({name: result.speedup for name, result in results.items()})
    ours, theirs = (
        statistics.median(each.first_call[who] for each in results.values()) for who in ("fuse", "inductor")
    )
    yield ""
    yield f"The speed-ups' geometric mean is **{statistics.geometric_mean(speedups.values()):.2f}**."
    yield f"The median first call takes **{ours:.2f} s**, against {theirs:.2f} s for Inductor."


def update_page(section: str, text: str) -> None:
    """Replaces what stands between the section's two comments, which a new suite gets at the end."""
    start, end = f"<!-- {section} -->\n", f"<!-- end of {section} -->\n"
    page = PAGE.read_text("utf-8")
    if start not in page:
        page += f"\n## {section.capitalize()}\n\n{start}{end}"
    PAGE.write_text(f"{page[: page.index(start)]}{start}{text}{page[page.index(end) :]}", "utf-8")


def run_suite(name: str, programs: list[str], options: argparse.Namespace) -> None:
    speedups: dict[str, float] = {}
    lines, has_engines = [], hasattr(SUITES[name], "TUNED")
    print(f"\n## {name}\n")
    for line in (engines.suite_lines if has_engines else suite_lines)(
        SUITES[name], programs, options.dynamic, speedups
    ):
        print(line, flush=True)
        lines.append(line)
    if options.docs:
        peers = "fastest peer, with frozen weights" if has_engines else "faster of eager PyTorch and Inductor"
        title = f"{name.capitalize()}: speed-up over the {peers}"
        picture = PAGE.with_name(f"performance-{name}.svg")
        picture.write_text(chart.draw(title, speedups), "utf-8")
        update_page(name, "\n".join([f"![{title}]({picture.name})\n", *lines, conditions(), ""]))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"only these programs, or these suites: {', '.join([*SUITES, *TABLES])}"
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--dynamic", action="store_true", help="compile for symbolic sizes")
    parser.add_argument("--docs", action="store_true", help="put the tables and charts in docs/performance.md")
    options = parser.parse_args()
    programs = {program for suite in SUITES.values() for program in suite.PROGRAMS}
    for name in set(options.names) - {*SUITES, *TABLES}:
        if name not in programs:
            parser.error(f"there is no suite or program {name!r}; the programs are {', '.join(sorted(programs))}")
        if options.docs:
            parser.error("--docs takes whole suites")
    if options.docs and "serving" in (options.names or SUITES) and engines.installed() != engines.ENGINES:
        parser.error(f"the page's table of serving needs these packages: {', '.join(engines.ENGINES)}")
    if options.docs and options.dynamic:
        parser.error("the page's tables are for static sizes")
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    wanted = set(options.names or [*SUITES, *TABLES])
    torch.set_num_threads(options.threads)
    print(conditions())
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=f"{cache}/inductor", FUSE_CACHE_DIR=f"{cache}/fuse")
        for backend in ("inductor", "fuse") if wanted - {*TABLES, "serving"} else ():  # Start-up is no program's cost.
            torch.compile(lambda x: x.cos() * 2, backend=backend)(torch.ones(100))
        for name, suite in SUITES.items():
            if programs := [program for program in suite.PROGRAMS if {name, program} & wanted]:
                run_suite(name, programs, options)
        for name in (name for name in TABLES if name in wanted):
            table = TABLES[name]()
            print(f"\n## {name}\n\n{table}", end="")
            if options.docs:
                update_page(name, f"{table}\n{conditions()}\n")


if __name__ == "__main__":
    main()
