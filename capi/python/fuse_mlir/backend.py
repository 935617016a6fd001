"""The entry point that `torch.compile` calls, and the functions that its `aot_compile` saves."""

import functools
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.aot_compile_types import SerializableCallable
from torch._dynamo.utils import counters, flatten_graph_inputs
from torch._functorch import config
from torch.fx import GraphModule

from .eager import Check, check_tangents, eager_when_needed, run_eagerly, tangent_checks, why_untraceable
from .options import Options, read_options
from .pickling import dumps
from .plans import Watch
from .recalling import recall_or_trace
from .trace_keys import versions
from .tracing import Trace, trace


def fuse(
    module: GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """Compiles a graph that Dynamo captured, and its backward graph when that is first needed."""
    settings = read_options(options, mode)
    # Only `aot_compile` sets both.
    if not (config.force_autograd_cache and config.bypass_autograd_cache_key):
        return compile_module(module, inputs, settings)
    if reason := why_untraceable(module, inputs):
        return SavedFunction(module, settings, reason)
    return SavedFunction(module, settings, *trace(module, inputs, settings, None, is_kept=True))


def _eagerly(module: GraphModule, reason: str, settings: Options) -> Callable[..., Any]:
    return lambda *given: run_eagerly(module, given, reason, settings.fallback)


def _checked(
    module: GraphModule, settings: Options, made: Trace, function: Callable[..., Any], checks: list[Check]
) -> Callable[..., Any]:
    checks = checks + made.checks
    return eager_when_needed(function, checks, module, settings.fallback) if checks or made.writes_inputs else function


def compile_module(
    module: GraphModule, inputs: Sequence[Any], settings: Options, watch: Watch | None = None
) -> Callable[..., Any]:
    if any(isinstance(given, list | tuple | dict) for given in inputs):  # Compiled autograd passes lists.
        return flatten_graph_inputs(module, inputs, functools.partial(compile_module, settings=settings, watch=watch))
    if reason := why_untraceable(module, inputs):
        return _eagerly(module, reason, settings)
    checks = tangent_checks()
    # By this count, the splitting of graphs for DistributedDataParallel knows that AOTAutograd has run.
    counters["aot_autograd"]["total"] += 1
    return _checked(module, settings, *recall_or_trace(module, inputs, settings, watch), checks)


class SavedFunction(SerializableCallable):
    """Holds a trace, or the reason why there is none. Loading it compiles for the CPU at hand."""

    def __init__(
        self, module: GraphModule, settings: Options, made: Trace | str, function: Callable[..., Any] | None = None
    ) -> None:
        self._parts = module, settings, made
        if isinstance(made, str):
            self._function = _eagerly(module, made, settings)
        else:
            # `aot_compile` keeps no guard of a backend's, so each call looks for tangents.
            function = function or made.restore([], settings, None)
            self._function = _checked(module, settings, made, function, [check_tangents])

    def __call__(self, *inputs: Any) -> Any:
        return self._function(*inputs)

    @classmethod
    def serialize_compile_artifacts(cls, saved: "SavedFunction") -> bytes:
        return pickle.dumps((versions(), dumps(saved._parts)))

    @classmethod
    def deserialize_compile_artifacts(cls, data: bytes) -> "SavedFunction":
        theirs, parts = pickle.loads(data)
        if theirs != versions():
            raise RuntimeError(f"this function was saved by {theirs}, and this is {versions()}; compile it again")
        return cls(*pickle.loads(parts))
