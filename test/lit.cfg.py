"""Settings for lit, which defines `config`. The build's lit.site.cfg.py loads this."""

import os
import platform
import shlex
import sys
from pathlib import Path

import lit.formats

source = Path(__file__).parent
build = Path(config.fuse_build)

config.name = "fuse-mlir"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "capi", "fuzz", "python"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "test")
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), config.llvm_tools, os.environ["PATH"]])
config.environment["FUSE_CACHE_DIR"] = ""  # Off, but for the tests that choose a folder.
config.available_features.add(platform.machine())
config.available_features |= {"avx2"} & set(Path("/proc/cpuinfo").read_text("utf-8").split())

# A finding must be a crash, or a test that expects an error would pass.
if config.is_sanitized:
    config.available_features.add("sanitized")
    # A small quarantine and short stacks halve the time, most of which is in LLVM's allocations.
    config.environment["ASAN_OPTIONS"] = (
        "abort_on_error=1:allocator_may_return_null=1:quarantine_size_mb=4:malloc_context_size=4"
    )
    config.environment["UBSAN_OPTIONS"] = "abort_on_error=1:print_stacktrace=1"

# So that the whole suite can be run as code for another CPU.
if "FUSE_CPU" in os.environ:
    config.environment["FUSE_CPU"] = os.environ["FUSE_CPU"]

headers = [f"-I{source.parent / 'capi/include'}", f"-I{build / 'include'}"]
config.substitutions += [
    # lit does not quote paths. Its own substitutions come after these.
    *((rf"%{name}\b", f"'%{name}'") for name in "sSt"),
    # Stock mlir-opt cannot load a sanitized plugin.
    ("%plugin", shlex.quote(str(Path(config.base_build or build) / "lib/FusePlugin.so"))),
    ("%examples", shlex.quote(str(source.parent / "examples"))),
    ("%source", shlex.quote(str(source.parent))),
    ("%build", shlex.quote(str(build))),
    ("%cc", f"{shlex.quote(config.c_compiler)} {config.c_flags}"),
    ("%cxx", shlex.quote(config.cxx_compiler)),
    ("%cmake", shlex.quote(config.cmake)),
    ("%link", shlex.join([*headers, f"-L{build / 'lib'}", "-lfuse-mlir", f"-Wl,-rpath,{build / 'lib'}"])),
    ("%mlir-include", shlex.join(f"-I{folder}" for folder in config.mlir_includes.split(";"))),
    ("%npy", shlex.join([sys.executable, str(source / "fuse-run/Inputs/npy.py")])),
    ("%python", shlex.quote(sys.executable)),
    ("%runner-libraries", ",".join(f"{config.llvm_tools}/../lib/libmlir_{c}runner_utils.so" for c in ("", "c_"))),
    ("%run-each", shlex.join([sys.executable, str(source / "run/Inputs/run_each.py")])),
]
