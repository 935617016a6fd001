"""Runs executables on any library's arrays. It does not load the compiler."""

from typing import Any, TypeAlias, final

_Port: TypeAlias = tuple[str, str, tuple[int | str, ...], bool, bool]

@final
class Array:
    """A result. Any library's `from_dlpack` takes it without a copy."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __array__(self, dtype: Any = None, /, *, copy: bool | None = None) -> Any: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Runner:
    def __new__(cls, executable: object, input_elements: list[str], output_elements: list[str], /) -> Runner:
        """Takes what `_native.compile` gives, or an executable from `open` and two empty lists."""

    def run(self, inputs: tuple[object, ...], threads: int, weights: int, /) -> tuple[Array, ...]:
        """The numbers are as in FuseRunOptions. Frozen inputs are watched if `weights` is not 0."""

    def describe(self) -> tuple[list[_Port], list[_Port], str | None]:
        """The inputs and the outputs, with the fields of `programs.Port`, and an export's CPU."""

    def create_instance(self) -> object: ...
    def reset_state(self) -> None: ...
    def copy_state(self) -> dict[str, Array]: ...
    def drop_packed(self) -> None: ...

def open(path: bytes, /) -> object: ...
