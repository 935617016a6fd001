#!/usr/bin/env python3
"""Checks that each folder of pipeline/ includes only what the table in docs/architecture.md allows it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
ALWAYS = ("dialect/", "generated/", "jit/runtime/abi.h", "pipeline/pass.h", "pipeline/passes.h")


def read_table() -> dict[str, set[str]]:
    """A folder may include those that it names, and all that they may. They stand above it, so there is no cycle."""
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    allowed: dict[str, set[str]] = {}
    for row in page.partition("| Folder in `pipeline/`")[2].partition("\n\n")[0].splitlines()[2:]:
        folders, _, others = (re.findall(r"`(\w+)/?`", cell) for cell in row.split("|")[1:4])
        reach = {name for other in others for name in allowed[other]}
        allowed |= {folder: reach | {folder} for folder in folders}
    return allowed


def faults() -> Iterator[str]:
    allowed = read_table()
    for path in sorted(ROOT.glob("pipeline/*/*.[ch]*")):
        folders = tuple(f"pipeline/{name}/" for name in allowed.get(path.parent.name, ()))
        if not folders:
            yield f"{path.relative_to(ROOT)}: its folder is not in the table"
        for header in re.findall(r'^#include "(.*)"', path.read_text("utf-8"), re.MULTILINE):
            if not header.startswith(ALWAYS + folders):
                yield f"{path.relative_to(ROOT)} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
