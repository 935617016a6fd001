"""The native graph's inputs, and the native value and type that stand for each FX node."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils._pytree import tree_leaves

from . import _native
from .errors import UnsupportedError
from .layouts import DTYPES, depends_on_data, hint, is_compact, is_symbolic, memory_order, why_opaque
from .op_table import ops
from .symbols import Formula, Size, Symbolic, Symbols, product


class Type(NamedTuple):
    dtype: int
    sizes: list[Size]
    strides: list[Size]
    """Empty for row-major."""


HANDLE = Type(_native.handle, [], [])

Argument = tuple[str, Any] | None
"""The name of a field of FuseArgument and its content, or None for an absent one."""

_ENCODERS: dict[str, Callable[[Any], Argument]] = {
    "Value": lambda value: ("values", [value]),
    "Tensor": lambda value: ("values", [value]),
    "Generator": lambda value: ("values", [value]),
    "Tensors": lambda values: ("values", values),
    "Ints": lambda integers: ("ints", integers),
    "Sizes": lambda sizes: ("sizes", sizes),
    "DType": lambda dtype: ("integer", DTYPES[dtype]),
}


def traced(node: Node) -> Any:
    return node.meta.get("val")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) or is_symbolic(value)


def dtype_of(value: Any) -> torch.dtype:
    """Of a tensor, or of the tensor of rank 0 in which a number crosses to or from native code."""
    if isinstance(value, torch.Tensor):
        return value.dtype
    if isinstance(value, bool | torch.SymBool):
        return torch.bool
    return torch.int64 if isinstance(value, int | torch.SymInt) else torch.float64


def _is_size(value: Any) -> bool:
    return isinstance(value, torch.SymInt) and is_symbolic(value) and not depends_on_data(value)


def _guard_unit_sizes(graph: Graph) -> None:
    """Only a constant 1 broadcasts, so a size that is 0 or 1 now is made to stay so."""
    for node in graph.nodes:
        for tensor in tree_leaves(traced(node)):
            for size in tensor.shape if isinstance(tensor, torch.Tensor) and not tensor.is_nested else ():
                if _is_size(size) and hint(size) < 2:
                    int(size)


def _untype_tokens(graph: Graph) -> None:
    """The tokens that order side effects are traced as tensors, but may be None in a call."""
    for node in graph.nodes:
        if getattr(node.target, "__name__", None) == "with_effects":
            for token in (node.args[0], *(user for user in node.users if user.args[1:] == (0,))):
                token.meta["val"] = None


def _numbers_in(value: Any, source: str) -> Iterator[tuple[Any, str]]:
    """The numbers that an input brings, each with the Python code that reads it."""
    if is_symbolic(value):
        yield value, source
    elif not why_opaque(value):
        for dim in range(value.dim()):
            yield value.shape[dim], f"{source}.size({dim})"
            yield value.stride(dim), f"{source}.stride({dim})"


def _first(value: Any, _arguments: Any) -> Any:
    return value


def constant_formula(value: Any) -> Formula:
    return functools.partial(_first, value)


def _draw_seed(_arguments: Any) -> torch.Tensor:
    return torch.empty(2, dtype=torch.int64, device="cpu").random_()


class Values:
    """The native inputs are the FX graph's placeholders, followed by `extra_inputs`."""

    def __init__(self, native: _native.Graph, module: GraphModule) -> None:
        self.native = native
        self.symbols = Symbols()
        self.extra_inputs: list[Formula] = []
        self.of: dict[Node, int] = {}
        """Tensors and handles. A view that only Python looks at has none."""
        self.scalars: dict[Node, int] = {}
        """Numbers that native code has only once it runs."""
        self.from_data: set[Node] = set()
        """Numbers that do not follow from the arguments of a call, whether native code or Python computes them."""
        self.held: set[Node] = set()
        """The roots whose objects Python has during a call."""
        self.generators: list[int] = []
        """The call's, and those of the loops that are open."""
        self._streams = 0
        for part in module.modules():
            if isinstance(part, GraphModule):
                _untype_tokens(part.graph)
                _guard_unit_sizes(part.graph)
        self._declare_symbols([traced(node) for node in module.graph.find_nodes(op="placeholder")])

    def _declare_symbols(self, inputs: list[Any]) -> None:
        numbers = []
        for position, value in enumerate(inputs):
            for number, source in _numbers_in(value, f"arguments[{position}]"):
                if isinstance(number, Symbolic):
                    self.symbols.add_source(number, source)
                # The comparison guards an integer argument's sign, since symbols are never negative.
                if _is_size(number) and (number is not value or guard_or_false(number >= 0)):
                    numbers.append(number)
        # Plain symbols go first. A backward graph may get a product without its factors; that is a symbol too.
        for number in sorted(numbers, key=lambda number: not number.node.expr.is_Symbol):
            if not self.symbols.can_express(number):
                self.symbols.declare(number)

    def add_input(self, node: Node, value: Any, is_frozen: bool = False) -> None:
        self.held.add(node)
        if _is_size(value) and (name := self.symbols.declared_name(value)):
            self.native.add_size_input(name)
        elif why_opaque(value):
            self.of[node] = self.native.add_input(HANDLE)
        else:
            sizes = [self.symbols.express(size) for size in value.shape]
            strides = [self.symbols.express(stride) for stride in value.stride()]
            add = self.native.add_frozen_input if is_frozen else self.native.add_input
            self.of[node] = add(Type(DTYPES[value.dtype], sizes, strides))

    def add_constant(self, node: Node, constant: Any, is_frozen: bool = False) -> None:
        self.add_input(node, constant, is_frozen)
        self.extra_inputs.append(constant_formula(constant))

    def next_stream(self) -> tuple[int, int]:
        """The generator and the stream of one more random op. Each call draws one new generator from PyTorch's."""
        if not self.generators:
            self.generators.append(self.native.add_input(Type(_native.i64, [2], [])))
            self.extra_inputs.append(_draw_seed)
        self._streams += 1
        return self.generators[-1], self.native.add_scalar(self._streams)

    def draw_generator(self) -> int:
        generator, stream = self.next_stream()
        low, high = self.operand(0), self.operand(2**62)
        return self.apply(
            "randint", low=low, high=high, sizes=[2], dtype=torch.int64, generator=generator, stream=stream
        )

    def _extent(self, value: int | torch.SymInt) -> Size:
        """A size or a stride. One that the compiler cannot compute is computed in Python and passed in."""
        if isinstance(value, torch.SymInt) and not self.symbols.can_express(value):
            self.extra_inputs.append(self.symbols.formula(value))
            self.native.add_size_input(self.symbols.declare(value))
        return self.symbols.express(value)

    def can_type(self, value: Any) -> bool:
        """Whether native code can hold this as a tensor, and know its sizes."""
        return not why_opaque(value) and all(
            self.symbols.can_express(size) or self.symbols.is_computable(size) for size in value.shape
        )

    def sizes(self, tensor: torch.Tensor) -> list[Size]:
        return [hint(size) if hint(size) < 2 else self._extent(size) for size in tensor.shape]

    def strides(self, tensor: torch.Tensor) -> list[Size]:
        return [self._extent(stride) for stride in tensor.stride()]

    def compact_type(self, tensor: torch.Tensor) -> Type:
        """The tensor's type, with any gaps closed. Every view of the tensor is also a view of that layout."""
        sizes, order = self.sizes(tensor), memory_order(tensor)
        if order == sorted(order):
            return Type(DTYPES[tensor.dtype], sizes, [])
        strides: list[Size] = [1] * len(order)
        for inner, outer in zip(order[:0:-1], order[-2::-1], strict=True):
            strides[outer] = product(strides[inner], sizes[inner])
        return Type(DTYPES[tensor.dtype], sizes, strides)

    def result_type(self, value: Any, is_view: bool) -> Type:
        if reason := why_opaque(value):
            raise UnsupportedError(f"its result {reason}")
        if is_view and not is_compact(value):
            return Type(DTYPES[value.dtype], self.sizes(value), self.strides(value))
        return self.compact_type(value)

    def tensor(self, argument: Any) -> int:
        value = traced(argument) if isinstance(argument, Node) else argument
        if not self.can_type(value) or argument not in self.of:
            raise UnsupportedError(f"its operand '{argument}' {why_opaque(value) or 'exists only in PyTorch'}")
        return self.of[argument]

    def operand(self, argument: Any) -> int:
        """A tensor, a number or a symbolic number."""
        value = traced(argument) if isinstance(argument, Node) else argument
        if isinstance(argument, Node) and argument in self.scalars:
            return self.scalars[argument]
        if isinstance(value, torch.SymInt) and self.symbols.can_express(value):
            return self.native.add_scalar(self.symbols.express(value))
        if isinstance(value, Symbolic):
            self.extra_inputs.append(self.symbols.formula(value))
            return self.native.add_scalar_input(DTYPES[dtype_of(value)])
        if isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63):
            return self.native.add_scalar(value)
        if isinstance(value, torch.Tensor):
            return self.tensor(argument)
        raise UnsupportedError(f"its operand {value!r} is not a real number of 64 bits")

    def boxed(self, argument: Any) -> int:
        """A tensor as it is, and a number in a tensor of rank 0."""
        value = traced(argument) if isinstance(argument, Node) else argument
        if is_number(value):
            return self.apply("full", value=self.operand(argument), sizes=[], dtype=dtype_of(value))
        return self.tensor(argument)

    def unbox(self, node: Node, box: int) -> None:
        self.scalars[node] = self.native.add_item(box)
        self.from_data.add(node)

    def add_op(self, name: str, arguments: list[Argument], types: list[Type] | None) -> list[int]:
        try:
            return self.native.add_op(name, arguments, types)
        except RuntimeError as refusal:
            raise UnsupportedError(str(refusal)) from refusal

    def apply(self, name: str, result_type: Type | None = None, /, **given: Any) -> int:
        """Adds an op of one result that no FX node spells out. Its operands are native values."""
        op = ops()[f"fuse.{name}"]
        arguments = [_ENCODERS[kind](given[key]) if key in given else None for key, kind, _ in op.parameters]
        return self.add_op(op.name, arguments, result_type and [result_type])[0]

    def size(self, argument: Any) -> Size:
        value = traced(argument) if isinstance(argument, Node) else argument
        if not isinstance(value, int | torch.SymInt):
            raise UnsupportedError(f"'{argument}' is not an integer")
        return self.symbols.express(value)

    def integer(self, argument: Any) -> int:
        size = self.size(argument)
        if isinstance(size, str):
            raise UnsupportedError(f"an argument that must be constant is the symbolic {size}")
        return size
