"""AOTAutograd, which turns Dynamo's graph into graphs of ATen ops, and wraps the functions that are made of them."""

import contextlib
import dataclasses
import functools
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch._functorch import config
from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
from torch._functorch._aot_autograd.runtime_wrappers import EffectTokensWrapper
from torch._functorch._aot_autograd.schemas import AOTAutogradCacheInfo, AOTConfig
from torch._functorch.aot_autograd import aot_module_simplified
from torch._inductor.output_code import OutputCode
from torch.fx import GraphModule

from ._native import Executable
from .decompositions import decompositions
from .decompositions.composites import eager_composites
from .eager import Check
from .errors import FallbackError, GraphError
from .freezing import NOT_FROZEN, weight_positions
from .options import Options
from .origins import name_inputs
from .overlaps import overlap_checks
from .pickling import dumps
from .plans import Boxed, Plan, Watch
from .progress import progress
from .restoring import Restoring
from .saving import partition
from .shortcut import needs_no_wrapper
from .translate import Translation


class _Code(OutputCode):
    """One ATen graph, as AOTAutograd calls and stores it. Unless `load` is called, its first call compiles it."""

    def __init__(self, plan: Plan | Exception | None, saved: bytes | Exception | None) -> None:
        """It needs one of the two. An exception says why that one could not be made."""
        # An instance's attributes are all that Dynamo's wrappers copy. This one asks for the arguments as one list.
        self._boxed_call = True
        self._plan, self._saved, self._lock = plan, saved, threading.Lock()
        self.function: Boxed = self._load_and_call

    def attach(self, settings: Options, watch: Watch | None) -> "_Code":
        self._context = settings, watch
        return self

    def load(self) -> Boxed:
        with self._lock:
            if isinstance(self._plan, Exception):
                raise self._plan
            if self.function == self._load_and_call:
                plan = self._plan or pickle.loads(self._pickled_plan())
                self.function, self._plan = plan.load(*self._context, is_recalled=not self._plan), None
        return self.function

    def _load_and_call(self, arguments: list[Any]) -> list[Any]:
        return self.load()(arguments)

    def __call__(self, arguments: Any) -> list[Any]:
        return self.function(arguments)

    def _pickled_plan(self) -> bytes:
        if not isinstance(self._saved, bytes):
            raise pickle.PicklingError(str(self._saved))
        return self._saved

    def __reduce__(self) -> Any:
        return _Code, (None, self._pickled_plan())

    def post_compile(self, *_: Any) -> None:
        """Inductor's graphs finish loading here."""


@dataclasses.dataclass
class Trace:
    """All that tracing leaves. It can be pickled if it has an entry."""

    entry: Any = None
    """What AOTAutograd's cache holds: the `_Code` of each graph, how to wrap them, and the guards of sizes."""
    checks: list[Check] = dataclasses.field(default_factory=list)
    writes_inputs: bool = False
    needs_wrapper: bool = True

    def _function(self, wrapped: Callable[..., Any], forward: _Code) -> Callable[..., Any]:
        code = forward.function
        return code.call_spread if isinstance(code, Executable) and not self.needs_wrapper else wrapped

    def restore(self, sizes: list[torch.SymInt], settings: Options, watch: Watch | None) -> Callable[..., Any]:
        """For one that was unpickled. The guards on Dynamo's symbolic inputs, `sizes`, are added again."""
        codes = [
            part.result.attach(settings, watch) for part in (self.entry.compiled_fw, self.entry.compiled_bw) if part
        ]
        # PyTorch restores every other wrapper, since Inductor's graphs have no tokens for side effects.
        codes[0].function = EffectTokensWrapper().post_compile(
            codes[0].load(), self.entry.sanitized_aot_config, runtime_metadata=self.entry.runtime_metadata
        )
        entry = self.entry if sizes else dataclasses.replace(self.entry, guards_expr=None)
        boxed = entry.wrap_post_compile(sizes, entry.sanitized_aot_config, {})
        return self._function(lambda *inputs: boxed(list(inputs)), codes[0])


@contextlib.contextmanager
def _making_an_entry() -> Iterator[None]:
    """AOTAutograd makes an entry for its cache, but neither computes its key nor stores it."""
    save = AOTAutogradCache.save

    def miss(_module: GraphModule, inputs: list[Any], given: AOTConfig, *_: Any, **_named: Any) -> Any:
        info = AOTAutogradCacheInfo(__name__, time.time_ns(), AOTAutogradCache._filter_backed_symints(inputs))
        return None, dataclasses.replace(given, cache_info=info)

    def save_others(key: str, *arguments: Any, **named: Any) -> None:
        if key != __name__:
            save(key, *arguments, **named)

    # An entry needs the backward graph. `_Code` still leaves compiling it to its first call.
    wanted = (
        "enable_autograd_cache",
        "force_autograd_cache",
        "bundled_autograd_cache",
        "force_non_lazy_backward_lowering",
    )
    with (
        mock.patch.multiple(AOTAutogradCache, try_load=miss, save=save_others),
        config.patch(dict.fromkeys(wanted, True)),
        torch.compiler.config.patch(force_disable_caches=False),  # type: ignore[attr-defined]
    ):
        yield


def trace(
    module: GraphModule, inputs: Sequence[Any], settings: Options, watch: Watch | None, is_kept: bool
) -> tuple[Trace, Callable[..., Any]]:
    """Also gives the compiled function. With `is_kept`, the trace gets an entry."""
    result, forwards = Trace(), []

    def code_for(plan: Plan | Exception) -> _Code:
        try:
            saved = dumps(plan) if is_kept and isinstance(plan, Plan) else None
        except pickle.PicklingError as error:
            return _Code(plan, error).attach(settings, watch)
        return _Code(plan, plan if isinstance(plan, Exception) else saved).attach(settings, watch)

    def compile_forward(graph: GraphModule, _inputs: Sequence[Any], is_inference: bool) -> _Code:
        is_flat = isinstance(module, GraphModule)  # The wrapper of one that takes lists has other inputs.
        if is_flat:
            name_inputs(graph, module)
        weights = weight_positions() if settings.freeze else frozenset()
        plan = Translation(graph, settings.fallback, weights=weights if is_inference else frozenset()).plan()
        plan.note = NOT_FROZEN if weights and not is_inference else ""
        result.writes_inputs = bool(plan.is_written)
        result.checks = overlap_checks(graph, inputs)
        result.needs_wrapper = not (is_inference and is_flat and needs_no_wrapper(graph, len(inputs)))
        forwards.append(code_for(plan))
        forwards[0].load()
        return forwards[0]

    def compile_backward(graph: GraphModule, _inputs: Sequence[Any]) -> Any:
        plan: Plan | Exception
        try:
            plan = Translation(graph, settings.fallback, is_backward=True).plan()
            plan.restoring = Restoring(graph)
        except (FallbackError, GraphError) as error:  # It matters only if `backward()` is called.
            plan = error
        return torch.compiler.disable(code_for(plan))

    # Kernels never overwrite saved tensors, so `retain_graph` need not be known beforehand.
    with progress("tracing"), eager_composites(), config.patch(donated_buffer=False), contextlib.ExitStack() as stack:
        stack.enter_context(_making_an_entry() if is_kept else config.patch(force_autograd_cache=False))
        # Dynamo's own `aot_autograd` would import much of Inductor, and add a frame to each call.
        wrapped: Any = aot_module_simplified(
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
    if is_kept:
        listings = dict.fromkeys(("aot_joint_graph_str", "aot_forward_graph_str", "aot_backward_graph_str"))
        result.entry = dataclasses.replace(wrapped.serialize(), **listings)
    return result, result._function(wrapped, forwards[0])
