"""Usage: quoted.py PAGE. Fails unless each part of the page's block of text is in the standard input."""

import sys
from pathlib import Path

output = sys.stdin.read()
block = Path(sys.argv[1]).read_text("utf-8").split("```text\n")[1].split("```")[0]
stale = [part for part in block.split("...") if part not in output]
sys.exit(f"{sys.argv[1]} has\n{stale[0]}\nbut the output is\n{output}" if stale else 0)
