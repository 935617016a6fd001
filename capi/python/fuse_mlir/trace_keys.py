"""The key of a trace in the disk cache: all that decides what AOTAutograd and the translation make of Dynamo's graph.

PyTorch's own key loads all of Inductor and hashes all of PyTorch's source, which takes longer than most tracing, and
it has no origins. A graph that runs code whose changes this key would miss, such as a custom op's, has no key.
"""

import dataclasses
import enum
import functools
import hashlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import BuiltinFunctionType, EllipsisType, FunctionType, NoneType
from typing import Any

import torch
from torch._functorch import config as functorch_config
from torch._functorch._aot_autograd.autograd_cache import BypassAOTAutogradCache, check_node_safe
from torch._guards import TracingContext
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.fx import GraphModule, Node
from torch.fx.experimental import _config as symbolic_config
from torch.fx.node import map_aggregate

from .layouts import hint
from .options import Options
from .origins import input_name, origin_of, target_name

_NAMESPACES = ("aten", "prims", "quantized_decomposed", "torchvision")
_PACKAGES = ("torch", "builtins", "math", "operator", "_operator")
# PyTorch's cache refuses these, but their subgraphs are in this key.
_CONTROL_FLOW = (torch.ops.higher_order.cond, torch.ops.higher_order.while_loop)
# Their `repr` tells all about them.
_PLAIN = (
    *(NoneType, EllipsisType, bool, int, float, complex, str, enum.Enum, Node),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
)


@functools.cache
def versions() -> str:
    """Of the code that traces and translates. An edited package counts as another version."""
    digest = hashlib.sha256()
    for file in sorted(
        path for pattern in ("*.py", "*.json") for path in Path(__file__).resolve().parent.rglob(pattern)
    ):
        digest.update(file.read_bytes())
    return f"fuse-mlir {digest.hexdigest()[:16]}, PyTorch {torch.__version__} ({torch.version.git_version})"


def _plain(value: Any) -> Any:
    if not isinstance(value, _PLAIN):
        raise BypassAOTAutogradCache(f"it depends on a {type(value).__name__}")
    return value


def _is_known(node: Node) -> bool:
    """Whether the name of the node's target tells what it does."""
    target = node.target
    if node.op == "get_attr":
        return isinstance(getattr(node.graph.owning_module, str(target), None), GraphModule)
    if isinstance(target, OpOverload | OpOverloadPacket):
        return str(target).partition(".")[0] in _NAMESPACES
    if isinstance(target, FunctionType | BuiltinFunctionType | type):
        return str(target.__module__).partition(".")[0] in _PACKAGES
    return isinstance(target, HigherOrderOperator) or node.op not in ("call_function", "call_module")


def _describe_graph(module: GraphModule) -> Iterator[Any]:
    for path, part in module.named_modules():
        if not isinstance(part, GraphModule) or part.meta.get("_checkpoint_context_fn"):
            raise BypassAOTAutogradCache(f"'{path}' is more than a graph")
        yield path
        for node in part.graph.nodes:
            if not _is_known(node):
                raise BypassAOTAutogradCache(f"{node.target} is not a function of PyTorch's")
            if node.target not in _CONTROL_FLOW:
                check_node_safe(node)
            yield node.op, node.target if isinstance(node.target, str) else target_name(node), origin_of(node)
            yield map_aggregate((node.args, node.kwargs, node.meta.get("custom")), _plain)


def _describe_inputs(module: GraphModule, inputs: Sequence[Any]) -> Iterator[Any]:
    storages: dict[torch.UntypedStorage, int] = {}
    for node, given in zip(module.graph.find_nodes(op="placeholder"), inputs, strict=False):
        if "example_value" not in node.meta:
            raise BypassAOTAutogradCache("the graph is not Dynamo's")
        yield input_name(node), node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
        if isinstance(given, int | torch.SymInt):
            yield given, hint(given)
            continue
        if type(given) not in (torch.Tensor, torch.nn.Parameter) or given.layout != torch.strided or given.is_nested:
            raise BypassAOTAutogradCache(f"the input '{node.name}' is not a plain tensor")
        example = node.meta["example_value"]
        yield example.shape, example.stride(), example.storage_offset(), given.shape, given.stride()
        yield given.dtype, given.device, given.requires_grad, given.is_leaf, given._is_view(), given.is_inference()
        yield given.is_conj(), given.is_neg(), storages.setdefault(given.untyped_storage(), len(storages))


def _describe_state(context: Any) -> Iterator[Any]:
    if context.fakify_first_call or context.ddp_optimizer_ctx or torch._C._functorch.peek_interpreter_stack():
        raise BypassAOTAutogradCache("it is part of a distributed or a transformed function")
    yield versions(), sys.version, getattr(sys.modules.get("torchvision"), "__version__", None)
    yield torch.backends.cpu.get_cpu_capability(), torch._C._dynamo.guards.GlobalStateGuard().__getstate__()
    yield torch.get_default_device(), torch.is_inference_mode_enabled(), torch.autograd.forward_ad._current_level
    yield torch.backends.mkldnn.enabled, torch._C._get_nnpack_enabled(), torch._C._get_sdp_priority_order()
    yield torch.backends.cuda.flash_sdp_enabled(), torch.backends.cuda.math_sdp_enabled()
    yield torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed(), torch.compiler.config.cache_key_tag
    for config in (functorch_config, symbolic_config):
        values = config.get_config_copy()
        values.pop("_save_config_ignore", None)
        yield map_aggregate(values, _plain)
    sizes = context.fake_mode.shape_env
    yield sizes.settings, sizes.var_to_range, sizes.var_to_hint_override, sizes.replacements
    yield (
        [guard.expr for guard in sizes.guards],
        [[a.expr for a in some] for some in sizes.deferred_runtime_asserts.values()],
    )


def key_of(module: GraphModule, inputs: Sequence[Any], settings: Options) -> str:
    """Raises BypassAOTAutogradCache with the reason if there can be none."""
    context = TracingContext.try_get()
    if not (context and context.fake_mode and context.fake_mode.shape_env and isinstance(module, GraphModule)):
        raise BypassAOTAutogradCache("the graph is not Dynamo's")
    parts = [dataclasses.astuple(settings), *_describe_state(context), *_describe_graph(module)]
    return hashlib.sha256(ascii([*parts, *_describe_inputs(module, inputs)]).encode()).hexdigest()
