"""Usage: same_bits.py FILE PREFIX FUNCTION [OPTION]...

Fails unless the function gives the same bits in a profile that runs each kernel alone, and on any number of threads.
"""

import subprocess
import sys
from pathlib import Path

RUNS = [["--profile", "--model-cores=2"], *([f"--threads={count}"] for count in (1, 2, 3, 5))]


def main(file, prefix, function, *options):
    output = Path(f"{prefix}.npy")
    results = set()
    for run in RUNS:
        command = ["fuse-run", file, "--function", function, "--output", output, *options, *run]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        results.add(output.read_bytes())
    return 0 if len(results) == 1 else f"{function} gave {len(results)} different results"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
