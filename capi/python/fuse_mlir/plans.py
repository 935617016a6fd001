"""A translated graph as plain data, and how that becomes a function. It holds no machine code, so it suits any CPU."""

import contextlib
import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ._native import Executable, Graph
from .freezing import watch_weights
from .host import Program
from .options import Options, apply_options
from .origins import Frame, Origin
from .overlaps import check_overlaps
from .progress import progress
from .restoring import Restoring
from .tally import Counters, count_compile

_log = logging.getLogger("fuse_mlir")

Boxed = Callable[[list[Any]], list[Any]]
Watch = Callable[["Plan", Executable, Boxed], Boxed]
"""Is told of each compiled graph, and gives the function to call for it."""


class Recording:
    """Stands for a native graph, and is pickled as the calls that built it."""

    def __init__(self, calls: list[tuple[str, tuple[Any, ...], bool]]) -> None:
        self.graph = Graph()
        self._calls = calls
        # A call that was refused may have used up the numbers of values.
        for method, arguments, is_refused in calls:
            with contextlib.suppress(*[RuntimeError] * is_refused):
                getattr(self.graph, method)(*arguments)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        self._calls.append((method, arguments, True))
        result = getattr(self.graph, method)(*arguments)
        self._calls[-1] = method, arguments, False
        return result

    def __reduce__(self) -> Any:
        return Recording, (self._calls,)


def _log_kernels(executable: Executable) -> None:
    for kernel, reason, described in executable.kernels():
        origins = [Origin(name, op, module, list(map(Frame._make, stack))) for name, op, module, stack in described]
        note = f" (scalar code: {reason})" if reason else ""
        _log.info("%s%s: %s", kernel, note, "; ".join(map(str, origins)), extra={"origins": origins})


@dataclass
class Plan:
    recording: Recording
    counts: Counters
    reasons: list[str]
    """Why each call-out is one."""
    output_dtypes: tuple[torch.dtype, ...]
    has_symbols: bool
    is_written: bytes
    """A flag for each placeholder, or none if the graph changes no input."""
    frozen: dict[int, bool]
    """As for `watch_weights`."""
    program: Program | None
    """None if a call needs nothing of Python."""
    restoring: Restoring | None = None
    """Only a backward graph has this."""
    note: str = ""
    """What the user should know of the whole graph."""

    def load(self, settings: Options, watch: Watch | None, is_recalled: bool) -> Boxed:
        """Gives the executable itself if it can. `is_recalled` says that this process has not traced the graph."""
        graph = self.recording.graph
        for message in filter(None, (self.note, *self.reasons)):
            _log.info("%s", message)
        _log.debug("compiling\n%s", graph)
        apply_options(settings, graph)
        borrowed = tuple(len(out.operands.native) for out in self.program.call_outs) if self.program else ()
        check = functools.partial(check_overlaps, {position for position, flag in enumerate(self.is_written) if flag})
        with progress(f"compiling {self.counts.nodes.total()} ops"):
            executable = Executable(graph, self.output_dtypes, borrowed, self.has_symbols, self.is_written, check)
        if self.frozen:
            watch_weights(executable, self.frozen)
        count_compile(self.counts, len(executable.kernels()), executable.is_from_cache(), is_recalled)
        if _log.isEnabledFor(logging.INFO):
            _log_kernels(executable)
        function: Boxed = functools.partial(self.program.run, executable) if self.program else executable
        function = watch(self, executable, function) if watch else function
        return functools.partial(self.restoring.run, function, settings.fallback) if self.restoring else function
