"""What Python does during a call: call-outs, and the views of outputs.

Native code hands over only the roots of views. Python then replays the views, which copies nothing and gives
eager's strides and aliasing.
"""

import functools
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_map_only

from . import _native
from .layouts import compacted, is_alias_of, materialized
from .symbols import Formula
from .tally import count_call

Objects = dict[Node, Any]


def _call(node: Node, objects: Objects) -> Any:
    assert callable(node.target)
    return node.target(*map_arg(node.args, objects.__getitem__), **map_arg(node.kwargs, objects.__getitem__))


@dataclass
class Replay:
    """How to get the Python objects of some nodes."""

    native: list[Node] = field(default_factory=list)
    """Roots that native code computes."""
    boxed: list[Node] = field(default_factory=list)
    """Those of them that are numbers."""
    held: list[Node] = field(default_factory=list)
    """Roots that Python has: inputs, constants and the results of call-outs."""
    formulas: dict[Node, Formula] = field(default_factory=dict)
    views: list[Node] = field(default_factory=list)
    """In the graph's order, with any changes to inputs that native code cannot make."""
    written: dict[Node, Node] = field(default_factory=dict)
    """Nodes that stand for the input that native code has written."""

    def run(self, arguments: Sequence[Any], held: Objects, tensors: Sequence[torch.Tensor]) -> Objects:
        objects: Objects = dict(zip(self.native, tensors, strict=True))
        for node in self.boxed:
            objects[node] = objects[node].item()
        for node in self.held:
            objects[node] = held[node]
        for node, target in self.written.items():
            objects[node] = held[target]
        for node, formula in self.formulas.items():
            objects[node] = formula(arguments)
        for node in self.views:
            objects[node] = _call(node, objects)
        return objects


@dataclass
class Result:
    node: Node
    position: int | None
    """In the sequence that the op returns, if it returns one."""
    order: list[int] | None = None
    """The memory order in which native code expects a tensor."""
    is_compact: bool = False
    """Whether the traced layout is the native one, so that Python must see it too."""
    box: torch.dtype | None = None
    """The dtype in which native code expects a number."""

    def for_native_code(self, value: Any) -> torch.Tensor | None:
        """None for a handle."""
        if self.order is not None:
            return compacted(materialized(value), self.order)
        return None if self.box is None else torch.tensor(value, dtype=self.box, device="cpu")


@dataclass
class CallOut:
    node: Node
    target: str
    operands: Replay
    results: list[Result]
    may_keep_operands: bool
    releases: list[Node] = field(default_factory=list)
    """The held objects that nothing reads afterwards."""

    def run(self, arguments: Sequence[Any], held: Objects, borrowed: list[torch.Tensor]) -> list[torch.Tensor | None]:
        count_call(self.target)
        returned = self._compute(arguments, held, borrowed)
        tensors = []
        for result in self.results:
            value = returned if result.position is None else returned[result.position]
            tensor = result.for_native_code(value)
            held[result.node] = tensor if result.is_compact else value
            tensors.append(tensor)
        for node in self.releases:
            del held[node]
        return tensors

    def _compute(self, arguments: Sequence[Any], held: Objects, borrowed: list[torch.Tensor]) -> Any:
        """Native code reuses the memory of `borrowed` once the callback returns, so nothing may still point to it."""
        if self.may_keep_operands:
            return _call(self.node, self.operands.run(arguments, held, [tensor.clone() for tensor in borrowed]))

        def owned(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.clone() if any(is_alias_of(tensor, other) for other in borrowed) else tensor

        returned = _call(self.node, self.operands.run(arguments, held, borrowed))
        return owned(returned) if isinstance(returned, torch.Tensor) else tree_map_only(torch.Tensor, owned, returned)


@dataclass
class Program:
    """A compiled graph that needs Python's help. Each call has its own state, so threads may share it."""

    inputs: dict[Node, int]
    """The placeholders that Python reads, with their positions."""
    constants: Objects
    extra_inputs: list[Formula]
    call_outs: list[CallOut]
    epilogue: Replay
    outputs: Sequence[Any]

    def run(self, executable: _native.Executable, arguments: list[Any]) -> list[Any]:
        held = {node: arguments[position] for node, position in self.inputs.items()} | self.constants
        inputs = [*arguments, *(formula(arguments) for formula in self.extra_inputs)]
        tensors = executable(inputs, functools.partial(self._call_out, arguments, held))
        objects = self.epilogue.run(arguments, held, tensors)
        return [objects[output] if isinstance(output, Node) else output for output in self.outputs]

    def _call_out(
        self, arguments: list[Any], held: Objects, number: int, borrowed: list[torch.Tensor]
    ) -> list[torch.Tensor | None]:
        try:
            return self.call_outs[number].run(arguments, held, borrowed)
        except BaseException as error:
            # A debugger or a test runner would print the borrowed tensors that the traceback's frames hold.
            if borrowed and not self.call_outs[number].may_keep_operands:
                traceback.clear_frames(error.__traceback__)
            raise
        finally:
            borrowed.clear()
