"""Usage: peak.py CPU PIPES LEAST < ASSEMBLY

Has llvm-mca run the loop with the most FMAs, and fails unless that keeps the share LEAST of the CPU's FMA pipes busy.
"""

import re
import subprocess
import sys

ITERATIONS = 200


def main(cpu, pipes, least):
    loops = re.finditer(r"^(\.LBB\w+):.*\n((?:\t.*\n|\s+//.*\n)+?\t\S+\t.*\1\n)", sys.stdin.read(), re.MULTILINE)
    body = max((loop[0] for loop in loops), key=lambda text: text.count("fmla"))
    command = ["llvm-mca", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
    report = subprocess.run(command, input=body, capture_output=True, text=True, check=True).stdout
    cycles = int(re.search(r"Total Cycles:\s+(\d+)", report)[1]) / ITERATIONS
    share = body.count("fmla") / int(pipes) / cycles
    print(f"{cpu}: {body.count('fmla')} FMAs in {cycles:.1f} cycles, {share:.0%} of the peak")
    return 0 if share >= float(least) else f"the loop is too slow:\n{body}"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
