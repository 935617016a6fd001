"""Usage: each_pass.py PLUGIN FILE

Runs each of our passes alone, in fuse-opt and in stock mlir-opt with the plugin, and compares what they give.
"""

import re
import subprocess
import sys
from pathlib import Path

PRINTING = ["--mlir-print-debuginfo", "--mlir-print-local-scope"]


def output(*command, text=""):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout, done.stderr


def main(plugin, path):
    stock = ["mlir-opt", f"--load-dialect-plugin={plugin}", f"--load-pass-plugin={plugin}"]
    waiting = set(re.findall(r"^ +--(fuse-[\w-]+)", output("fuse-opt", "--help")[0], re.MULTILINE))

    def run(passes, text):
        options = [f"--pass-pipeline=builtin.module({passes})", *PRINTING]
        ours = output("fuse-opt", *options, text=text)
        if output(*stock, *options, text=text) != ours:
            sys.exit(f"{passes} differs")
        waiting.discard(passes.split("{")[0])
        return ours[0]

    # The pipeline of the JIT gives each of its passes an input that it can take.
    dump = output("fuse-opt", "--fuse-executable-pipeline", "--dump-pass-pipeline", path)[1]
    listed = dump[dump.index("builtin.module(") + len("builtin.module(") : dump.rindex(")")]
    stages = [Path(path).read_text("utf-8")]
    for passes in re.findall(r"[\w-]+(?:\{(?:[^{}]|\{[^}]*\})*\})?", listed):
        stages.append(run(passes, stages[-1]))
    run("fuse-finish", run("fuse-codegen", stages[0]))
    # Each of the others runs on the graph and on its kernels.
    kernels = next(stage for stage in stages if "fuse.kernel " in stage)
    for name in sorted(waiting):
        for text in [stages[0]] if name.endswith("-pipeline") else [stages[1], kernels]:
            run(name, text)
        print(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
