import inspect
import json
import linecache

import pytest
import torch

import fuse_mlir


@torch.library.custom_op("explained::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU())

    def forward(self, x, scale=1.0):
        x = self.inner(x.exp())
        return twice(x) * scale


def targets(step):
    return [op["target"] for op in step["ops"]]


@torch.no_grad()
@pytest.mark.falls_back("explained.twice.default")
def test_kernels_boundaries_and_fallbacks_point_at_the_model():
    explanation = fuse_mlir.explain(Block(), torch.randn(8, 16), scale=3.0, options={"fallback": True})
    first = explanation.kernels[0]
    line = inspect.getsourcelines(Block.forward)[1] + 1
    assert [(op["target"], op["frames"][0]["line"]) for op in first["ops"]] == [("aten.exp.default", line)]
    assert first["bytes"] == 2 * 8 * 16 * 4
    assert first["boundary"]["consumer"]["module"] == "inner.0"
    assert first["seconds"] is None
    assert {"x", "inner.0.weight"} <= {buffer["name"] for buffer in explanation.graphs[0]["buffers"]}
    (fallback,) = explanation.fallbacks
    assert fallback["name"] == "explained.twice.default"
    assert fallback["reason"] in " ".join(str(explanation).split())
    assert "| x = self.inner(x.exp())" in str(explanation)
    assert any("aten.relu.default" in targets(kernel) for kernel in explanation.kernels)


@pytest.mark.falls_back("dynamo")
def test_a_profile_adds_up_and_has_the_backward_graph():
    def step(x):
        x.sin().sum().backward()

    explanation = fuse_mlir.explain(step, torch.randn(64, requires_grad=True), profile=True)
    assert [graph["name"] for graph in explanation.graphs] == ["step", "step backward"]
    assert "aten.cos.default" in targets(explanation.kernels[-1])
    assert all(kernel["seconds"] > 0 and kernel["runs"] >= 3 for kernel in explanation.kernels)
    total = sum(graph["seconds"] for graph in explanation.graphs)
    assert sum(line["seconds"] for line in explanation.lines) == pytest.approx(total)


@pytest.mark.falls_back("dynamo")
def test_a_graph_break_is_a_boundary():
    def broken(x):
        x = x.exp()
        torch._dynamo.graph_break()
        return x.neg()

    first, second = fuse_mlir.explain(broken, torch.randn(4)).graphs
    assert f"test_explain.py:{broken.__code__.co_firstlineno + 2}" in first["note"]
    assert (second["name"], second["note"]) == ("broken #2", "")


@pytest.mark.skipif("isolate_recompiles" not in inspect.signature(torch.compile).parameters, reason="an older PyTorch")
def test_explaining_often_leaves_the_function_compilable():
    def function(x):
        return x + 1

    compiled = torch.compile(function, backend="fuse", dynamic=False, fullgraph=True)
    compiled(torch.ones(1))
    with torch._dynamo.config.patch(recompile_limit=2):
        for size in (2, 3, 4, 4):
            assert fuse_mlir.explain(compiled, torch.ones(size)).kernels[0]["bytes"] == 8 * size
        before = fuse_mlir.counters().compiles
        compiled(torch.ones(1))
        compiled(torch.ones(5))
    assert (before, fuse_mlir.counters().compiles) == (5, 6)


def test_symbolic_sizes_have_the_calls_values():
    (graph,) = fuse_mlir.explain(lambda x: x.exp(), torch.ones(7), dynamic=True).graphs
    ((symbol, value),) = graph["symbols"].items()
    assert (value, graph["buffers"][-1]["sizes"]) == (7, [symbol])


def test_files_and_source_that_is_not_in_one(tmp_path, monkeypatch):
    source, scope = "def cell(x):\n    return x.tanh()  # in a notebook\n", {}
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(source), None, source.splitlines(True), "<cell 1>"))
    exec(compile(source, "<cell 1>", "exec"), scope)
    explanation = fuse_mlir.explain(scope["cell"], torch.ones(4))
    for suffix in ("txt", "html", "json"):
        explanation.save(tmp_path / f"report.{suffix}")
        assert "# in a notebook" in (tmp_path / f"report.{suffix}").read_text()
    assert json.loads(explanation.json())["version"] == 1
    assert explanation.dot().startswith("digraph")
    with pytest.raises(ValueError, match="must end with one of"):
        explanation.save(tmp_path / "report.pdf")


@pytest.mark.falls_back("dynamo")
def test_no_graph_and_exceptions():
    with pytest.raises(ZeroDivisionError):
        fuse_mlir.explain(lambda x: 1 // x, 0)
    assert "no graph" in str(fuse_mlir.explain(lambda x: x, 1))


@pytest.mark.falls_back("dynamo")
def test_breaks_that_end_no_graph_are_listed():
    def early(x):
        torch._dynamo.graph_break()
        return x.neg()

    def in_a_loop(x):
        for _ in range(2):
            x = x.neg()
            torch._dynamo.graph_break()
        return x

    for _ in range(2):
        explanation = fuse_mlir.explain(early, torch.randn(4))
        (note,) = explanation.graph_breaks
        assert f"test_explain.py:{early.__code__.co_firstlineno + 1}" in note
        assert explanation.graphs[0]["note"] == note
        assert "graph_break()" in str(fuse_mlir.explain(in_a_loop, torch.randn(4)))


def test_a_freeze_that_gradients_made_useless():
    def note():
        return fuse_mlir.explain(model, torch.randn(2, 4), options={"freeze": True}).graphs[0]["note"]

    model = torch.nn.Linear(4, 4)
    assert "'freeze' does nothing here" in note()
    with torch.no_grad():
        assert note() == ""
