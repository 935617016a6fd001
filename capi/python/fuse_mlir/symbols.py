"""Symbolic numbers: as size expressions for the compiler, and as formulas that Python evaluates at each call."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions
from torch.utils._sympy.printers import PythonPrinter

from .errors import UnsupportedError
from .layouts import hint

Size = int | str
Symbolic = torch.SymInt | torch.SymFloat | torch.SymBool
Formula = Callable[[Sequence[Any]], Any]
"""Computes something from the arguments of a call."""

_PYTHON_TYPES = {torch.SymInt: "int", torch.SymFloat: "float", torch.SymBool: "bool"}
_OPERATORS = [
    (sympy.Add, " + "),
    (sympy.Mul, "*"),
    (functions.FloorDiv, "//"),
    ((functions.Mod, functions.PythonMod, sympy.Mod), " % "),
]
_EXTREMES = [((functions.Min, sympy.Min), "min"), ((functions.Max, sympy.Max), "max")]


def product(a: Size, b: Size) -> Size:
    return a * b if isinstance(a, int) and isinstance(b, int) else f"({a})*({b})"


def formula_from(text: str) -> Formula:
    """It keeps its text, as which it is pickled."""
    formula: Formula = eval(text, {"math": math, "torch": torch})
    vars(formula)["formula_text"] = text
    return formula


class Symbols:
    """The symbols of one graph, and where their values come from."""

    def __init__(self) -> None:
        self.hints: dict[str, int] = {}
        """The symbols that the compiler knows."""
        self.remainders: list[tuple[sympy.Expr, str]] = []
        """Sizes that stand for a multiple of a symbol, each with what is 0 if that is so."""
        self._names: dict[sympy.Expr, str] = {}
        self._sources: dict[sympy.Symbol, str] = {}

    def add_source(self, value: Symbolic, source: str) -> None:
        """Notes that `source`, Python code over `arguments`, reads this value."""
        if value.node.expr.is_Symbol:
            self._sources.setdefault(value.node.expr, source)

    def declare(self, value: torch.SymInt) -> str:
        """Makes the value a symbol of the compiler's. It must never be negative, and some input must bind it."""
        expression = value.node.expr
        name = self._names.setdefault(expression, str(expression) if expression.is_Symbol else f"d{len(self._names)}")
        self.hints[name] = hint(value)
        self._solve(expression, name)
        return name

    def _solve(self, expression: sympy.Expr, name: str) -> None:
        """A size such as `2*n + 1` gives `n` too."""
        offset, multiple = expression.as_coeff_Add()
        factor, symbol = multiple.as_coeff_Mul()
        if symbol.is_Symbol and symbol not in self._names and factor > 0:
            self._names[symbol] = f"(({name} + {-offset})//{factor})"
            self.remainders += [(expression, f"({name} + {-offset}) % {factor}")] if factor > 1 else []

    def declared_name(self, value: torch.SymInt) -> str | None:
        name = self._names.get(value.node.expr)
        return name if name in self.hints else None

    def can_express(self, value: int | torch.SymInt) -> bool:
        try:
            self.express(value)
        except UnsupportedError:
            return False
        return True

    def express(self, value: int | torch.SymInt) -> Size:
        if isinstance(value, int):
            return value
        expression = value.node.expr
        return int(expression) if expression.is_Integer else self.text_of(expression)

    def text_of(self, expression: sympy.Expr) -> str:
        if expression in self._names:
            return self._names[expression]
        if expression.is_Integer:
            return str(expression)
        if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            return f"({'*'.join([self.text_of(expression.base)] * int(expression.exp))})"
        for kinds, operator in _OPERATORS:
            if isinstance(expression, kinds):
                return f"({operator.join(map(self.text_of, expression.args))})"
        for kinds, function in _EXTREMES:
            if isinstance(expression, kinds):
                text, *others = map(self.text_of, expression.args)
                for other in others:
                    text = f"{function}({text}, {other})"
                return text
        raise UnsupportedError(f"'{expression}' is not integer arithmetic on the sizes of the inputs")

    def is_computable(self, value: Any) -> bool:
        """Whether it is a number that follows from the arguments of a call, before anything has run."""
        if isinstance(value, Symbolic):
            return bool(value.node.expr.free_symbols <= self._sources.keys())
        return False

    def formula(self, value: Symbolic) -> Formula:
        expression = value.node.expr
        if not self.is_computable(value):
            raise UnsupportedError(f"'{expression}' is not known before the graph runs")
        symbols = list(expression.free_symbols)
        body = f"{_PYTHON_TYPES[type(value)]}({PythonPrinter().doprint(expression)})"
        sources = ", ".join(self._sources[symbol] for symbol in symbols)
        return formula_from(f"lambda arguments: (lambda {', '.join(map(str, symbols))}: {body})({sources})")
