"""The backend among threads, and in a process of its own."""

import io
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fuse_mlir
from fuse_mlir import plans, progress
from parity import assert_same, check, compiled, sample


@pytest.fixture
def _restored_threads():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("calls_out", [False, True])
@pytest.mark.falls_back("aten.special_bessel_j0.default")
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


@pytest.mark.falls_back("aten.special_bessel_j0.default")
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


def test_other_threads_run_while_native_code_does():
    def spin(flag):
        """Ends when another thread sets the flag. The limit, minutes away, only keeps a failure from hanging."""
        return torch.while_loop(lambda i: (i < 2**35) & (flag == 0), lambda i: (i + 1,), (torch.tensor(0),))[0]

    function, flag = compiled(spin), torch.tensor(1)
    function(flag)
    flag.zero_()
    timer = threading.Timer(0.05, flag.fill_, [1])
    timer.start()
    assert function(flag) < 2**35
    timer.join()


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_forked_loader_workers_run_and_compile():
    old, new = compiled(lambda batch: batch.softmax(-1)), compiled(lambda batch: batch * 2)
    rows = sample(4, 400, 500)
    old(rows[:2].clone())  # The parent's threads exist before the fork.
    loader = torch.utils.data.DataLoader(
        rows,
        2,
        num_workers=2,
        collate_fn=lambda items: new(old(torch.stack(items))),
        multiprocessing_context="fork",
        timeout=60,
    )
    assert_same(torch.cat(list(loader)), rows.softmax(-1) * 2)


@pytest.mark.falls_back("aten.native_layer_norm.default", "aten.native_layer_norm_backward.default")
def test_tensors_on_another_device_are_handed_back():
    def both(x, elsewhere):
        return x.exp() + 1, torch.nn.functional.layer_norm(elsewhere, [19]).t()

    x, elsewhere = sample(19), torch.empty(4, 19, device="meta", requires_grad=True)
    here, there = compiled(both, fallback=True)(x, elsewhere)
    assert_same(here, x.exp() + 1)
    assert (there.device.type, there.shape) == ("meta", (19, 4))
    assert fuse_mlir.counters().kernels == 1
    assert torch.autograd.grad(there.sum(), elsewhere)[0].is_meta


@pytest.mark.falls_back("aten.special_bessel_j0.default")
def test_kernels_show_in_the_profiler():
    function, x = compiled(lambda x: torch.special.bessel_j0(x * 2 + 1).sum(0), fallback=True), sample(4, 19)
    function(x)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function(x)
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    names = [event.name for event in events if event.name.startswith(("fuse", "aten::special"))]
    assert names == ["fuse.kernel.0 (mul, add)", "aten::special_bessel_j0", "fuse.kernel.1 (sum_1)"]


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.shows_compiling = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "fuse-mlir: compiling 2 ops" in text:
            self.shows_compiling.set()
        return super().write(text)


@pytest.fixture
def _instant_progress(monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.001)


@pytest.mark.usefixtures("_instant_progress")
def test_long_compilation_shows_progress_on_a_terminal(monkeypatch):
    def compile_once_shown(*arguments):
        assert terminal.shows_compiling.wait(timeout=300)  # The limit only keeps a failure from hanging.
        return compile_at_once(*arguments)

    terminal, compile_at_once = Terminal(), plans.Executable
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(plans, "Executable", compile_once_shown)
    check(lambda x: (x + 1).softmax(0), sample(19))
    assert terminal.getvalue().endswith("\r\033[K")


@pytest.mark.usefixtures("_instant_progress")
def test_progress_is_not_written_to_a_file(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    threads = threading.active_count()
    with progress.progress("compiling"):
        assert threading.active_count() == threads
    assert not sys.stderr.getvalue()


def test_second_compilation_of_a_graph_is_a_cache_hit(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSE_CACHE_DIR", str(tmp_path))
    for factor in (2, 3, 2):
        torch.compiler.reset()
        check(lambda x, factor: x * factor, sample(19), factor)
    assert (fuse_mlir.counters().compiles, fuse_mlir.counters().cache_hits) == (3, 1)
