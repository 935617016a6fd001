"""The ATen patterns of the op table, which the build generates from Ops.td. Schema.td defines their meaning."""

import ast
import functools
import json
from collections import defaultdict
from dataclasses import dataclass
from importlib import resources
from typing import Any, NamedTuple

from torch._ops import OpOverload
from torch.fx import Node

from .errors import UnsupportedError

# A result's type already says what these ask for.
_TENSOR_OPTIONS = frozenset({"dtype", "layout", "device", "pin_memory", "memory_format"})


class Parameter(NamedTuple):
    name: str
    kind: str
    optional: bool


@dataclass(frozen=True)
class Op:
    name: str
    parameters: list[Parameter]
    aten: list[str]
    result_count: int
    """0 if it depends on the arguments."""
    is_view: bool

    @property
    def is_pointwise(self) -> bool:
        return all(parameter.kind == "Value" for parameter in self.parameters)

    @property
    def is_random(self) -> bool:
        return any(parameter.kind == "Generator" for parameter in self.parameters)


def arguments_of(node: Node) -> dict[str, Any]:
    """By the names in the schema of the node's ATen op, in their order, and with their defaults."""
    assert isinstance(node.target, OpOverload)
    named = {}
    for position, formal in enumerate(node.target._schema.arguments):
        given = node.args[position] if position < len(node.args) else node.kwargs.get(formal.name)
        named[formal.name] = formal.default_value if given is None else given
    return named


@dataclass(frozen=True)
class Pattern:
    op: Op
    entries: list[ast.expr]
    constants: dict[str, Any]

    def match(self, node: Node) -> dict[str, Any]:
        """The node's arguments, by the names of the op's parameters."""
        assert isinstance(node.target, OpOverload)
        named = dict(self.constants)
        formals = zip(node.target._schema.arguments, arguments_of(node).values(), strict=True)
        for position, (formal, given) in enumerate(formals):
            entry = self.entries[position] if position < len(self.entries) else None
            if isinstance(entry, ast.Name):
                named[entry.id] = given
            elif entry is not None or formal.name not in _TENSOR_OPTIONS:
                required = formal.default_value if entry is None else ast.literal_eval(entry)
                if given != required:
                    raise UnsupportedError(f"'{formal.name}' is {given!r}, and only {required!r} is compiled")
        return named


@functools.cache
def ops() -> dict[str, Op]:
    table = {}
    for record in json.loads(resources.files("fuse_mlir").joinpath("op_table.json").read_text()):
        parameters = [Parameter(*parameter) for parameter in record["params"]]
        name, is_view = record["name"], bool(record["isView"])
        table[name] = Op(name, parameters, record["aten"], record["resultCount"], is_view)
    return table


@functools.cache
def patterns() -> dict[str, list[Pattern]]:
    """The patterns of each overload, such as `aten.add.Tensor`, in the order in which to try them."""
    table = defaultdict(list)
    for op in ops().values():
        for text in op.aten:
            call = ast.parse(text, mode="eval").body
            assert isinstance(call, ast.Call)
            overload = ast.unparse(call.func)
            pattern = Pattern(op, call.args, {str(given.arg): ast.literal_eval(given.value) for given in call.keywords})
            table[overload if overload.count(".") == 2 else f"aten.{overload}"].append(pattern)
    return dict(table)


def patterns_of(node: Node) -> list[Pattern]:
    return patterns().get(str(node.target), []) if isinstance(node.target, OpOverload) else []


def is_random(node: Node) -> bool:
    return any(pattern.op.is_random for pattern in patterns_of(node))
