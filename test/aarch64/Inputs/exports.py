"""Usage: exports.py BUILD COUNT

Exports the graphs of strategies.mlir and a seeded choice of COUNT others for Arm CPUs, links them with the runtime in
BUILD/aarch64, and has QEMU compare each with its export from the reference mode. Then the same again, with a
program that opens the objects as it runs.
"""

import json
import math
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
CPUS = ["neoverse-n1", "aarch64", "aarch64,neoverse-v2"]
# For `smmla`.
CPU_FOR = {"bytes": CPUS[-1]}
FILES = "contractions layers math movement normalization pointwise-floats pointwise-integers reductions sort symbolic"
FORMATS = {"f32": ("<f4", "f"), "f64": ("<f8", "d"), "i8": ("|i1", "b"), "u8": ("|u1", "B"), "i32": ("<i4", "i")}


def output(*command, **settings):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **settings).stdout


def graphs(path):
    for name, arguments in re.findall(r"^fuse\.graph @(\w+)\(([^)]*)\)", path.read_text("utf-8"), re.MULTILINE):
        yield path, name, ["fuse.frozen" in argument for argument in arguments.split("%")[1:]]


def write_weight(path, buffer, numbers):
    description, code = FORMATS[buffer["dtype"]]
    header = repr({"descr": description, "fortran_order": False, "shape": tuple(buffer["sizes"])}).encode() + b"\n"
    count = math.prod(buffer["sizes"])
    values = [numbers.uniform(-1, 1) if code in "fd" else numbers.randrange(100) for _ in range(count)]
    path.write_bytes(
        b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack(f"<{count}{code}", *values)
    )
    return f"--weight={path}"


def export(tool, folder, number, graph):
    """The row of the driver's table, unless the driver cannot make the graph's inputs."""
    path, name, frozen = graph
    command = [tool, path, "--function", name]
    buffers = json.loads(output(*command, "--explain=json"))["graphs"][0]["buffers"][: len(frozen)]
    command += ["--cpu", CPU_FOR.get(name, CPUS[number % len(CPUS)])]
    weights = [buffer for buffer, is_frozen in zip(buffers, frozen, strict=True) if is_frozen]
    if any(not str(size).isalnum() for each in buffers for size in each["sizes"]):
        return None
    if any(each["dtype"] not in FORMATS for each in weights):
        return None
    numbers = random.Random(number)
    command += [write_weight(folder / f"w{number}_{i}.npy", each, numbers) for i, each in enumerate(weights)]
    fused, reference = f"fused{number}", f"reference{number}"
    output(*command, "--export", folder / fused)
    output(*command, "--export", folder / reference, "--mode", "reference")
    return (
        f'#include "{fused}.h"\n#include "{reference}.h"\n',
        f'{{"{name}", {{"{fused}", "{reference}"}}, {{EXPORT({fused}), EXPORT({reference})}}}},\n',
    )


def opening_runtime(build):
    """A cross build has only the static library, so this adds the sources that it leaves out to its objects."""
    objects = list((build / "aarch64/CMakeFiles/fuse-runtime-parts.dir").rglob("*.o"))
    built = {each.stem for each in objects}
    sources = [each for each in (TESTS.parent / "jit/runtime").glob("*.c") if each.name not in built]
    return [f"-I{TESTS.parent}", '-DFUSE_VERSION="0"', *objects, *sources]


def main(build, count):
    build = Path(build).resolve()
    libraries = build / "aarch64/lib"
    others = [graph for name in FILES.split() for graph in graphs(TESTS / f"run/{name}.mlir")]
    chosen = [
        *graphs(TESTS / "schedule/strategies.mlir"),
        *random.Random(0).sample(others, min(int(count), len(others))),
    ]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = Path(name)
        rows = pool.map(lambda each: export(build / "bin/fuse-run", folder, *each), enumerate(chosen))
        includes, pairs = map("".join, zip(*filter(None, rows), strict=True))
        table = "const struct { const char *name, *paths[2]; const FuseExported *exports[2]; } PAIRS[]"
        (folder / "table.c").write_text(f"{includes}{table} = {{\n{pairs}{{0}}}};\n")
        sources = [folder / "table.c", Path(__file__).with_name("driver.c"), TESTS / "capi/seeded_run.c"]
        flags = ["-O1", "-D_GNU_SOURCE", f"-I{TESTS.parent / 'capi/include'}", f"-L{libraries}", "-fopenmp"]
        programs = {
            "linked": ["-DEXPORT(name)=&name##_exported", *folder.glob("*.o"), "-lfuse-mlir-runtime"],
            "opener": ["-DEXPORT(name)=0", "-DOPENS", *opening_runtime(build), "-Wl,--no-as-needed", "-lgcc_s"],
        }

        def link(name):
            output(
                "aarch64-linux-gnu-gcc",
                *flags,
                *sources,
                *programs[name],
                "-l:libsleef.so.3",
                "-lm",
                "-o",
                folder / name,
            )

        def emulate(name, cpu):
            command = [
                "qemu-aarch64",
                "-cpu",
                cpu,
                "-L",
                "/usr/aarch64-linux-gnu",
                "-E",
                f"LD_LIBRARY_PATH={libraries}",
            ]
            return subprocess.run([*command, folder / name], cwd=folder, check=False, capture_output=True, text=True)

        list(pool.map(link, programs))
        *new, old = pool.map(emulate, [*programs, "linked"], ["max", "max", "cortex-a72"])
    print(*(run.stdout + run.stderr for run in new), sep="", end="")
    if set(re.findall(r"was exported for the CPU (.*);", old.stdout)) != {"'neoverse-n1', and this one lacks dotprod"}:
        return (
            f"an older CPU should refuse only code that is all for a newer one, but printed:\n{old.stdout}{old.stderr}"
        )
    return any(run.returncode for run in new)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
