"""The backend among threads, and in a process of its own."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fuse_mlir
from parity import assert_same, check, compiled, sample


@pytest.fixture
def _restored_threads():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("calls_out", [False, True])
def test_threads_share_a_compiled_function(calls_out):
    def normalize(x):
        y = x.softmax(0)
        return (torch.special.bessel_j0(y) if calls_out else y) - y.mean()

    function = compiled(normalize, fallback=True)
    inputs = [sample(64, 300) for _ in range(80)]
    function(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(function, inputs)), [normalize(x) for x in inputs])
    assert fuse_mlir.counters().compiles == 1
    assert fuse_mlir.counters().calls.total() == (81 if calls_out else 0)


@pytest.mark.usefixtures("_restored_threads")
def test_results_do_not_depend_on_the_thread_count():
    function, x = compiled(lambda x: (x.sum(), x.sum(0), x.softmax(1))), sample(700, 1001)
    results = []
    for threads in [1, 2, 3]:
        torch.set_num_threads(threads)
        results.append(function(x))
    torch.testing.assert_close(results[1:], [results[0]] * 2, rtol=0, atol=0)


def test_inference_mode():
    with torch.inference_mode():
        assert check(lambda x: torch.special.bessel_j0(x + 1) * 2, sample(19), fallback=True).is_inference()


def test_fresh_process_needs_no_import_and_honours_the_thread_count():
    script = """
        import os, torch
        def new_threads(count):
            torch.set_num_threads(count)
            before = len(os.listdir("/proc/self/task"))
            function(x)
            return len(os.listdir("/proc/self/task")) - before
        torch.set_num_threads(1)
        function, x = torch.compile(lambda x: x.exp(), backend="fuse", dynamic=False), torch.ones(1 << 22)
        function(x)
        runtimes = {line.split()[-1] for line in open("/proc/self/maps") if "/libgomp" in line or "/libomp" in line}
        print(new_threads(1), new_threads(4), len(runtimes))
    """
    child = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True)
    assert child.stdout.split() == ["0", "3", "1"], child.stderr


def test_many_inputs_and_outputs():
    check(lambda tensors: [x + 1 for x in tensors], [sample(3) for _ in range(40)])
