"""`explain`: runs a function with the backend, and describes each graph that ran."""

import dataclasses
import html
import inspect
import json
import linecache
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from . import _native
from .backend import Boxed, compile_module
from .options import read_options
from .origins import as_utf8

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

    def __init__(self, graphs: list[_native.Explanation]) -> None:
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
        return self._forms[".txt"] or "Dynamo captured no graph, so nothing was compiled.\n"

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


@dataclasses.dataclass
class _Graph:
    """A compiled graph that adds its explanation to `ran` when it first runs."""

    ran: list[tuple[str, _native.Explanation]]
    name: str
    note: str
    native: _native.Graph
    executable: _native.Executable
    function: Boxed
    explanation: _native.Explanation | None = None

    def __call__(self, arguments: list[Any]) -> list[Any]:
        if self.explanation is None:
            namesakes = sum(name == self.name for name, _ in self.ran)
            self.explanation = _native.Explanation(self.native)
            self.explanation.set_title(self.name + (f" #{namesakes + 1}" if namesakes else ""), self.note)
            self.ran.append((self.name, self.explanation))
        self.executable.profile_into(self.explanation)
        return self.function(arguments)


def _graph_break(module: GraphModule) -> str:
    cause = getattr(module, "compile_subgraph_reason", None)
    if cause is None or not cause.graph_break:
        return ""
    place = "".join(f" at {frame.filename}:{frame.lineno}" for frame in cause.user_stack[-1:])
    reason = " ".join(cause.reason.partition("Developer debug context")[0].split())
    return as_utf8(f"Dynamo ended this graph{place}, and nothing fuses across a graph break: {reason}")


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
    ran: list[tuple[str, _native.Explanation]] = []
    settings = read_options(options)
    original: Callable[..., Any] = getattr(function, "_orig_mod", function)
    name = getattr(original, "__name__", type(original).__name__)

    def backend(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        titles = {False: (name, _graph_break(module)), True: (f"{name} backward", "")}
        return compile_module(
            module, inputs, settings, lambda is_backward, *parts: _Graph(ran, *titles[is_backward], *parts)
        )

    compiled = torch.compile(original, backend=backend, dynamic=dynamic, **_ISOLATED)
    # Past its limit Dynamo would run the function eagerly, and there would be nothing to explain.
    with torch._dynamo.config.patch(recompile_limit=torch._dynamo.config.accumulated_recompile_limit):
        # A second call may compile again, for state that the first one made.
        for _ in range(2 if profile else 1):
            compiled(*args, **kwargs)
        for _, explanation in ran:
            explanation.model_cores(model_cores)
        calls, end = 0, time.perf_counter() + _PROFILE_SECONDS
        while profile and (calls < _LEAST_CALLS or (calls < _MOST_CALLS and time.perf_counter() < end)):
            compiled(*args, **kwargs)
            calls += 1
    return Explanation([explanation for _, explanation in ran])
