"""What tracing assumed of an export's sizes, as checks that each run makes. Elsewhere Dynamo's guards see to that."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, ShapeEnv
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.printers import PythonPrinter

from ._native import GraphError
from .errors import UnsupportedError
from .values import Values, traced

# PyTorch takes a dynamic size to be at least this, and does not check that when the program runs.
_ASSUMED_LEAST = 2
_PREFIX = "the program was exported only for"
# By the names of SymPy's and PyTorch's classes: kinds of `fuse.arith`, and ops of the table.
_KINDS = {
    name: kind
    for kind, names in {
        "eq": "Equality",
        "ne": "Unequality",
        "lt": "StrictLessThan",
        "le": "LessThan",
        "gt": "StrictGreaterThan",
        "ge": "GreaterThan",
        "and": "And",
        "or": "Or",
        "not": "Not",
        "add": "Add",
        "mul": "Mul",
        "floordiv": "FloorDiv CleanDiv",
        "mod": "Mod PythonMod",
        "truediv": "IntTrueDiv FloatTrueDiv",
        "min": "Min",
        "max": "Max",
        "int": "TruncToInt",
        "float": "ToFloat",
    }.items()
    for name in names.split()
}
_TENSOR_OPS = {
    "CeilToInt": "ceil",
    "FloatPow": "pow",
    "FloorToInt": "floor",
    "OpaqueUnaryFn_sqrt": "sqrt",
    "RoundToInt": "round",
}


def _user_inputs(program: ExportedProgram) -> list[Any]:
    specs = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    return [traced(node) for node, spec in specs if spec.kind == InputKind.USER_INPUT]


def _environment(program: ExportedProgram) -> ShapeEnv | None:
    """None if no size is symbolic."""
    sizes = (size for value in _user_inputs(program) for size in getattr(value, "shape", [value]))
    return next((size.node.shape_env for size in sizes if isinstance(size, torch.SymInt)), None)


def revive_guards(program: ExportedProgram) -> None:
    """A program that was saved and loaded has its guards only as Python code. Running that records them again."""
    environment = _environment(program)
    if environment is None or not program._guards_code or environment.guards:
        return
    inputs, signature = _user_inputs(program), program.module_call_graph[0].signature
    arguments, keywords = pytree.tree_unflatten(inputs, program.call_spec.in_spec)
    names = dict(zip((signature and signature.forward_arg_names) or (), arguments, strict=False))
    scope = {"L": {"flat_args": inputs, "args": arguments, **names, **keywords}, **SYMPY_INTERP}
    for code in program._guards_code:
        try:
            holds = bool(eval(code, scope))
        except (LookupError, NameError, AttributeError, TypeError):
            holds = False
        if not holds:
            raise GraphError(f"the program cannot be exported: its guard {code} cannot be checked")


def _assumptions(program: ExportedProgram, environment: ShapeEnv) -> Iterator[sympy.Basic]:
    for expression, bounds in program.range_constraints.items():
        if bounds.is_int and expression.free_symbols <= environment.backed_var_to_val.keys():
            if bounds.lower > _ASSUMED_LEAST:
                yield sympy.Ge(expression, bounds.lower, evaluate=False)
            if bounds.upper != int_oo:
                yield sympy.Le(expression, bounds.upper, evaluate=False)
    yield from (guard.expr for guard in environment.guards)
    # Those on numbers from data are in the graph already.
    yield from (check.expr for check in environment.deferred_runtime_asserts.get(None, ()))


def _computed(values: Values, expression: sympy.Basic) -> int:
    """As a scalar of the native graph. Integer arithmetic on sizes needs no kernel."""
    native = values.native
    if expression.is_Number and not expression.is_Integer:
        return native.add_scalar(float(expression))
    with contextlib.suppress(UnsupportedError):
        return native.add_scalar(values.symbols.text_of(expression))
    name, operands = type(expression).__name__, [_computed(values, part) for part in expression.args]
    if name in _TENSOR_OPS:
        boxes = [values.apply("full", value=operand, sizes=[], dtype=torch.float64) for operand in operands]
        result = native.add_item(values.apply(_TENSOR_OPS[name], **dict(zip("xy", boxes, strict=False))))
        return native.add_arith("int", [result]) if expression.is_integer else result
    if name not in _KINDS:
        raise UnsupportedError(f"native code cannot compute '{expression}'")
    if len(operands) == 1:
        return native.add_arith(_KINDS[name], operands)
    return functools.reduce(lambda a, b: native.add_arith(_KINDS[name], [a, b]), operands)


def _in_words(program: ExportedProgram, fact: sympy.Basic) -> str:
    """With `x.shape[0]` for a symbol."""
    names: dict[sympy.Expr, sympy.Symbol] = {}
    for node in program.graph.find_nodes(op="placeholder"):
        places = [(size, f"{node.name}.shape[{dim}]") for dim, size in enumerate(getattr(traced(node), "shape", ()))]
        for size, name in [*places, (traced(node), node.name)]:
            if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                names.setdefault(size.node.expr, sympy.Symbol(name, integer=True))
    return PythonPrinter().doprint(fact.xreplace(names))  # type: ignore[no-any-return]


def add_guards(values: Values, program: ExportedProgram) -> None:
    """Comes last, since decomposing and translating add guards too."""
    environment, native = _environment(program), values.native
    if environment is None:
        return
    for expression, remainder in values.symbols.remainders:
        is_multiple = native.add_arith("eq", [native.add_scalar(remainder), native.add_scalar(0)])
        native.add_assert(is_multiple, f"{_PREFIX} {_in_words(program, expression)} of the form {expression}")
    for fact in dict.fromkeys(map(environment.replace, _assumptions(program, environment))):
        if fact is sympy.true:
            continue
        words = _in_words(program, fact)
        try:
            native.add_assert(_computed(values, fact), f"{_PREFIX} {words}")
        except UnsupportedError as reason:
            raise GraphError(f"the program cannot be exported: its guard {words} cannot be checked: {reason}") from None
