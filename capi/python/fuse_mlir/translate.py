"""Translates one FX graph of ATen ops into one native graph, node by node."""

import logging
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, cast

import torch
from torch._ops import OpOverload
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from . import _native
from .binding import bind, parts_of
from .errors import FallbackError, UnsupportedError
from .host import CallOut, Objects, Program, Replay, Result
from .layouts import element_count, is_compact, memory_order, why_opaque
from .origins import origin_of, target_name
from .values import HANDLE, Values, traced
from .views import reads_storage, root_of, viewed

_log = logging.getLogger("fuse_mlir")

# Tracing has checked what it asserts, and Dynamo's guards keep it true.
_ASSERT_METADATA = torch.ops.aten._assert_tensor_metadata.default


def _fills_its_storage(tensor: torch.Tensor) -> bool:
    offset = tensor.storage_offset()
    return isinstance(offset, int) and offset == 0 and is_compact(tensor)


def _may_keep_operands(node: Node) -> bool:
    """ATen's ops keep an operand only as a result's memory, which is easy to see unless the result is sparse."""
    if not isinstance(node.target, OpOverload) or node.target.namespace not in ("aten", "prims"):
        return True
    return any(isinstance(part, torch.Tensor) and part.layout != torch.strided for part in tree_leaves(traced(node)))


class Translation:
    def __init__(self, module: GraphModule, allow_fallback: bool) -> None:
        self.native = _native.Graph()
        self.call_outs: list[CallOut] = []
        self._module = module
        self._allow_fallback = allow_fallback
        self._values = Values(self.native, module.graph)
        self._places = {node: place for place, node in enumerate(module.graph.nodes)}
        self._reads_storage = any(map(reads_storage, module.graph.nodes))
        self._inputs: dict[Node, int] = {}
        self._constants: Objects = {}
        self._held: set[Node] = set()
        """The roots whose objects Python has during a call."""

        # Placeholders come first among the native inputs, wherever the graph has them.
        for node in sorted(module.graph.nodes, key=lambda node: node.op != "placeholder"):
            if node.op != "output":
                self.native.push_origin(*origin_of(node))
                self._add(node)
                self.native.pop_origin()
        self._outputs = list(cast(Iterable[Any], module.graph.output_node().args[0]))
        self._epilogue = self._add_outputs([output for output in self._outputs if isinstance(output, Node)])
        for symbol, size in self._values.symbols.hints.items():
            self.native.set_size_hint(symbol, size)

    def _add(self, node: Node) -> None:
        if node.op == "placeholder":
            self._values.add_input(node, traced(node))
            self._inputs[node] = len(self._inputs)
            self._held.add(node)
        elif node.op == "get_attr":
            constant = self._constants[node] = operator.attrgetter(str(node.target))(self._module)
            node.meta["val"] = constant
            self._values.add_constant(node, constant)
            self._held.add(node)
        elif not self._is_settled(node):
            try:
                self._add_op(node)
            except UnsupportedError as reason:
                if not viewed(node) or self._needs_native_copy(node):
                    self._add_call_out(node, str(reason))

    def _is_settled(self, node: Node) -> bool:
        """Whether the node came with the op whose result it picks, or needs no code."""
        if node in self._values.of or node in self._held or node.target is _ASSERT_METADATA:
            return True
        return self._values.symbols.is_computable(traced(node))

    def _add_op(self, node: Node) -> None:
        result = traced(node)
        if self._reads_storage and not (viewed(node) or why_opaque(result) or _fills_its_storage(result)):
            raise UnsupportedError("as_strided may read the memory around its result")
        bind(self._values, node, may_prefer_host=self._allow_fallback)

    @staticmethod
    def _needs_native_copy(view: Node) -> bool:
        """Whether native code might read a view that it cannot make. Python replays views for itself."""
        return any(
            not why_opaque(traced(part)) and any(user.op != "output" for user in part.users)
            for part, _ in parts_of(view)
        )

    def _replay(self, wanted: Iterable[Node], stored: frozenset[Node] = frozenset()) -> Replay:
        """`stored` are views that native code provides as if they were roots."""
        replay = Replay()
        pending = list(wanted)[::-1]
        seen = set()
        while pending:
            node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            if node in self._held:
                replay.held.append(node)
            elif self._values.symbols.is_computable(traced(node)):
                replay.formulas[node] = self._values.symbols.formula(traced(node))
            elif viewed(node) and node not in stored:
                replay.views.append(node)
                pending += node.all_input_nodes
            else:
                replay.native.append(node)
        replay.views.sort(key=self._places.__getitem__)
        return replay

    def _add_call_out(self, node: Node, reason: str) -> None:
        if not self._allow_fallback:
            raise FallbackError(f"{origin_of(node)} would run in PyTorch, but 'fallback' is False: {reason}")
        _log.info("%s runs in PyTorch: %s", origin_of(node), reason)
        operands = self._replay(node.all_input_nodes)
        results, types = [], []
        for part, position in parts_of(node):
            value = traced(part)
            if not self._values.can_type(value):
                results.append(Result(part, position, None, is_compact=False))
                types.append(HANDLE)
            else:
                results.append(Result(part, position, memory_order(value), is_compact(value)))
                types.append(self._values.compact_type(value))
        # Python has the held operands already, but the native graph should show what depends on what.
        inputs = [self._values.of[root] for root in (*operands.native, *operands.held) if root in self._values.of]
        values = self.native.add_call_out(target_name(node), len(self.call_outs), inputs, types)
        self._values.of.update((result.node, value) for result, value in zip(results, values, strict=True))
        if not viewed(node):
            self._held.update(result.node for result in results)
        self.call_outs.append(CallOut(node, target_name(node), operands, results, _may_keep_operands(node)))

    def _stands_for_its_root(self, output: Node) -> bool:
        """Whether a view covers all of a native root, so that a kernel can write it directly."""
        root = root_of(output)
        if root is output or root in self._held or output not in self._values.of:
            return False
        view, whole = traced(output), traced(root)
        return self._values.can_type(view) and _fills_its_storage(view) and element_count(view) == element_count(whole)

    def _add_outputs(self, outputs: list[Node]) -> Replay:
        sharers = Counter(root_of(output) for output in set(outputs))
        stored = frozenset(node for node in outputs if sharers[root_of(node)] == 1 and self._stands_for_its_root(node))
        epilogue = self._replay(outputs, stored)
        for node in epilogue.native:
            self.native.push_origin(*origin_of(node))
            self.native.add_output(self._values.of[node], self._values.strides(traced(node)))
            self.native.pop_origin()
        return epilogue

    def _plan_releases(self) -> set[Node]:
        """Frees each result of a call-out after Python's last use of it. Returns all that Python reads."""
        read = set(self._epilogue.held)
        for call_out in reversed(self.call_outs):
            touched = [*call_out.operands.held, *(result.node for result in call_out.results)]
            call_out.releases = [node for node in touched if node not in read]
            read.update(call_out.operands.held)
        return read

    def compile(self) -> tuple[_native.Executable, Callable[[list[Any]], list[Any]]]:
        """The native code, and the function for AOTAutograd to call, which is that code if nothing else is needed."""
        executable = _native.Executable(
            self.native,
            tuple(traced(node).dtype for node in self._epilogue.native),
            tuple(len(call_out.operands.native) for call_out in self.call_outs),
            bool(self._values.symbols.hints),
        )
        extra_inputs = self._values.extra_inputs
        if not self.call_outs and not extra_inputs and self._outputs == self._epilogue.native:
            return executable, executable
        read = self._plan_releases()
        inputs = {node: position for node, position in self._inputs.items() if node in read}
        return executable, Program(
            executable, inputs, self._constants, extra_inputs, self.call_outs, self._epilogue, self._outputs
        )
