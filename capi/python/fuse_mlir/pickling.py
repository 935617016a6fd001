"""Pickles that can hold FX graphs, their nodes, PyTorch's ops and formulas. A node's `meta` is left out."""

import io
import operator
import pickle
import pkgutil
import sys
from types import FunctionType
from typing import Any, NamedTuple, cast

import torch
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.fx import Graph, GraphModule, Node
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.node import map_aggregate, map_arg

from .symbols import formula_from


class _Use:
    """Stands for an earlier node. Nodes that pickled their operands would recurse as deep as the graph."""

    def __init__(self, position: int) -> None:
        self.position = position


class _Row(NamedTuple):
    op: str
    target: Any
    args: Any
    kwargs: Any
    name: str


def _nodes_from(rows: list[_Row]) -> list[Node]:
    graph = Graph()
    nodes: list[Node] = []
    for row in rows:
        given: Any = map_aggregate(row[2:4], lambda leaf: nodes[leaf.position] if isinstance(leaf, _Use) else leaf)
        nodes.append(graph.create_node(row.op, row.target, given[0], given[1], row.name))
    return nodes


class _Nodes:
    """Those of one graph. Unpickled, it is a list of them."""

    def __init__(self, graph: Graph) -> None:
        self.uses = {node: _Use(position) for position, node in enumerate(graph.nodes)}

    def __reduce__(self) -> Any:
        def row(node: Node) -> _Row:
            args, kwargs = map_arg((node.args, node.kwargs), cast(Any, self.uses.__getitem__))
            return _Row(node.op, node.target, args, kwargs, node.name)

        return _nodes_from, (list(map(row, self.uses)),)


def _module_from(attributes: dict[str, Any], nodes: list[Node]) -> GraphModule:
    return _LazyGraphModule(attributes, nodes[0].graph)


def _op_named(name: str) -> Any:
    return operator.attrgetter(name)(torch.ops)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._graphs: dict[Graph, _Nodes] = {}

    def _nodes_of(self, graph: Graph) -> _Nodes:
        if graph not in self._graphs:
            self._graphs[graph] = _Nodes(graph)
        return self._graphs[graph]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Node):
            nodes = self._nodes_of(value.graph)
            return operator.getitem, (nodes, nodes.uses[value].position)
        if isinstance(value, GraphModule):
            paths = [str(node.target) for node in value.graph.nodes if node.op in ("get_attr", "call_module")]
            attributes = {path: operator.attrgetter(path)(value) for path in paths}
            return _module_from, (attributes, self._nodes_of(value.graph))
        if isinstance(value, OpOverload | OpOverloadPacket):
            return _op_named, (str(value),)
        if isinstance(value, HigherOrderOperator):
            return _op_named, (f"higher_order.{value.name()}",)
        if isinstance(value, FunctionType) and hasattr(value, "formula_text"):
            return formula_from, (value.formula_text,)
        if isinstance(value, FunctionType) and "<locals>" in value.__qualname__:  # Such as `max_pool2d`.
            name = f"{value.__module__}:{value.__name__}"
            if getattr(sys.modules.get(value.__module__), value.__name__, None) is value:
                return pkgutil.resolve_name, (name,)
        return NotImplemented


def dumps(value: Any) -> bytes:
    """`pickle.loads` reads it. Raises PicklingError for anything that cannot be stored."""
    file = io.BytesIO()
    try:
        _Pickler(file).dump(value)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise pickle.PicklingError(str(error)) from error
    return file.getvalue()
