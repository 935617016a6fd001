"""The compiler's C API, and calls on PyTorch's tensors. <fuse-mlir/graph.h> documents the methods of Graph."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from .errors import GraphError as GraphError

_Value: TypeAlias = int
_Type: TypeAlias = tuple[int, list[int | str], list[int | str]]
_Frame: TypeAlias = tuple[str, int, str]
_Origin: TypeAlias = tuple[str, str, str, list[_Frame]]

MAX_RANK: int

bool: int
u8: int
i8: int
i16: int
i32: int
i64: int
f16: int
bf16: int
f32: int
f64: int
handle: int

class Graph:
    """A method that the C API refuses raises a RuntimeError and leaves the graph as it was."""

    def push_origin(self, name: str, target: str, module: str, frames: Sequence[_Frame], /) -> None: ...
    def pop_origin(self) -> None: ...
    def add_input(self, tensor_type: _Type, /) -> _Value: ...
    def add_frozen_input(self, tensor_type: _Type, /) -> _Value: ...
    def add_scalar_input(self, dtype: int, /) -> _Value: ...
    def add_size_input(self, symbol: str, /) -> _Value: ...
    def set_size_hint(self, symbol: str, hint: int, /) -> None: ...
    def add_scalar(self, number_or_size: float | str, /) -> _Value: ...
    def add_op(
        self, name: str, arguments: list[tuple[str, Any] | None], types: Sequence[_Type] | None, /
    ) -> list[_Value]:
        """An argument is a field of FuseArgument and its content. With no `types`, one result is inferred."""

    def add_call_out(
        self, target: str, number: int, reason: str, inputs: list[_Value], types: Sequence[_Type], /
    ) -> list[_Value]: ...
    def add_write(self, target: _Value, value: _Value, /) -> _Value: ...
    def add_item(self, tensor: _Value, /) -> _Value: ...
    def add_arith(self, kind: str, operands: list[_Value], /) -> _Value: ...
    def add_assert(self, condition: _Value, message: str, /) -> None: ...
    def add_constraint(self, value: _Value, least: int | None, most: int | None, /) -> None: ...
    def add_marker(self, name: str, given: list[_Value], result_count: int, /) -> list[_Value]:
        """Begins or ends a block of control flow. `result_count` must be what the C function gives."""

    def begin_strict(self, origin: tuple[str, str, str, Sequence[_Frame]], is_checked: builtins.bool, /) -> int: ...
    def resume_strict(self, region: int, /) -> None: ...
    def end_strict(self) -> None: ...
    def set_options(
        self,
        schedules: str | None,
        tuning: int,
        seconds: float,
        threads: int,
        show_tuning: Callable[[int, int, bytes, str, float], None],
        /,
    ) -> None:
        """As in FuseCompileOptions. The callback gets the first five fields of FuseTuningProgress."""

    def add_output(self, value: _Value, strides: list[int | str], /) -> None: ...

class Executable:
    def __new__(
        cls,
        graph: Graph,
        output_dtypes: tuple[torch.dtype, ...],
        borrowed_counts: tuple[int, ...],
        has_symbols: builtins.bool,
        is_written: bytes,
        check_overlaps: Callable[[list[Any]], None],
        /,
    ) -> Executable:
        """`borrowed_counts` says how many leading operands of each call-out its callback gets."""

    def __call__(
        self, inputs: list[Any], callback: Callable[[int, list[torch.Tensor]], list[torch.Tensor | None]] = ..., /
    ) -> list[Any]: ...
    def call_spread(self, *inputs: Any) -> list[Any]: ...
    def profile_into(self, explanation: Explanation, /) -> None:
        """From now on, calls add their times to the explanation. Only one thread may call it at a time."""

    def watch_weights(self, positions: tuple[int, ...], watcher: Callable[[int, list[Any]], list[Any]], /) -> None:
        """Each call passes `watcher` a name for the frozen inputs at `positions`, and the inputs.

        That gives the same list for the same name: the positions with version counters, then a slot for their sum.
        """

    def drop_packed(self, name: int | None, /) -> None: ...
    def is_from_cache(self) -> builtins.bool: ...
    def kernels(self) -> list[tuple[str, str, list[_Origin]]]:
        """Each kernel's name, why it is not vector code (or an empty string), and its origins."""

class Explanation:
    """<fuse-mlir/explain.h> documents the methods."""

    def __new__(cls, graph: Graph, /) -> Explanation: ...
    def set_title(self, name: str, note: str, /) -> None: ...
    def set_source(self, file: str, text: str, /) -> None: ...
    def model_cores(self, cores: int, /) -> None: ...
    @staticmethod
    def write(explanations: list[Explanation], form: int, /) -> bytes: ...

def export(
    graph: Graph,
    path: bytes,
    cpu: str | None,
    states: tuple[torch.Tensor, ...],
    weights: tuple[torch.Tensor, ...],
    input_names: tuple[str | None, ...],
    output_names: tuple[str | None, ...],
    /,
) -> None: ...
def parse(text: bytes | None, name: bytes, function: str | None, /) -> Graph:
    """With no `text`, it reads the file `name`."""

def compile(graph: Graph, /) -> tuple[object, list[str], list[str]]:
    """An executable for `_runtime`, and for a `func.func`, the elements of its inputs and of its outputs."""

def has_cache() -> builtins.bool: ...
def read_cache(key: str, /) -> bytes | None: ...
def write_cache(key: str, contents: bytes, /) -> None: ...
