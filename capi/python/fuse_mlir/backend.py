"""The entry point that `torch.compile` calls: its options, and AOTAutograd."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.utils import counters, flatten_graph_inputs
from torch._functorch.aot_autograd import aot_module_simplified
from torch.fx import GraphModule

from ._native import Executable, Graph
from .decompositions import decompositions
from .decompositions.composites import eager_composites
from .eager import eager_when_needed, run_eagerly, tangent_checks, why_untraceable
from .freezing import weight_positions
from .options import Options, apply_options, read_options
from .origins import Frame, Origin, name_inputs
from .overlaps import overlap_checks
from .progress import progress
from .restoring import restoring_inputs
from .saving import partition
from .shortcut import needs_no_wrapper
from .tally import count_compile
from .translate import Translation

_log = logging.getLogger("fuse_mlir")

Boxed = Callable[[list[Any]], list[Any]]
Watch = Callable[[bool, Graph, Executable, Boxed], Boxed]
"""Is told of each compiled graph, first whether it is a backward one, and gives the function to call for it."""


def _log_kernels(executable: Executable) -> None:
    for kernel, reason, described in executable.kernels():
        origins = [Origin(name, op, module, list(map(Frame._make, stack))) for name, op, module, stack in described]
        note = f" (scalar code: {reason})" if reason else ""
        _log.info("%s%s: %s", kernel, note, "; ".join(map(str, origins)), extra={"origins": origins})


def _compile_graph(translation: Translation, settings: Options, watch: Watch | None) -> Boxed:
    _log.debug("compiling\n%s", translation.native)
    apply_options(settings, translation.native)
    with progress(f"compiling {translation.census.nodes.total()} ops"):
        executable, function = translation.compile()
    count_compile(translation.census, len(executable.kernels()), executable.is_from_cache())
    if _log.isEnabledFor(logging.INFO):
        _log_kernels(executable)
    return watch(translation.is_backward, translation.native, executable, function) if watch else function


def _marked_as_boxed(function: Boxed) -> Boxed:
    """Tells AOTAutograd to pass the arguments as one list. Dynamo's wrappers copy only an instance's attributes."""
    boxed = functools.partial(function)
    vars(boxed)["_boxed_call"] = True
    return boxed


def fuse(
    module: GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """Compiles a graph that Dynamo captured, and its backward graph when that is first needed."""
    return compile_module(module, inputs, read_options(options, mode))


def compile_module(
    module: GraphModule, inputs: Sequence[Any], settings: Options, watch: Watch | None = None
) -> Callable[..., Any]:
    if any(isinstance(given, list | tuple | dict) for given in inputs):  # Compiled autograd passes lists.
        return flatten_graph_inputs(module, inputs, functools.partial(compile_module, settings=settings, watch=watch))
    if reason := why_untraceable(module, inputs):
        return lambda *given: run_eagerly(module, given, reason, settings.fallback)
    checks, writes_inputs = tangent_checks(), False
    shortcut: Callable[..., Any] | None = None

    def compile_forward(graph: GraphModule, _inputs: Sequence[Any], is_inference: bool) -> Boxed:
        nonlocal writes_inputs, shortcut
        is_flat = isinstance(module, GraphModule)  # The wrapper of one that takes lists has other inputs.
        if is_flat:
            name_inputs(graph, module)
        weights = weight_positions() if settings.freeze and is_inference else frozenset()
        translation = Translation(graph, settings.fallback, weights=weights)
        writes_inputs = bool(translation.written_inputs)
        checks.extend(overlap_checks(graph, inputs))
        function = _compile_graph(translation, settings, watch)
        if is_inference and is_flat and isinstance(function, Executable) and needs_no_wrapper(graph, len(inputs)):
            shortcut = function.call_spread
        return _marked_as_boxed(function)

    def compile_backward(graph: GraphModule, _inputs: Sequence[Any]) -> Any:
        translation = Translation(graph, settings.fallback, is_backward=True)
        function = restoring_inputs(graph, _compile_graph(translation, settings, watch), settings.fallback)
        return torch.compiler.disable(_marked_as_boxed(function))

    # By this count, the splitting of graphs for DistributedDataParallel knows that AOTAutograd has run.
    counters["aot_autograd"]["total"] += 1
    with progress("tracing"), eager_composites():
        # Dynamo's own `aot_autograd` would import much of Inductor, and add a frame to each call.
        compiled: Callable[..., Any] = aot_module_simplified(
            module,
            inputs,
            fw_compiler=functools.partial(compile_forward, is_inference=False),
            inference_compiler=functools.partial(compile_forward, is_inference=True),
            # The backward pass may run under a compiled function, where Dynamo would trace our own frames.
            bw_compiler=torch.compiler.disable(compile_backward),
            partition_fn=partition,
            decompositions=decompositions(),
            keep_inference_input_mutations=True,
        )
    function = shortcut or compiled
    return eager_when_needed(function, checks, module, settings.fallback) if checks or writes_inputs else function
