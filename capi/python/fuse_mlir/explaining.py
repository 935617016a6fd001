"""`explain`: runs a function with the backend, and describes each graph that ran."""

import contextlib
import dataclasses
import functools
import html
import inspect
import json
import linecache
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.utils import counters, graph_break_reasons
from torch.fx import GraphModule

from . import _native
from .backend import compile_module
from .options import read_options
from .origins import as_utf8
from .plans import Boxed, Plan

_FORMATS = {".txt": 0, ".json": 1, ".dot": 2, ".html": 3}

# A profile is the mean of the calls that fit in this time, within these bounds on their number.
_PROFILE_SECONDS = 0.5
_LEAST_CALLS, _MOST_CALLS = 3, 1000

# So that explanations do not use up the function's recompilations, in releases of PyTorch that can keep them apart.
_ISOLATED: dict[str, Any] = dict.fromkeys(
    {"isolate_recompiles"} & set(inspect.signature(torch.compile).parameters), True
)


class Explanation:
    """What a function compiles to. Printing it gives the text; the lists hold the objects of the JSON."""

    def __init__(self, graphs: list[_native.Explanation], graph_breaks: list[str]) -> None:
        self.graph_breaks = graph_breaks
        # A notebook's cells are not files.
        for file in {
            line["file"] for line in json.loads(_native.Explanation.write(graphs, _FORMATS[".json"]))["lines"]
        }:
            if text := "".join(linecache.getlines(file)):
                graphs[0].set_source(file, text)
        # All at once, since a backward graph that runs later would add to the times.
        self._forms = {suffix: _native.Explanation.write(graphs, form).decode() for suffix, form in _FORMATS.items()}
        data = json.loads(self.json())
        self.graphs: list[dict[str, Any]] = data["graphs"]
        self.lines: list[dict[str, Any]] = data["lines"]
        steps = [step for graph in self.graphs for step in graph["steps"]]
        self.kernels = [step for step in steps if step["kind"] in ("kernel", "reference_kernel")]
        self.fallbacks = [step for step in steps if step["kind"] == "fallback"]

    def text(self) -> str:
        return self._forms[".txt"] or "\n".join(
            ["Dynamo captured no graph, so nothing was compiled.", *self.graph_breaks, ""]
        )

    def json(self) -> str:
        return self._forms[".json"]

    def dot(self) -> str:
        return self._forms[".dot"]

    def html(self) -> str:
        return self._forms[".html"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the format that the path's suffix names."""
        file = Path(path)
        if file.suffix not in _FORMATS:
            raise ValueError(f"the name of {str(file)!r} must end with one of {', '.join(_FORMATS)}")
        file.write_text(self._forms[file.suffix], encoding="utf-8")

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.html())}" style="width:100%;height:40em;border:0"></iframe>'


@dataclasses.dataclass(eq=False)
class _Graph:
    """A compiled graph that adds itself to `ran` when it first runs."""

    ran: list["_Graph"]
    name: str
    note: str
    native: _native.Graph
    executable: _native.Executable
    function: Boxed

    @functools.cached_property
    def explanation(self) -> _native.Explanation:
        self.ran.append(self)
        return _native.Explanation(self.native)

    def __call__(self, arguments: list[Any]) -> list[Any]:
        self.executable.profile_into(self.explanation)
        return self.function(arguments)


def _set_titles(ran: list[_Graph], breaks: list[str]) -> None:
    """The first graph also tells of the breaks that ended none."""
    others = [note for note in breaks if not any(note in graph.note for graph in ran)]
    for position, graph in enumerate(ran):
        namesakes = sum(other.name == graph.name for other in ran[:position])
        note = " ".join([graph.note, *(() if position else others)]).strip()
        graph.explanation.set_title(graph.name + (f" #{namesakes + 1}" if namesakes else ""), note)


def _reason(message: str) -> str:
    return " ".join(message.partition("Developer debug context")[0].split())


def _graph_break(cause: Any) -> str:
    if cause is None or not cause.graph_break:
        return ""
    place = "".join(f" at {frame.filename}:{frame.lineno}" for frame in cause.user_stack[-1:])
    return as_utf8(f"Dynamo ended a graph{place}, and nothing fuses across a graph break: {_reason(cause.reason)}")


@contextlib.contextmanager
def _noting_graph_breaks(notes: list[str]) -> Iterator[None]:
    """Also those that end no graph. Where Dynamo gives up a whole function, it keeps only the reason."""
    count, before = len(graph_break_reasons), counters["unimplemented"].copy()
    yield
    skipped = (f"Dynamo left a function to Python: {_reason(why)}" for why in counters["unimplemented"] - before)
    notes += dict.fromkeys([*map(_graph_break, graph_break_reasons[count:]), *map(as_utf8, skipped)])


def explain(
    function: Callable[..., Any],
    /,
    *args: Any,
    profile: bool = False,
    model_cores: int = 0,
    dynamic: bool = False,
    options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Explanation:
    """Calls `function(*args, **kwargs)` with the backend, and describes the graphs that ran.

    `dynamic` and `options` are as for `torch.compile`. With `profile`, the function is called for about half a
    second more, and the explanation has times: this machine's, or a model of one with `model_cores`. A backward
    graph is included if the function runs it.
    """
    if model_cores and not profile:
        raise ValueError("model_cores needs profile=True")
    ran: list[_Graph] = []
    breaks: list[str] = []
    settings = read_options(options)
    original: Callable[..., Any] = getattr(function, "_orig_mod", function)
    name = getattr(original, "__name__", type(original).__name__)

    def backend(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        ending = _graph_break(getattr(module, "compile_subgraph_reason", None))

        def watch(plan: Plan, executable: _native.Executable, function: Boxed) -> Boxed:
            title = (f"{name} backward", "") if plan.restoring else (name, f"{plan.note} {ending}".strip())
            return _Graph(ran, *title, plan.recording.graph, executable, function)

        return compile_module(module, inputs, settings, watch)

    compiled = torch.compile(original, backend=backend, dynamic=dynamic, **_ISOLATED)
    # Past its limit Dynamo would run the function eagerly, and there would be nothing to explain.
    limit = torch._dynamo.config.accumulated_recompile_limit
    with torch._dynamo.config.patch(recompile_limit=limit), _noting_graph_breaks(breaks):
        # A second call may compile again, for state that the first one made.
        for _ in range(2 if profile else 1):
            compiled(*args, **kwargs)
        for graph in ran:
            graph.explanation.model_cores(model_cores)
        calls, end = 0, time.perf_counter() + _PROFILE_SECONDS
        while profile and (calls < _LEAST_CALLS or (calls < _MOST_CALLS and time.perf_counter() < end)):
            compiled(*args, **kwargs)
            calls += 1
    _set_titles(ran, breaks)
    return Explanation([graph.explanation for graph in ran], breaks)
