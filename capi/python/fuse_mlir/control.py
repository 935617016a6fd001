"""Branches, loops and calls, opened up: their subgraphs join the one list of nodes, the first two between markers.

A marker stands for one call of the C API. Its arguments are what a block takes or yields, and where it gives values,
`getitem` nodes pick them. A block that reads an outer value reads the outer node itself.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from .origins import CALLED


@dataclass(frozen=True)
class Marker:
    name: str
    ends_block: bool
    begins_block: bool

    def __call__(self) -> None:
        """FX wants a target that can be called."""

    @property
    def __name__(self) -> str:
        return self.name


BEGIN_IF = Marker("begin_if", False, True)
BEGIN_ELSE = Marker("begin_else", True, True)
END_IF = Marker("end_if", True, False)
BEGIN_WHILE = Marker("begin_while", False, True)
BEGIN_LOOP_BODY = Marker("begin_loop_body", True, True)
END_WHILE = Marker("end_while", True, False)

_COND, _WHILE_LOOP = torch.ops.higher_order.cond, torch.ops.higher_order.while_loop
_CALL = torch.ops.higher_order.invoke_subgraph


class _Opener:
    def __init__(self, root: GraphModule, can_cross: Callable[[Any], bool]) -> None:
        self.graph = Graph()
        self._root = root
        self._can_cross = can_cross

    def _graph_at(self, path: str) -> Graph:
        return cast(GraphModule, self._root.get_submodule(path)).graph

    def copy(self, path: str, inputs: Sequence[Any] | None) -> Any:
        """Appends the nodes of the submodule at `path`, and returns its outputs."""
        graph = self._graph_at(path)
        copies = {} if inputs is None else dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
        for node in graph.nodes:
            if node in copies or node.op == "output":
                continue
            arguments: Any = map_arg(node.args, copies.__getitem__)
            if node.target is _CALL:
                copies[node] = tuple(self.copy(str(arguments[0].target), arguments[2:]))
            elif node.target is operator.getitem and isinstance(arguments[0], tuple):
                copies[node] = arguments[0][arguments[1]]
            elif node.target in (_COND, _WHILE_LOOP) and self._is_native(node, arguments):
                copies[node] = (self._open_cond if node.target is _COND else self._open_loop)(node, *arguments)
            else:
                copies[node] = self.graph.node_copy(node, copies.__getitem__)
                if node.op == "get_attr" and path:
                    copies[node].target = f"{path}.{node.target}"
        return map_arg(graph.output_node().args[0], copies.__getitem__)

    def _is_native(self, node: Node, arguments: Sequence[Any]) -> bool:
        """A keyword says that the subgraphs change their operands."""
        results = node.meta.get("val")
        given, blocks = (arguments[0], arguments[1:3]) if node.target is _COND else (arguments[2], arguments[:2])
        crossing = tree_leaves([given, *(self._graph_at(str(block.target)).output_node().args for block in blocks)])
        values = [value.meta.get("val") if isinstance(value, Node) else value for value in crossing]
        return isinstance(results, list | tuple) and not node.kwargs and all(map(self._can_cross, (*values, *results)))

    def _mark(self, marker: Marker, node: Node, arguments: Any, results: Sequence[Any] | None = None) -> Node:
        mark = self.graph.create_node("call_function", marker, tuple(tree_leaves(arguments)), name=node.name)
        mark.meta = {**node.meta, "val": results, CALLED: node.target}
        return mark

    def _enter(self, marker: Marker, node: Node, arguments: Any, block: Node, outer: Sequence[Any]) -> Any:
        """Copies a block of a loop, which takes the carried values and then `outer`."""
        inputs = self._graph_at(str(block.target)).find_nodes(op="placeholder")
        carried = [placeholder.meta.get("val") for placeholder in inputs[: len(node.meta["val"])]]
        mark = self._mark(marker, node, arguments, carried)
        picks = [self.graph.call_function(operator.getitem, (mark, position)) for position in range(len(carried))]
        for pick, value in zip(picks, carried, strict=True):
            pick.meta = {**mark.meta, "val": value}
        return self.copy(str(block.target), [*picks, *outer])

    def _open_cond(self, node: Node, predicate: Any, chosen: Node, otherwise: Node, operands: Sequence[Any]) -> Node:
        self._mark(BEGIN_IF, node, predicate)
        self._mark(BEGIN_ELSE, node, self.copy(str(chosen.target), operands))
        return self._mark(END_IF, node, self.copy(str(otherwise.target), operands), node.meta["val"])

    def _open_loop(self, node: Node, test: Node, body: Node, initial: Sequence[Any], outer: Sequence[Any]) -> Node:
        holds = self._enter(BEGIN_WHILE, node, initial, test, outer)
        return self._mark(END_WHILE, node, self._enter(BEGIN_LOOP_BODY, node, holds, body, outer), node.meta["val"])


def open_control_flow(module: GraphModule, can_cross: Callable[[Any], bool]) -> Graph:
    """`can_cross` says whether native code can take a traced value out of a block. If not, the op stays whole."""
    if not any(module.graph.find_nodes(op="call_function", target=target) for target in (_COND, _WHILE_LOOP, _CALL)):
        return module.graph
    opener = _Opener(module, can_cross)
    opener.graph.output(opener.copy("", None))
    return opener.graph


def blocks_of(graph: Graph) -> dict[Node, tuple[Node, ...]]:
    """For each node, the markers that begin the blocks around it, outermost first."""
    blocks: dict[Node, tuple[Node, ...]] = {}
    around: tuple[Node, ...] = ()
    for node in graph.nodes:
        if isinstance(node.target, Marker):
            around = around[: len(around) - node.target.ends_block] + (node,) * node.target.begins_block
        blocks[node] = around
    return blocks
