"""Adds an FX node to the native graph as the op of the first pattern that takes it."""

import operator
from typing import Any

import torch
from torch.fx import Node

from .errors import UnsupportedError
from .layouts import DTYPES, element_count, why_opaque
from .op_table import Op, Parameter, Pattern, patterns_of
from .values import Argument, Values, traced
from .views import AS_STRIDED, AS_STRIDED_SCATTER, check_scatter_storage, locate_in_root

# Elsewhere an empty list of dimensions means all of them.
_EMPTY_MEANS_NONE = (torch.ops.aten.any.dims, torch.ops.aten.all.dims)

# Compiled, these give other numbers than eager does for the same seed. That is accepted only of dropout's masks.
_DRAWN_AS_IN_EAGER = ("fuse.uniform", "fuse.normal", "fuse.randint")


def parts_of(node: Node) -> list[tuple[Node, int | None]]:
    """The nodes that hold this one's results, each with its position if the node gives a sequence."""
    if not isinstance(traced(node), list | tuple):
        return [(node, None)]
    parts: list[tuple[Node, int | None]] = []
    for user in node.users:
        position = user.args[1] if user.target is operator.getitem else None
        part = (user, position % len(traced(node))) if isinstance(position, int) else (node, None)
        if part[0] is user or part not in parts:
            parts.append(part)
    return parts


def _is_empty(value: Any) -> bool:
    return not why_opaque(value) and element_count(value) == 0


def _needed_results(node: Node, op: Op) -> list[Any]:
    results = traced(node)
    if not isinstance(results, list | tuple):
        return [results]
    used = [position for _, position in parts_of(node) if position is not None]
    # ATen's ops give an empty tensor for a result that their mode does not compute.
    computed = [position for position in used if position < op.result_count or not _is_empty(results[position])]
    count = max(computed, default=0) + 1 if op.result_count else len(results)
    if count > op.result_count > 0:
        raise UnsupportedError(f"its result {count - 1} is used, which {op.name} does not give")
    if len(used) < len(node.users):
        raise UnsupportedError("its results are used as one sequence")
    return list(results[:count])


def _respell(node: Node, named: dict[str, Any]) -> None:
    """Rewrites the arguments that ATen spells differently from the op table."""
    if "indices" in named:
        named["dims"] = [dim for dim, index in enumerate(named["indices"]) if index is not None]
        named["indices"] = [index for index in named["indices"] if index is not None]
    elif node.target is AS_STRIDED:
        named["input"], named["offset"] = locate_in_root(node)
    elif node.target is AS_STRIDED_SCATTER:
        check_scatter_storage(node)
    elif node.target in _EMPTY_MEANS_NONE and named["dims"] is not None and not named["dims"]:
        raise UnsupportedError("it reduces no dimension")


def _argument(values: Values, parameter: Parameter, given: Any) -> Argument:
    if given is None:
        if parameter.optional:
            return None
        raise UnsupportedError(f"it has no '{parameter.name}'")
    items = list(given) if isinstance(given, list | tuple) else [given]
    match parameter.kind:
        case "Value":
            return "values", [values.operand(given)]
        case "Tensor" | "Tensors":
            return "values", [values.tensor(item) for item in items]
        case "Size" | "Sizes":
            return "sizes", [values.size(item) for item in items]
        case "Ints":
            return ("ints", [values.integer(item) for item in items]) if items or not parameter.optional else None
        case "Int":
            return "integer", values.integer(given)
        case "Flag":
            return ("integer", 1) if values.integer(given) else None
        case "DType":
            return "integer", DTYPES[given]
        case "String":
            return "sizes", [given]
        case "Real" if isinstance(given, int | float):
            return "real", given
    raise UnsupportedError(f"its '{parameter.name}' is not a constant")


def _promote_to_default(
    values: Values, op: Op, named: dict[str, Any], arguments: list[Argument], result: torch.dtype
) -> None:
    """Where integers become floats, the op table takes f32, and PyTorch its default dtype."""
    given = [named[parameter.name] for parameter in op.parameters]
    operands = [traced(operand) if isinstance(operand, Node) else operand for operand in given]
    tensors = [position for position, operand in enumerate(operands) if isinstance(operand, torch.Tensor)]
    if not tensors or any(operands[position].is_floating_point() for position in tensors):
        return
    has_real = any(isinstance(operand, float | torch.SymFloat) for operand in operands)
    dtype = result if result.is_floating_point else torch.get_default_dtype() if has_real else torch.float32
    for position in tensors if dtype != torch.float32 else ():
        if op.parameters[position].name != "condition":
            arguments[position] = "values", [values.apply("cast", input=values.tensor(given[position]), dtype=dtype)]


def _add(values: Values, node: Node, pattern: Pattern, named: dict[str, Any]) -> None:
    op = pattern.op
    types = [values.result_type(result, op.is_view) for result in _needed_results(node, op)]
    _respell(node, named)
    implied: dict[str, Argument] = {}
    if types:
        implied |= {"dtype": ("integer", types[0].dtype), "sizes": ("sizes", types[0].sizes)}
    if op.is_random:
        generator, stream = values.next_stream()
        implied |= {"generator": ("values", [generator]), "stream": ("values", [stream])}
    arguments = [
        _argument(values, parameter, named[parameter.name]) if parameter.name in named else implied.get(parameter.name)
        for parameter in op.parameters
    ]
    if op.is_pointwise:
        _promote_to_default(values, op, named, arguments, traced(node).dtype)
    results = values.add_op(op.name, arguments, types)
    for part, position in parts_of(node):
        if (position or 0) < len(results):
            values.of[part] = results[position or 0]
        else:
            empty = traced(part)
            values.of[part] = values.apply(
                "full", value=values.operand(0), sizes=values.sizes(empty), dtype=empty.dtype
            )


def bind(values: Values, node: Node, may_prefer_host: bool) -> None:
    """Raises UnsupportedError with the reason of the pattern that came closest."""
    mismatch, refusal = "no fuse op does this", None
    for pattern in patterns_of(node):
        if pattern.op.name in _DRAWN_AS_IN_EAGER and may_prefer_host:
            raise UnsupportedError("so it draws the same numbers as eager")
        try:
            named = pattern.match(node)
        except UnsupportedError as error:
            mismatch = str(error)
            continue
        try:
            return _add(values, node, pattern, named)
        except UnsupportedError as error:
            refusal = refusal or str(error)
    raise UnsupportedError(refusal or mismatch)
