"""Translates one FX graph of ATen ops into one native graph, node by node."""

import operator
from collections.abc import Iterable
from typing import Any, cast

import torch
from torch.fx import GraphModule, Node

from . import _native
from .binding import bind, parts_of
from .control import BEGIN_IF, BEGIN_LOOP_BODY, BEGIN_WHILE, END_WHILE, Marker, open_control_flow
from .errors import FallbackError, UnsupportedError
from .freezing import needs_version
from .host import Objects, Program
from .layouts import fills_its_storage, why_opaque
from .marshalling import Marshalling
from .op_table import is_random
from .origins import op_name, origin_of
from .plans import Plan, Recording
from .scalars import add_scalar_node, condition_of, follows_from_arguments
from .strict import Regions
from .tally import Census
from .values import Values, dtype_of, is_number, traced
from .views import changed_input, reads_storage, viewed

# Tracing has checked what it asserts, and Dynamo's guards keep it true.
_ASSERT_METADATA = torch.ops.aten._assert_tensor_metadata.default
_COPY_INTO = torch.ops.aten.copy_.default


class Translation:
    def __init__(
        self,
        module: GraphModule,
        allow_fallback: bool,
        is_backward: bool = False,
        weights: frozenset[int] = frozenset(),
    ) -> None:
        """`weights` are the positions of the inputs to freeze, unless the graph changes them."""
        self._recording = Recording([])
        self.native = self._recording.graph
        self._builder = cast(_native.Graph, self._recording)
        self._census = Census()
        self._written_inputs: set[int] = set()
        """The positions of the inputs that the graph changes."""
        self._module = module
        self._allow_fallback = allow_fallback
        self.values = Values(self._builder, module)
        graph = open_control_flow(module, self._can_cross)
        self._marshalling = Marshalling(self.values, graph)
        self._regions = Regions(self._builder, graph, is_checked=not is_backward)
        self._reads_storage = any(map(reads_storage, graph.nodes))
        self._draws = any(is_random(node) for node in graph.nodes if self._marshalling.blocks[node])
        self._inputs: dict[Node, int] = {}
        self._constants: Objects = {}
        placeholders = [node for node in graph.nodes if node.op == "placeholder"]
        changed = {changed_input(node) for node in graph.nodes}
        self._frozen = {
            position: needs_version(traced(node))
            for position, node in enumerate(placeholders)
            if position in weights and node not in changed and not why_opaque(traced(node))
        }

        # Placeholders come first among the native inputs, wherever the graph has them.
        for node in sorted(graph.nodes, key=lambda node: node.op != "placeholder"):
            if node.op != "output":
                self._regions.before(node)
                self._builder.push_origin(*origin_of(node))
                self._add(node)
                self._builder.pop_origin()
                self._regions.after(node)
        self._outputs = list(cast(Iterable[Any], graph.output_node().args[0]))
        self._epilogue = self._marshalling.add_outputs([output for output in self._outputs if isinstance(output, Node)])
        for symbol, size in self.values.symbols.hints.items():
            self._builder.set_size_hint(symbol, size)

    @property
    def needs_extra_inputs(self) -> bool:
        """Whether Python computes some of the native inputs at each call."""
        return bool(self.values.extra_inputs)

    def _can_cross(self, value: Any) -> bool:
        return value is None or is_number(value) or self.values.can_type(value)

    def _add(self, node: Node) -> None:
        if node.op == "placeholder":
            self.values.add_input(node, traced(node), len(self._inputs) in self._frozen)
            self._inputs[node] = len(self._inputs)
        elif node.op == "get_attr":
            self._add_constant(node)
        elif isinstance(node.target, Marker):
            self._add_marker(node, node.target)
        elif target := changed_input(node):
            self._add_change(node, target)
        elif not self._is_settled(node):
            try:
                self._add_op(node)
                self._census.add_node(node, self._marshalling.blocks[node])
            except UnsupportedError as reason:
                if not viewed(node) or self._needs_native_copy(node):
                    self._add_call_out(node, str(reason))

    def _add_constant(self, node: Node) -> None:
        if node.users:  # The subgraphs of control flow that was opened have none.
            constant = self._constants[node] = operator.attrgetter(str(node.target))(self._module)
            node.meta["val"] = constant
            if isinstance(constant, GraphModule):
                self._regions.refuse_within(constant, next(iter(node.users)))
            self.values.add_constant(node, constant, is_frozen=bool(self._frozen))

    def _add_marker(self, node: Node, marker: Marker) -> None:
        values = self.values
        if marker is BEGIN_IF or marker is BEGIN_LOOP_BODY:
            given = [condition_of(values, node.args[0])]
        else:
            given = [values.boxed(argument) for argument in node.args if argument is not None]
        positions = [position for position, value in enumerate(traced(node) or ()) if value is not None]
        # Each pass of a loop has a generator of its own, drawn from the one before.
        carries_generator = self._draws and marker in (BEGIN_WHILE, BEGIN_LOOP_BODY, END_WHILE)
        if carries_generator and marker is not BEGIN_LOOP_BODY:
            given.append(values.draw_generator())
        outputs = self._builder.add_marker(marker.name, given, len(positions) + carries_generator)
        if carries_generator:
            carried = outputs.pop()
            if marker.ends_block:
                values.generators.pop()
            if marker.begins_block:
                values.generators.append(carried)
        results = dict(zip(positions, outputs, strict=True))
        for pick in node.users:
            value, result = traced(pick), results.get(cast(int, pick.args[1]))
            if result is None:
                self._constants[pick] = None
                values.held.add(pick)
            elif is_number(value):
                values.unbox(pick, result)
            else:
                layout = values.compact_type(value)
                values.of[pick] = values.apply("clone", layout, x=result) if layout.strides else result

    def _add_change(self, node: Node, target: Node) -> None:
        values = self.values
        if not why_opaque(traced(target)):
            self._written_inputs.add(self._inputs[target])
        if node.target is _COPY_INTO and all(values.can_type(traced(given)) for given in node.all_input_nodes):
            values.of[node] = self._builder.add_write(values.tensor(target), values.tensor(node.args[1]))
        else:
            self._marshalling.left_changes.append(node)

    def _is_settled(self, node: Node) -> bool:
        """Whether the node came with the op whose result it picks, or needs no code."""
        values = self.values
        if node in values.of or node in values.scalars or node in values.held or node.target is _ASSERT_METADATA:
            return True
        return follows_from_arguments(values, node)

    def _add_op(self, node: Node) -> None:
        result = traced(node)
        if self._reads_storage and not (viewed(node) or why_opaque(result) or fills_its_storage(result)):
            raise UnsupportedError("as_strided may read the memory around its result")
        if not add_scalar_node(self.values, node):
            bind(self.values, node, may_prefer_host=self._allow_fallback and not self._regions.are_open)

    @staticmethod
    def _needs_native_copy(view: Node) -> bool:
        """Whether native code might read a view that it cannot make. Python replays views for itself."""
        return any(
            not why_opaque(traced(part)) and any(user.op != "output" for user in part.users)
            for part, _ in parts_of(view)
        )

    def _add_call_out(self, node: Node, reason: str) -> None:
        if not self._allow_fallback:
            raise FallbackError(f"{origin_of(node)} would run in PyTorch, but 'fallback' is False: {reason}")
        self._marshalling.add_call_out(node, reason)
        self._census.counts.fallbacks[op_name(node)] += 1

    def plan(self) -> Plan:
        epilogue, call_outs, extra_inputs = self._epilogue, self._marshalling.call_outs, self.values.extra_inputs
        program = None
        if call_outs or extra_inputs or epilogue.boxed or epilogue.views or self._outputs != epilogue.native:
            read = self._marshalling.plan_releases(epilogue)
            inputs = {node: position for node, position in self._inputs.items() if node in read}
            program = Program(inputs, self._constants, extra_inputs, call_outs, epilogue, self._outputs)
        is_written = bytes(position in self._written_inputs for position in self._inputs.values())
        return Plan(
            self._recording,
            self._census.counts,
            self._marshalling.reasons,
            tuple(dtype_of(traced(node)) for node in epilogue.native),
            bool(self.values.symbols.hints),
            is_written if self._written_inputs else b"",
            self._frozen,
            program,
        )
