"""`strict_fusion`, and the regions that its marks on traced nodes become."""

import contextlib
import itertools
from collections.abc import Iterator

import torch
import torch._dynamo
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from . import _native
from .control import Marker
from .origins import Frame, Origin, origin_of, users_frames

_TARGET = "fuse_mlir.strict_fusion"
_entries = itertools.count()

_Stack = tuple[tuple[str, int, str], ...]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _new_mark() -> tuple[str, _Stack]:
    """Dynamo runs this while it traces. Each entry has its own key, or nested regions and loops would share one."""
    frames = [frame for frame in reversed(TracingContext.extract_stack()) if frame.filename != contextlib.__file__]
    return f"{_TARGET} {next(_entries)}", tuple((frame.filename, frame.lineno or 0, frame.name) for frame in frames)


@contextlib.contextmanager
def strict_fusion() -> Iterator[None]:
    """The ops inside must become at most one kernel, or compiling fails. Outside `torch.compile` it does nothing."""
    if torch.compiler.is_dynamo_compiling():
        key, stack = _new_mark()
        with torch.fx.traceback.annotate({key: stack}), torch._dynamo.error_on_graph_break(True):
            yield
    elif torch._C._dynamo.eval_frame.get_eval_frame_callback() is None:
        yield
    else:
        raise _native.GraphError(
            "this strict region cannot be checked, because torch.compile runs the function around it eagerly; "
            "TORCH_LOGS=graph_breaks,recompiles shows why"
        )


def marks_of(node: Node) -> dict[str, _Stack]:
    """By key, outermost first."""
    annotations = node.meta.get("custom", {}) if node.op == "call_function" else {}
    return {key: stack for key, stack in annotations.items() if isinstance(key, str) and key.startswith(_TARGET)}


def _origin(stack: _Stack) -> Origin:
    return Origin("strict_fusion", _TARGET, "", users_frames([Frame(*frame) for frame in stack]))


class Regions:
    """Begins and ends the native graph's regions as the nodes go by.

    A checked region reaches from its first node to its last, since PyTorch's passes add nodes with no marks.
    In a backward graph the nodes of different regions alternate, so a region is left and resumed.
    """

    def __init__(self, native: _native.Graph, graph: Graph, is_checked: bool) -> None:
        self._native = native
        self._is_checked = is_checked
        self._last_nodes = {key: node for node in graph.nodes for key in marks_of(node)}
        self._open: list[list[str]] = [[]]
        """For each block of control flow that is open, the regions begun in it."""
        self._numbers: dict[str, int] = {}

    @property
    def are_open(self) -> bool:
        return any(self._open)

    def refuse_within(self, subgraph: GraphModule, user: Node) -> None:
        """The compiler never sees a subgraph that runs in PyTorch, so a region there would pass unchecked."""
        graphs = [part.graph for part in subgraph.modules() if isinstance(part, GraphModule)]
        marks = [mark for graph in graphs for node in graph.nodes for mark in marks_of(node).items()]
        for key, stack in marks if self._is_checked else ():
            if key not in marks_of(user):
                message = f"Found unfused operators: the region is inside {origin_of(user)}, which runs in PyTorch"
                raise _native.GraphError(f"{_origin(stack)}: {message}")

    def _end_from(self, depth: int) -> None:
        for _ in self._open[-1][depth:]:
            self._native.end_strict()
        del self._open[-1][depth:]

    def before(self, node: Node) -> None:
        marks, here = marks_of(node), self._open[-1]
        if isinstance(node.target, Marker) and node.target.ends_block:
            self._end_from(0)
            self._open.pop()
            return
        if not self._is_checked:
            self._end_from(next((depth for depth, key in enumerate(here) if key not in marks), len(here)))
        for key, stack in marks.items():
            if any(key in keys for keys in self._open):
                continue
            if key in self._numbers:
                self._native.resume_strict(self._numbers[key])
            else:
                self._numbers[key] = self._native.begin_strict(_origin(stack), self._is_checked)
            here.append(key)

    def after(self, node: Node) -> None:
        here = self._open[-1]
        if isinstance(node.target, Marker) and node.target.begins_block:
            self._open.append([])
        else:
            self._end_from(next((depth for depth, key in enumerate(here) if self._last_nodes[key] is node), len(here)))
