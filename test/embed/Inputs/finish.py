"""Usage: finish.py PLUGIN FILE [OPTIONS]

Runs @main of a module under mlir-runner: by stock passes alone, and after fuse-codegen-pipeline with and without our
runtime. It prints what the first printed, and fails if another differs.
"""

import re
import subprocess
import sys
from pathlib import Path

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}"
LOWER = (
    "convert-bufferization-to-memref,convert-linalg-to-loops,convert-vector-to-scf,expand-strided-metadata,"
    "lower-affine,convert-scf-to-cf,convert-math-to-llvm,convert-math-to-libm,convert-complex-to-standard,"
    "convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"
)


def output(*command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[:2000]}")
    return done.stdout


def printed(text, libraries=()):
    passes = ["convert-elementwise-to-linalg", BUFFERIZE, LOWER]
    lowered = output("mlir-opt", f"--pass-pipeline=builtin.module({','.join(passes)})", text=text)
    folder = Path(output("llvm-config", "--libdir", text="").strip())
    shared = [folder / "libmlir_runner_utils.so", folder / "libmlir_c_runner_utils.so", *libraries]
    command = ["mlir-runner", "--entry-point-result=void", f"--shared-libs={','.join(map(str, shared))}"]
    return re.sub(r"Unranked Memref.*(sizes = \[.*?\]).*", r"\1", output(*command, text=lowered))


def compiled(plugin, text, options):
    loads = [f"--load-{kind}-plugin={plugin}" for kind in ("dialect", "pass")]
    return output("mlir-opt", *loads, f"--pass-pipeline=builtin.module(fuse-codegen-pipeline{{{options}}})", text=text)


def printed_with(plugin, text, runtime, options=""):
    libraries = [Path(plugin).with_name("libfuse-mlir-runner.so")] * (runtime == "library")
    return printed(compiled(plugin, text, f"runtime={runtime} {options}"), libraries)


def main(plugin, path, options=""):
    text = Path(path).read_text("utf-8")
    wanted = printed(text)
    print(wanted)
    for runtime in ("library", "none"):
        got = printed_with(plugin, text, runtime, options)
        if got != wanted:
            sys.exit(f"with runtime={runtime}, it prints:\n{got}")


if __name__ == "__main__":
    main(*sys.argv[1:])
