"""Checks the wheel that is named, in an environment that has only it and NumPy. `tools/check wheel` runs this."""

import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TEXT = """
!x = !fuse.tensor<[n, 64], f32>
!w = !fuse.tensor<[64, 64], f32>
fuse.graph @main(%x: !x, %w: !w {fuse.frozen}) -> !x {
  %product = fuse.matmul %x, %w : (!x, !w) -> !x
  %y = fuse.tan %product : (!x) -> !x
  fuse.return %y : !x
}"""

# The dynamic loader fails on these empty files before it could reach the system's.
HIDDEN = "libLLVM.so.22.1 libMLIR.so.22.1 libsleef.so.3 libjansson.so.4 libzstd.so.1 libgomp.so.1"


def check_contents(wheel):
    # If this fails, `objdump -T` names the functions of a later glibc, and capi/python/link/glibc.c can stand in.
    assert re.fullmatch(r"fuse_mlir-[\d.]+-cp311-abi3-manylinux_2_34_\w+\.whl", wheel.name), wheel.name
    assert wheel.stat().st_size < 100e6
    assert {each.name for each in importlib.metadata.distributions()} == {"fuse-mlir", "numpy"}
    files = importlib.metadata.files("fuse-mlir")
    licences = [file.name for file in files if file.parent.name == "carried"]
    copied = [
        re.match(r"lib[a-z]+", file.name)[0] for file in files if file.parent.name in ("fuse_mlir.libs", "openmp")
    ]
    for library in ["libllvm", "libmlir", *copied]:
        assert any(licence.startswith(library) for licence in licences), f"{library} has no licence"
    assert {"py.typed", "_runtime.pyi", "libfuse-mlir-runtime.a"} <= {file.name for file in files}


def libraries():
    paths = {Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
    return {path for path in paths if path.name.startswith(("lib", "ld-")) and ".so" in path.name}


def check_running():
    import numpy as np

    import fuse_mlir

    def run(command, *arguments):
        return subprocess.check_output([Path(sys.prefix, "bin", command), *arguments], text=True)

    random = np.random.default_rng(0)
    x, w = (random.uniform(-0.2, 0.2, shape).astype(np.float32) for shape in [(4096, 64), (64, 64)])
    Path("net.mlir").write_text(TEXT)
    np.save("x.npy", x)
    np.save("w.npy", w)
    assert "output 0 agrees" in run("fuse-run", "net.mlir", "--input", "x.npy", "--input", "w.npy", "--check")
    assert "func.func" in run("fuse-opt", "net.mlir", "--fuse-fusion-pipeline")
    assert "Sleef" in run("fuse-run", "net.mlir", "--print", "assembly")
    assert subprocess.run([Path(sys.prefix, "bin/fuse-run"), "nowhere.mlir"], capture_output=True).returncode == 1
    run("fuse-run", "net.mlir", "--export", "net", "--weight", "w.npy")

    np.testing.assert_allclose(np.from_dlpack(fuse_mlir.load("net", threads=2)(x)), np.tan(x @ w), atol=1e-5)
    assert "libfuse-mlir.so" not in {path.name for path in libraries()}, "`load` must not load LLVM"
    np.testing.assert_allclose(np.from_dlpack(fuse_mlir.compile(TEXT)(x, w)), np.tan(x @ w), atol=1e-5)
    carried = [path for path in libraries() if re.match("lib(fuse|LLVM|MLIR|sleef|jansson|gomp)", path.name)]
    assert len(carried) == 5, carried
    assert all(path.is_relative_to(Path(sys.prefix).resolve()) for path in carried), carried

    said = subprocess.run([sys.executable, "-c", "from fuse_mlir import export"], capture_output=True, text=True).stderr
    assert "pip install 'fuse-mlir[torch]'" in said, said


if sys.argv[1:]:
    check_contents(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as folder:
        for name in HIDDEN.split():
            Path(folder, name).touch()
        # No compiler or linker is on the path.
        environment = {"PATH": folder, "LD_LIBRARY_PATH": folder, "FUSE_CACHE_DIR": f"{folder}/cache"}
        subprocess.run([sys.executable, os.path.abspath(__file__)], cwd=folder, env=environment, check=True)
    print("The wheel runs alone.")
else:
    check_running()
