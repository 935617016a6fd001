"""Numbers that exist only once the graph runs: `item()`, arithmetic on them, checks, and their use as positions."""

import functools
import math
import operator
from typing import Any

import torch
from torch.fx import Node

from .errors import UnsupportedError
from .op_table import arguments_of
from .origins import as_utf8
from .values import Values, dtype_of, is_number, traced

aten = torch.ops.aten

_KINDS: dict[Any, str] = {
    **{getattr(operator, name): name for name in "add sub mul floordiv mod truediv neg eq ne lt le gt ge".split()},
    torch.sym_min: "min",
    torch.sym_max: "max",
    torch.sym_not: "not",
    torch.sym_float: "float",
    torch.sym_int: "int",
    math.trunc: "int",
}
# On integers these work bit by bit, which the native kinds do not.
_LOGICAL_KINDS: dict[Any, str] = {operator.and_: "and", operator.or_: "or"}

# Those that the op table has for tensors, with the names of their operands.
_TENSOR_OPS: dict[Any, tuple[str, list[str]]] = {
    torch.sym_ite: ("where", ["condition", "x", "y"]),
    operator.abs: ("abs", ["x"]),
    math.floor: ("floor", ["x"]),
    math.ceil: ("ceil", ["x"]),
}

_ITEM = aten._local_scalar_dense.default
_ASSERTIONS = (aten._assert_scalar.default, aten._assert_async.default, aten._assert_async.msg)
_CONSTRAINTS = (aten.sym_constrain_range.default, aten.sym_constrain_range_for_size.default)
_LOOKUPS = (aten.select.int, aten.slice.Tensor, aten.select_scatter.default, aten.slice_scatter.default)


def _as_written(comparison: Node, operand: Any) -> Any:
    """Python compares an integer with a real exactly. Tracing adds a conversion, which has the comparison's source."""
    is_conversion = isinstance(operand, Node) and operand.target is torch.sym_float
    sources = [node.meta.get("from_node") for node in (comparison, operand)] if is_conversion else [None]
    return operand.args[0] if all(sources) and sources[0] == sources[1] else operand


def _arithmetic(values: Values, node: Node) -> int:
    is_logical = isinstance(traced(node), bool | torch.SymBool)
    kind = _KINDS.get(node.target) or (_LOGICAL_KINDS.get(node.target) if is_logical else None)
    if kind:
        operands = [_as_written(node, given) for given in node.args] if is_logical else node.args
        return values.native.add_arith(kind, [values.operand(operand) for operand in operands])
    if node.target is operator.abs and isinstance(traced(node), torch.SymInt):
        number = values.operand(node.args[0])
        return values.native.add_arith("max", [number, values.native.add_arith("neg", [number])])
    if node.target in _TENSOR_OPS:
        name, operands = _TENSOR_OPS[node.target]
        box = values.apply(name, **dict(zip(operands, map(values.boxed, node.args), strict=True)))
        if dtype_of(traced(node)) == torch.int64:  # Unlike a cast, this refuses what does not fit.
            return values.native.add_arith("int", [values.native.add_item(box)])
        return values.native.add_item(values.apply("cast", input=box, dtype=dtype_of(traced(node))))
    if node.target is torch.sym_sum:
        terms = map(values.operand, torch.utils._pytree.tree_leaves(node.args))
        return functools.reduce(lambda total, term: values.native.add_arith("add", [total, term]), terms)
    raise UnsupportedError("no fuse op does this")


def condition_of(values: Values, given: Any) -> int:
    if isinstance(given, Node) and isinstance(traced(given), torch.Tensor):
        return values.apply("cast", input=values.tensor(given), dtype=torch.bool)
    if isinstance(given, Node) and given not in values.from_data and given.target in _KINDS:
        return _arithmetic(values, given)  # The compiler checks a comparison of sizes with no kernel.
    return values.operand(given)


def _add_check(values: Values, node: Node) -> None:
    if node.target in _ASSERTIONS:
        condition, *message = node.args
        values.native.add_assert(condition_of(values, condition), as_utf8(str(*message)) or "the tensor is zero")
        return
    named = arguments_of(node)
    least = 0 if named["min"] is None and node.target is _CONSTRAINTS[1] else named["min"]
    values.native.add_constraint(values.operand(named["size"]), least, named["max"])


def _add_lookup(values: Values, node: Node, named: dict[str, Any]) -> int:
    """A view, or its update, that starts where the data say. Tracing has proved or asserted that a slice fits."""
    whole, dim = values.tensor(named["self"]), values.integer(named["dim"])
    result = values.result_type(traced(node), is_view=False)
    source = values.tensor(named["src"]) if "src" in named else None
    if "index" in named:
        positions = values.boxed(named["index"])
    else:
        length = values.sizes(traced(named.get("src", node)))[dim]
        start, step = values.operand(named["start"] or 0), values.operand(named["step"])
        positions = values.apply("arange", start=start, step=step, sizes=[length], dtype=torch.int64)
    if source is None:
        return values.apply("index", result, input=whole, indices=[positions], dims=[dim])
    source = values.apply("cast", input=source, dtype=traced(node).dtype)
    return values.apply("index_put", result, input=whole, indices=[positions], source=source, dims=[dim])


def follows_from_arguments(values: Values, node: Node) -> bool:
    """Whether it is a number that needs no code. Tracing may know an item's value only because a check asserts it."""
    is_known = isinstance(traced(node), int | float) or values.symbols.is_computable(traced(node))
    return is_known and node.target is not _ITEM and values.from_data.isdisjoint(node.all_input_nodes)


def add_scalar_node(values: Values, node: Node) -> bool:
    """Returns whether the node is of a kind that this file handles."""
    numbers = [given for given in node.all_input_nodes if given in values.from_data]
    if node.target in _LOOKUPS and numbers:
        values.of[node] = _add_lookup(values, node, arguments_of(node))
        return True
    if not is_number(traced(node)) and node.target not in (*_ASSERTIONS, *_CONSTRAINTS):
        return False
    if any(number in values.held for number in numbers):
        raise UnsupportedError("PyTorch has its operand")
    if node.target is _ITEM:
        values.unbox(node, values.tensor(node.args[0]))
    elif is_number(traced(node)):
        values.scalars[node] = _arithmetic(values, node)
        values.from_data.add(node)
    else:
        _add_check(values, node)
    return True
