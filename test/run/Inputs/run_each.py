"""Usage: run_each.py FILE OPTION...

Gives the options to fuse-run for each public function of the file, under a line `@name`. It first takes
the file through fuse-opt, which, unlike the library, verifies the IR after each pass.
"""

import re
import subprocess
import sys
from pathlib import Path


def succeeds(*command):
    return subprocess.run(command, check=False).returncode == 0


def main(path, *options):
    names = re.findall(r"^(?:fuse\.graph|func\.func) @(\w+)", Path(path).read_text("utf-8"), re.MULTILINE)
    failed = (
        [] if names and succeeds("fuse-opt", path, "--fuse-executable-pipeline", "-o", "/dev/null") else ["fuse-opt"]
    )
    for name in names:
        print(f"@{name}", flush=True)
        if not succeeds("fuse-run", path, "--function", name, *options):
            failed.append(name)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
