"""Traces in the disk cache, so that a later process repeats only Dynamo's work."""

import logging
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.autograd_cache import (
    AOTAutogradCache,
    BypassAOTAutogradCache,
    should_use_local_autograd_cache,
)
from torch._guards import TracingContext
from torch.fx import GraphModule

from . import _native
from .options import Options
from .pickling import dumps
from .plans import Watch
from .trace_keys import key_of
from .tracing import Trace, trace

_log = logging.getLogger("fuse_mlir")


def _guards() -> tuple[list[Any], list[Any]]:
    """Those on sizes, and those on how inputs share memory."""
    context: Any = TracingContext.get()
    return list(context.fake_mode.shape_env.guards), list(context.guards_context.aotautograd_guards)


def _check_guards(before: tuple[list[Any], list[Any]], sizes: list[torch.SymInt]) -> None:
    """An entry has only the guards on the graph's integer inputs."""
    on_sizes, on_memory = _guards()
    symbols = {size.node.expr for size in sizes} | {size.node._expr for size in sizes}
    if on_memory != before[1] or any(not guard.expr.free_symbols <= symbols for guard in on_sizes[len(before[0]) :]):
        raise BypassAOTAutogradCache("tracing has guarded more than sizes")


def recall_or_trace(
    module: GraphModule, inputs: Sequence[Any], settings: Options, watch: Watch | None
) -> tuple[Trace, Callable[..., Any]]:
    try:
        if not (should_use_local_autograd_cache() and _native.has_cache()):
            raise BypassAOTAutogradCache("the cache is off")
        key = key_of(module, inputs, settings)
    except BypassAOTAutogradCache as reason:
        _log.debug("the trace is not cached: %s", reason)
        return trace(module, inputs, settings, watch, is_kept=False)
    sizes = AOTAutogradCache._filter_backed_symints(inputs)
    if saved := _native.read_cache(key):
        recalled: Trace = pickle.loads(saved)
        return recalled, recalled.restore(sizes, settings, watch)
    before = _guards()
    made, function = trace(module, inputs, settings, watch, is_kept=True)
    try:
        _check_guards(before, sizes)
        _native.write_cache(key, dumps(made))
    except (BypassAOTAutogradCache, pickle.PicklingError) as reason:
        _log.debug("the trace is not cached: %s", reason)
    return made, function
