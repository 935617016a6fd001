"""A trace comes from the disk cache or a saved function, and then behaves as a new one would."""

import importlib.util
import io
import logging
import platform

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad

import fuse_mlir
from fuse_mlir import backend, trace_keys
from parity import assert_same, check, check_gradients, compiled, place_of, sample


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSE_CACHE_DIR", str(tmp_path / "cache"))


def restart():
    torch.compiler.reset()
    fuse_mlir.reset_counters()


def hits():
    return fuse_mlir.counters().trace_hits


def softened(x):
    return (x * 2).softmax(-1)


def with_python_parts(x):
    """A call-out, one with a subgraph, a constant, a seed, a formula and views."""
    mapped = torch.cond(x.sum() > 0, lambda: x * 1j, lambda: x * 2j).abs()
    values = torch.linalg.svdvals(mapped + torch.tensor([1.0, 2, 3]))
    return values[1:], x.T, F.dropout(x, 0.5).shape[0] * 0.5, (torch.bernoulli(x * 0 + 1) * x).sum()


@pytest.mark.falls_back("aten._linalg_svd.default", "cond", "aten.abs.default")
def test_a_hit_has_the_same_results_counters_and_log(caplog):
    def observe():
        caplog.clear()
        restart()
        function = compiled(with_python_parts, fallback=True, dynamic=True)
        for rows in (4, 6):
            x = sample(rows, 3)
            assert_same(function(x), with_python_parts(x))
        return fuse_mlir.counters(), caplog.messages

    caplog.set_level(logging.INFO, logger="fuse_mlir")
    (cold, cold_log), (warm, warm_log) = observe(), observe()
    assert (warm, warm.nodes, warm_log) == (cold, cold.nodes, cold_log)
    assert (cold.trace_hits, warm.trace_hits, warm.cache_hits, warm.compiles) == (0, 1, 1, 1)


@pytest.mark.falls_back("with_effects", "aten.view.dtype", "aten.mul.Tensor")
def test_side_effects_and_ops_that_the_compiler_refused(capfd):
    def function(x):
        torch.ops.aten._print("called")
        return (x + 1).view(torch.float64) * 2

    for expected in (0, 1):
        restart()
        x = sample(3, 4)
        assert_same(compiled(function, fallback=True)(x), (x + 1).view(torch.float64) * 2)
        assert (hits(), capfd.readouterr().out) == (expected, "called\n")


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients(dynamic):
    for expected in (0, 2):
        restart()
        check_gradients(lambda x, w: F.layer_norm(x @ w, [5]).tanh()[1:], sample(3, 4), sample(4, 5), dynamic=dynamic)
        assert hits() == expected


def test_the_guards_that_tracing_added_still_hold():
    def function(x):
        return x[1:].logcumsumexp(0)

    check(function, sample(4), dynamic=True)
    restart()
    for size in (4, 2, 40):
        check(function, sample(size), dynamic=True)
    assert (hits(), fuse_mlir.counters().compiles) == (1, 3)


@pytest.mark.falls_back("graph", "aten.as_strided*")
def test_changed_inputs_that_overlap():
    def function(a, b):
        return a.add_(1) * b

    def run(function, shift):
        x = torch.arange(8.0)
        return function(x[:4], x[shift : shift + 4] if shift is not None else x[:4].clone()), x

    for shift in (None, 1, 1, 2, None):
        restart()
        assert_same(run(compiled(function, fallback=True), shift), run(function, shift))
    assert hits() == 1
    assert_same(run(compiled(function, fallback=True), 1), run(function, 1))


@torch.no_grad()
def test_frozen_weights_are_never_stored():
    for expected in (0, 1):
        restart()
        model, x = nn.Linear(16, 16), sample(8, 16)
        function = torch.compile(lambda x, model=model: model(x), backend="fuse", options={"freeze": True})
        for _ in range(2):
            assert_same(function(x), model(x))
            model.weight.mul_(2)
        assert hits() == expected


def test_what_changes_the_trace_is_a_miss(monkeypatch):
    def is_hit(x, factor=2.0, **options):
        restart()
        function = eval(f"lambda x: torch.ones(3) + x * {factor}")
        assert_same(torch.compile(function, backend="fuse", options=options)(x), function(x))
        return hits() == 1

    x = sample(3, 3)
    assert [is_hit(x), is_hit(x + 1)] == [False, True]
    assert not any(map(is_hit, (x.T, x.half(), x[:2], x.clone().requires_grad_())))
    assert not is_hit(x, 2.5)
    assert not is_hit(x, fallback=False)
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", dtype):
            assert not is_hit(x)
    with torch.compiler.config.patch(force_disable_caches=True):
        assert not is_hit(x)
    torch.set_default_dtype(torch.float64)
    try:
        assert not is_hit(x)
    finally:
        torch.set_default_dtype(torch.float32)
    monkeypatch.setattr(trace_keys, "versions", lambda: "another")
    assert not is_hit(x)


def test_another_cpu_gets_its_own_code(monkeypatch):
    check(softened, sample(4, 8))
    restart()
    monkeypatch.setenv("FUSE_CPU", "generic" if platform.machine() == "aarch64" else "x86-64-v2")
    check(softened, sample(4, 8))
    assert (hits(), fuse_mlir.counters().cache_hits) == (1, 0)


def test_a_custom_op_is_traced_each_time():
    for factor in (2, 3):
        restart()
        with torch.library._scoped_library("restarted", "FRAGMENT") as library:
            library.define("scale(Tensor x) -> Tensor")
            library.impl("scale", lambda x, factor=factor: x * factor, "CompositeImplicitAutograd")
            check(lambda x: torch.ops.restarted.scale(x), sample(4))


def test_functions_of_one_name_are_told_apart():
    x = torch.tensor([[1.0, 2], [3, 5]])
    for name in ("norm", "linalg.norm", "Tensor.norm"):
        restart()
        check(eval(f"lambda x: torch.{name}(x, 1)"), x)


def test_errors_name_the_line_of_today(tmp_path):
    for run, (blank_lines, expected) in enumerate([(0, 0), (0, 1), (3, 0)]):
        restart()
        file = tmp_path / "edited.py"
        file.write_text("\n" * blank_lines + f"def pick(x, i):\n    return x[i]\n{'#' * run}")
        specification = importlib.util.spec_from_file_location("edited", file)
        specification.loader.exec_module(module := importlib.util.module_from_spec(specification))
        with pytest.raises(fuse_mlir.OutOfRangeError, match=f"edited.py:{blank_lines + 2}"):
            compiled(module.pick)(sample(3), torch.tensor([7]))
        assert hits() == expected


def test_an_explanation_is_the_same():
    model, x = nn.Sequential(nn.Linear(4, 8), nn.GELU()), sample(2, 4)
    cold, warm = (fuse_mlir.explain(model, x, options={"freeze": True}).json() for _ in range(2))
    assert (warm, hits()) == (cold, 1)


def test_a_damaged_entry_is_replaced(tmp_path):
    check(softened, sample(4, 8))
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    for expected in (0, 1):
        restart()
        check(softened, sample(4, 8))
        assert hits() == expected


def saved(function, *arguments, **settings):
    with torch._dynamo.config.patch(enable_aot_compile=True):
        made = torch.compile(function, backend="fuse", fullgraph=True, **settings).aot_compile((arguments, {}))
        return made, type(made).serialize(made).serialized_data


def loaded(data):
    restart()
    with torch._dynamo.config.patch(enable_aot_compile=True):
        return torch.compiler.load_compiled_function(io.BytesIO(data))


def train(x, total):
    total.add_(x.detach().sum())
    return F.max_pool2d(x.sin(), 2) * x.shape[1]


def test_a_saved_function_has_gradients_and_changes_its_inputs(monkeypatch):
    def run(function, size):
        x, total = torch.arange(2.0 * size * 5).view(2, size, 5).requires_grad_(), torch.ones(())
        result = function(x, total)
        return result, total, torch.autograd.grad(result.sum(), x)

    monkeypatch.setenv("FUSE_CACHE_DIR", "")
    made, data = saved(train, sample(3, 8, 7).requires_grad_(), torch.ones(()), dynamic=True)
    assert_same(run(made, 6), run(train, 6))
    assert_same(run(loaded(data), 9), run(train, 9))
    assert hits() == fuse_mlir.counters().compiles == 2


def pick(x, index):
    return x[index] * 2


@pytest.mark.falls_back("graph")
def test_a_saved_function_has_origins_and_tangents():
    x, index = sample(5), torch.tensor([1, 4])
    function = loaded(saved(pick, x, index)[1])
    with pytest.raises(fuse_mlir.OutOfRangeError, match=place_of(pick)):
        function(x, index + 1)
    with forward_ad.dual_level():
        assert forward_ad.unpack_dual(function(forward_ad.make_dual(x, x * 0 + 1), index)).tangent.tolist() == [2, 2]


def test_another_version_refuses_a_saved_function(monkeypatch):
    _, data = saved(softened, sample(4, 8))
    monkeypatch.setattr(backend, "versions", lambda: "another")
    with pytest.raises(RuntimeError, match="compile it again"):
        loaded(data)
