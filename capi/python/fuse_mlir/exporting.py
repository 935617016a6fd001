"""`export`: compiles a program of `torch.export` to files that a C program links, with nothing left for Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from .export_aliases import refuse_shared_state, without_twins
from .export_names import input_names, output_names
from .guards import add_guards, revive_guards
from .layouts import why_opaque
from .options import apply_options, read_options
from .progress import progress
from .translate import Translation
from .values import traced
from .views import root_of

aten = torch.ops.aten

_CHANGES = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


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
    except AssertionError:
        # PyTorch stops at state that shares memory, and does not say why.
        refuse_shared_state(dict(program.named_buffers()), dict(program.named_parameters()))
        raise
    finally:
        IS_EXPORTING.reset(outer)


def _call(graph: Graph, like: Node, value: Any, target: Any, *arguments: Any, **named: Any) -> Node:
    """Adds a node with the origin of `like`."""
    node = graph.call_function(target, arguments, named)
    node.meta = like.meta | {"val": value}
    return node


def _cloned(graph: Graph, node: Node, order: torch.memory_format) -> Node:
    with traced(node).fake_mode:
        clone = traced(node).clone(memory_format=order)
    return _call(graph, node, clone, aten.clone.default, node, memory_format=order)


@dataclass
class _Standalone:
    """A graph that takes the user's inputs, then the state and then the weights, and has row-major outputs."""

    graph: Graph = field(default_factory=Graph)
    copies: dict[str, Node] = field(default_factory=dict)
    """By the names of the program's nodes."""
    states: dict[str, torch.Tensor] = field(default_factory=dict)
    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    input_names: list[str | None] = field(default_factory=list)
    output_names: list[str | None] = field(default_factory=list)

    def add_input(self, node: Node, name: str | None) -> None:
        if not isinstance(traced(node), torch.SymInt) and (reason := why_opaque(traced(node))):
            raise GraphError(f"the program cannot be exported: its input '{node.name}' {reason}")
        self.copies[node.name] = self.graph.node_copy(node)
        # A parameter may have the name of an argument.
        self.input_names.append(f"self.{name}" if name and name in self.input_names else name)


def _add_inputs(made: _Standalone, program: ExportedProgram) -> None:
    signature, own = program.graph_signature, program.state_dict | program.constants
    inputs = list(zip(program.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    passed = [node for node, spec in inputs if spec.kind == InputKind.USER_INPUT]
    for node, name in zip(passed, input_names(program), strict=True):
        if node.users or isinstance(traced(node), torch.Tensor | torch.SymInt):
            made.add_input(node, name)
    changed = {spec.target for spec in signature.output_specs if spec.kind in _CHANGES}
    for node, spec in sorted(inputs, key=lambda each: each[1].target not in changed):
        if spec.kind != InputKind.USER_INPUT and (node.users or spec.target in changed):
            made.add_input(node, spec.target)
            (made.states if spec.target in changed else made.weights)[spec.target] = own[spec.target].detach()


def _add_outputs(made: _Standalone, program: ExportedProgram) -> None:
    graph, signature, names = made.graph, program.graph_signature, iter(output_names(program))
    placeholders = {spec.target: spec.arg.name for spec in signature.input_specs}
    outputs: list[Node] = []
    writes = []
    for spec in signature.output_specs:
        node = made.copies.get(spec.arg.name)
        if node is not None and spec.kind in (*_CHANGES, OutputKind.USER_INPUT_MUTATION):
            writes.append((made.copies[placeholders[spec.target] if spec.kind in _CHANGES else spec.target], node))
            continue
        if spec.kind != OutputKind.USER_OUTPUT:
            raise GraphError(f"the program cannot be exported: it has an output of the kind {spec.kind.name}")
        name = next(names)
        if node is None and getattr(spec.arg, "value", None) is None:
            continue
        if node is None or why_opaque(traced(node)):
            raise GraphError(
                f"the program cannot be exported: its output {len(outputs)} is not a tensor of known sizes"
            )
        outputs.append(_cloned(graph, node, torch.contiguous_format))
        made.output_names.append(name)
    # A new value may be another input, or a view of one, and must be what that held before any write.
    writes = [
        (target, _cloned(graph, value, torch.preserve_format) if root_of(value).op == "placeholder" else value)
        for target, value in writes
    ]
    for target, value in writes:
        _call(graph, value, traced(target), aten.copy_.default, target, value)
    graph.output(tuple(outputs))


def _standalone(program: ExportedProgram) -> _Standalone:
    made = _Standalone()
    _add_inputs(made, program)
    refuse_shared_state(made.states, made.weights)
    for node in program.graph.nodes:
        if node.op not in ("placeholder", "output"):
            made.copies[node.name] = made.graph.node_copy(node, lambda given: made.copies[given.name])
    _add_outputs(made, program)
    return made


def export(
    program: ExportedProgram,
    path: str | os.PathLike[str],
    *,
    cpu: str | Sequence[str] | None = None,
    options: Mapping[str, Any] | None = None,
) -> None:
    """Writes `path` with `.o`, `.h` and `.weights` added.

    The inputs are the program's tensors, flattened, with the strides of its examples. The outputs are row-major.
    Buffers that it changes become state, which starts as they are now. `cpu` is an LLVM name such as `haswell`, or
    several; the default is `FUSE_CPU`, or this CPU. `options` are the backend's; those for tuning and schedules apply.
    """
    if not isinstance(program, ExportedProgram):
        raise TypeError(f"expected the result of torch.export.export, not {type(program).__name__}")
    settings = read_options(options)
    revive_guards(program)
    decomposed = _decomposed(without_twins(program))
    made = _standalone(decomposed)
    module, count = GraphModule(decomposed.graph_module, made.graph), len(made.input_names)
    try:
        translation = Translation(
            module, allow_fallback=False, weights=frozenset(range(count - len(made.weights), count))
        )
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
        _native.export(
            translation.native,
            os.fsencode(path),
            cpu if cpu is None or isinstance(cpu, str) else ",".join(cpu),
            tuple(made.states.values()),
            tuple(made.weights.values()),
            tuple(made.input_names),
            tuple(made.output_names),
        )
