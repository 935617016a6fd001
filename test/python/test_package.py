"""What the package loads, and how it gets on with the other libraries of a process."""

import subprocess
import sys
import textwrap

import pytest

import fuse_mlir

COMPILE = """
    import fuse_mlir, numpy as np
    exp = fuse_mlir.compile('''func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = math.exp %x : tensor<?xf32>
      return %y : tensor<?xf32>
    }''', threads=3)
"""

OURS = f"""{COMPILE}
    assert (np.from_dlpack(exp(np.zeros(1 << 22, np.float32))) == 1).all()
"""

LLVMLITE = """
    import ctypes, llvmlite.binding as llvm
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly("define i32 @answer() { ret i32 42 }")
    engine = llvm.create_mcjit_compiler(module, llvm.Target.from_default_triple().create_target_machine())
    assert ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("answer"))() == 42
"""

TRITON = """
    from triton._C.libtriton import ir
    context = ir.context()
    ir.load_dialects(context)
    assert "module" in str(ir.builder(context).create_module())
"""


def output_of(*parts):
    script = "\n".join(map(textwrap.dedent, parts))
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout.split()


def test_import_loads_nothing_else():
    script = "import sys, fuse_mlir; print(*sorted(m for m in sys.modules if m.startswith(('fuse', 'torch', 'numpy'))))"
    assert output_of(script) == ["fuse_mlir", "fuse_mlir.errors"]


def test_every_public_name_is_there():
    assert all(callable(getattr(fuse_mlir, name)) for name in fuse_mlir.__all__)
    assert set(fuse_mlir.__all__) <= set(dir(fuse_mlir))
    assert not hasattr(fuse_mlir, "nonsense")


def test_name_may_be_first_used_while_dynamo_traces():
    script = """
        import fuse_mlir, torch
        @torch.compile(backend="fuse", fullgraph=True)
        def f(x):
            with fuse_mlir.strict_fusion():
                return x * 2 + 1
        print(f(torch.ones(2)).sum().item(), f(torch.zeros(2)).sum().item(), fuse_mlir.counters().compiles)
    """
    assert output_of(script) == ["6.0", "2.0", "1"]


@pytest.mark.parametrize("is_ours_first", [True, False])
def test_other_copies_of_llvm_work_beside_ours(is_ours_first, monkeypatch):
    monkeypatch.setenv("FUSE_CACHE_DIR", "")
    # Even if they give their symbols to every library.
    exposed = "import os, sys, numpy; sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)"
    parts = [OURS, LLVMLITE, TRITON] if is_ours_first else [TRITON, LLVMLITE, OURS]
    assert output_of(exposed, *parts, *parts, "print('done')") == ["done"]


@pytest.mark.parametrize("is_ours_first", [True, False])
def test_pytorchs_threads_are_shared(is_ours_first, monkeypatch):
    monkeypatch.setenv("FUSE_NUM_THREADS", "3")
    ours = COMPILE, "exp(np.zeros(1 << 22, np.float32))"
    theirs = "import torch; torch.set_num_threads(3)", "torch.zeros(1 << 22).exp()"
    script = ["import os"]
    for prepare, call in (ours, theirs) if is_ours_first else (theirs, ours):
        script += [prepare, "before = set(os.listdir('/proc/self/task'))", call]
        script += ["print(len(set(os.listdir('/proc/self/task')) - before))"]
    report = """
        runtimes = {line.split()[-1] for line in open("/proc/self/maps") if "/libgomp" in line or "/libomp" in line}
        print(len(runtimes))
    """
    assert output_of(*script, report) == ["2", "0", "1"]
