"""`load` and `compile`: programs that run on any library's arrays, with no PyTorch."""

import itertools
import operator
import os
from typing import Any, NamedTuple

from . import openmp  # noqa: F401
from ._runtime import Array as Array
from ._runtime import Runner
from ._runtime import open as open_export

_weight_names = itertools.count(1)


class Port(NamedTuple):
    """An input or an output of a program."""

    name: str
    dtype: str
    """NumPy's name, such as `float32`."""
    shape: tuple[int | str, ...]
    """A size that may change from call to call is a symbol or an expression."""
    is_written: bool
    """Whether a call changes this input in place."""
    is_frozen: bool
    """Whether what is computed from this input alone is kept from call to call."""


class Program:
    """What `load` and `compile` give. Any number of threads may call it at once."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    cpu: str | None
    """Which of an export's CPUs was picked."""

    def __init__(self, executable: object, input_elements: list[str], output_elements: list[str], threads: int) -> None:
        self._elements = input_elements, output_elements
        self._runner = Runner(executable, input_elements, output_elements)
        self._threads = threads
        inputs, outputs, self.cpu = self._runner.describe()
        self.inputs = tuple(Port(*port) for port in inputs)
        self.outputs = tuple(Port(*port) for port in outputs)
        self._names = tuple(port.name for port in self.inputs)
        self._frozen = [position for position, port in enumerate(self.inputs) if port.is_frozen]
        self._weights: tuple[int, list[object]] = (0, [])

    def __call__(self, /, *arguments: object, **named: object) -> Any:
        """Gives an `Array` if the program has one output, and otherwise a tuple of them."""
        if named or len(arguments) != len(self._names):
            arguments = self._bind(arguments, named)
        results = self._runner.run(arguments, self._threads, self._name_weights(arguments) if self._frozen else 0)
        return results[0] if len(results) == 1 else results

    def instance(self) -> "Program":
        """Another program on the same code and weights, whose state is its own and starts afresh."""
        return Program(self._runner.create_instance(), *self._elements, self._threads)

    def reset(self) -> None:
        """Puts the state back as it was exported."""
        self._runner.reset_state()

    def state(self) -> dict[str, Array]:
        """A copy of each buffer that calls change, by name. No call should be under way."""
        return self._runner.copy_state()

    def drop_packed_weights(self) -> None:
        """Makes the next call read the frozen inputs again."""
        self._runner.drop_packed()

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name}: {port.dtype}[{', '.join(map(str, port.shape))}]" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<fuse_mlir.Program ({inputs}) -> ({outputs})>"

    def _bind(self, arguments: tuple[object, ...], named: dict[str, object]) -> tuple[object, ...]:
        rest = self._names[len(arguments) :]
        if len(arguments) + len(named) == len(self._names) and named.keys() == set(rest):
            return (*arguments, *map(named.__getitem__, rest))
        if len(arguments) > len(self._names):
            problem = f"got {len(arguments)} arguments"
        elif extra := [name for name in named if name not in rest]:
            problem = f"argument {extra[0]!r} is {'given twice' if extra[0] in self._names else 'unknown'}"
        else:
            problem = f"argument {next((name for name in rest if name not in named), rest[-1])!r} is missing"
        raise TypeError(f"{problem}; the program takes ({', '.join(self._names)})")

    def _name_weights(self, arguments: tuple[object, ...]) -> int:
        """The frozen arguments are held, since a new array could otherwise take an old one's identity and address."""
        given = [arguments[position] for position in self._frozen]
        name, held = self._weights
        if not held or any(map(operator.is_not, given, held)):
            name = next(_weight_names)
            self._weights = name, given
            self._runner.drop_packed()
        return name


def _thread_count(threads: int | None) -> int:
    if threads is not None and (not isinstance(threads, int) or not 0 < threads < 2**31):
        raise ValueError(f"'threads' must be a whole number above 0, or None, not {threads!r}")
    return threads or 0


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> Program:
    """Opens the export that was written to `path`, such as `out/net` for `out/net.o` and `out/net.weights`."""
    return Program(open_export(os.fsencode(path)), [], [], _thread_count(threads))


def compile(
    source: str | bytes | os.PathLike[str],
    *,
    function: str | None = None,
    threads: int | None = None,
    schedules: str | None = None,
    tune: bool = False,
) -> Program:
    """Compiles a `fuse.graph`, or a `func.func` of linalg, from text, bytecode or a file.

    A string is a file's path if it is one line with no `{`.
    """
    from . import _native  # It brings LLVM, which `load` does without.

    count = _thread_count(threads)
    if isinstance(source, str) and ("{" in source or "\n" in source):
        source = source.encode()
    if isinstance(source, bytes | bytearray | memoryview):
        graph = _native.parse(bytes(source), b"text", function)
    elif isinstance(source, str | os.PathLike):
        graph = _native.parse(None, os.fsencode(source), function)
    else:
        raise TypeError(f"'source' must be MLIR text, bytecode or a path, not {type(source).__name__}")
    graph.set_options(schedules, bool(tune), 0, count, lambda *_: None)
    return Program(*_native.compile(graph), count)
