"""`export`: compiles a program of `torch.export` to files that a C program links, with nothing left for Python."""

import os
from collections.abc import Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental import _config as symbolic_config

from . import _native
from ._native import GraphError
from .decompositions import decompositions
from .decompositions.composites import COMPOSITES, eager_composites
from .decompositions.registry import IS_EXPORTING
from .errors import FallbackError
from .guards import add_guards, revive_guards
from .layouts import why_opaque
from .options import apply_options, read_options
from .progress import progress
from .translate import Translation
from .values import traced

aten = torch.ops.aten

_WEIGHTS = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)


def _composites() -> dict[Any, Any]:
    """Ops such as `linear` that are made of others. `torch.compile` never sees them, and `torch.export` keeps them."""
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    table = torch.export.default_decompositions()
    return {op: rule for op, rule in table.items() if op.has_kernel_for_dispatch_key(composite)}


def _decomposed(program: ExportedProgram) -> ExportedProgram:
    table, outer = _composites() | COMPOSITES | decompositions(), IS_EXPORTING.set(True)
    try:
        # Without this setting, PyTorch's decompositions add guards that a size is not 1, only to choose strides.
        with eager_composites(), symbolic_config.patch(backed_size_oblivious=True):  # type: ignore[attr-defined]
            return program.run_decompositions(table)  # type: ignore[no-any-return]
    finally:
        IS_EXPORTING.reset(outer)


def _call(graph: Graph, like: Node, value: Any, target: Any, *arguments: Any, **named: Any) -> Node:
    """Adds a node with the origin of `like`."""
    node = graph.call_function(target, arguments, named)
    node.meta = like.meta | {"val": value}
    return node


def _add_outputs(graph: Graph, program: ExportedProgram, nodes: dict[str, Node]) -> None:
    outputs, writes = [], []
    for position, spec in enumerate(program.graph_signature.output_specs):
        node = nodes.get(spec.arg.name)
        if spec.kind not in (OutputKind.USER_OUTPUT, OutputKind.USER_INPUT_MUTATION):
            raise GraphError(
                f"the program cannot be exported: it changes its own '{spec.target}', and weights are constant; "
                "call the model's eval() first, or pass that tensor as an input"
            )
        if node is None and getattr(spec.arg, "value", None) is None:
            continue
        if node is None or why_opaque(traced(node)):
            raise GraphError(f"the program cannot be exported: its output {position} is not a tensor of known sizes")
        if spec.kind == OutputKind.USER_INPUT_MUTATION:
            writes.append((nodes[str(spec.target)], node))
            continue
        with traced(node).fake_mode:
            dense = traced(node).clone(memory_format=torch.contiguous_format)
        outputs.append(_call(graph, node, dense, aten.clone.default, node, memory_format=torch.contiguous_format))
    for target, value in writes:
        _call(graph, value, traced(target), aten.copy_.default, target, value)
    graph.output(tuple(outputs))


def _standalone(program: ExportedProgram) -> tuple[GraphModule, list[torch.Tensor]]:
    """A graph that takes the user's inputs and then the weights, and whose outputs are all its own and row-major."""
    graph, weights = Graph(), []
    copies: dict[Node, Node] = {}
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    for spec in sorted(program.graph_signature.input_specs, key=lambda spec: spec.kind != InputKind.USER_INPUT):
        node = placeholders[spec.arg.name]
        is_passed = spec.kind == InputKind.USER_INPUT and isinstance(traced(node), torch.Tensor | torch.SymInt)
        if not is_passed and not node.users:
            continue
        if not isinstance(traced(node), torch.SymInt) and (reason := why_opaque(traced(node))):
            raise GraphError(f"the program cannot be exported: its input '{node.name}' {reason}")
        if spec.kind in _WEIGHTS:
            weights.append((program.state_dict | program.constants)[spec.target].detach())
        copies[node] = graph.node_copy(node)
    for node in program.graph.nodes:
        if node.op not in ("placeholder", "output"):
            copies[node] = graph.node_copy(node, copies.__getitem__)

    _add_outputs(graph, program, {node.name: twin for node, twin in copies.items()})
    return GraphModule(program.graph_module, graph), weights


def export(
    program: ExportedProgram,
    path: str | os.PathLike[str],
    *,
    cpu: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> None:
    """Writes `path` with `.o`, `.h` and `.weights` added.

    The inputs are the program's tensors, flattened, with the strides of its examples. The outputs are row-major.
    `cpu` is an LLVM name such as `haswell`; the default is `FUSE_CPU`, or this CPU. `options` are the backend's;
    those for tuning and schedules apply.
    """
    if not isinstance(program, ExportedProgram):
        raise TypeError(f"expected the result of torch.export.export, not {type(program).__name__}")
    settings = read_options(options)
    revive_guards(program)
    module, weights = _standalone(_decomposed(program))
    count = len(module.graph.find_nodes(op="placeholder"))
    try:
        translation = Translation(module, allow_fallback=False, weights=frozenset(range(count - len(weights), count)))
    except FallbackError as error:
        raise FallbackError(
            str(error).replace("but 'fallback' is False", "so the program cannot be exported")
        ) from None
    if translation.needs_extra_inputs:
        raise GraphError(
            "the program cannot be exported: each call needs a value from Python, such as the seed of a random op; "
            "call the model's eval() first, or pass the value as an input"
        )
    translation.native.push_origin("guards", "torch.export", "", [])
    add_guards(translation.values, program)
    translation.native.pop_origin()
    apply_options(settings, translation.native)
    with progress("exporting"):
        _native.export(translation.native, os.fsencode(path), cpu, tuple(weights))
