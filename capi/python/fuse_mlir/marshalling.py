"""Plans what native code hands to Python: the operands of call-outs, and the outputs."""

from collections import Counter
from collections.abc import Iterable

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from .binding import parts_of
from .control import Marker, blocks_of
from .host import CallOut, Replay, Result
from .layouts import DTYPES, element_count, fills_its_storage, is_compact, memory_order, why_opaque
from .origins import op_name, origin_of
from .values import HANDLE, Type, Values, constant_formula, dtype_of, is_number, traced
from .views import changed_input, root_of, viewed


def _may_keep_operands(node: Node) -> bool:
    """ATen's ops keep an operand only as a result's memory, which is easy to see unless the result is sparse."""
    if not isinstance(node.target, OpOverload) or node.target.namespace not in ("aten", "prims"):
        return True
    return any(isinstance(part, torch.Tensor) and part.layout != torch.strided for part in tree_leaves(traced(node)))


def _may_use_natively(user: Node) -> bool:
    return isinstance(user.target, Marker) or not why_opaque(traced(user))


class Marshalling:
    def __init__(self, values: Values, graph: Graph) -> None:
        self.call_outs: list[CallOut] = []
        self.reasons: list[str] = []
        self.blocks = blocks_of(graph)
        self.left_changes: list[Node] = []
        """Changes to inputs that Python makes, once native code no longer reads them."""
        self._values = values
        self._places = {node: place for place, node in enumerate(graph.nodes)}

    def _replay(self, wanted: Iterable[Node], stored: frozenset[Node] = frozenset()) -> Replay:
        """`stored` are views that native code provides as if they were roots."""
        replay, values = Replay(), self._values
        pending = list(wanted)[::-1]
        seen = set()
        while pending:
            node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            value = traced(node)
            if node in values.held:
                replay.held.append(node)
            elif node in values.scalars:
                replay.native.append(node)
                replay.boxed.append(node)
            elif is_number(value):
                replay.formulas[node] = (
                    constant_formula(value) if isinstance(value, int | float) else values.symbols.formula(value)
                )
            elif (viewed(node) and node not in stored) or node in self.left_changes:
                replay.views.append(node)
                pending += node.all_input_nodes
            elif target := changed_input(node):
                replay.written[node] = target
                pending.append(target)
            else:
                replay.native.append(node)
        replay.views.sort(key=self._places.__getitem__)
        return replay

    def _native_value(self, node: Node) -> int:
        return self._values.boxed(node) if node in self._values.scalars else self._values.of[node]

    def _result(self, part: Node, position: int | None) -> tuple[Result, Type]:
        value = traced(part)
        if self._values.can_type(value):
            return Result(part, position, memory_order(value), is_compact(value)), self._values.compact_type(value)
        if is_number(value) and any(map(_may_use_natively, part.users)):
            return Result(part, position, box=dtype_of(value)), Type(DTYPES[dtype_of(value)], [], [])
        return Result(part, position), HANDLE

    def add_call_out(self, node: Node, reason: str) -> None:
        self.reasons.append(f"{origin_of(node)} runs in PyTorch: {reason}")
        values, operands = self._values, self._replay(node.all_input_nodes)
        typed = [self._result(*part) for part in parts_of(node)]
        results = [result for result, _ in typed]
        # Python has the held operands already, but the native graph must know what reads what.
        inputs = [*map(self._native_value, operands.native), *(values.of[r] for r in operands.held if r in values.of)]
        outputs = values.native.add_call_out(
            op_name(node), len(self.call_outs), reason, inputs, [pair[1] for pair in typed]
        )
        for result, output in zip(results, outputs, strict=True):
            values.of[result.node] = output
            if result.box is not None:
                values.unbox(result.node, output)
            elif is_number(traced(result.node)):
                values.from_data.add(result.node)
        if not viewed(node):
            values.held.update(result.node for result in results)
        self.call_outs.append(CallOut(node, op_name(node), operands, results, _may_keep_operands(node)))

    def _stands_for_its_root(self, output: Node) -> bool:
        """Whether a view covers all of a native root, so that a kernel can write it directly."""
        root = root_of(output)
        if root is output or root in self._values.held or changed_input(root) or output not in self._values.of:
            return False
        view, whole = traced(output), traced(root)
        return self._values.can_type(view) and fills_its_storage(view) and element_count(view) == element_count(whole)

    def add_outputs(self, outputs: list[Node]) -> Replay:
        values = self._values
        sharers = Counter(root_of(output) for output in set(outputs))
        stored = frozenset(node for node in outputs if sharers[root_of(node)] == 1 and self._stands_for_its_root(node))
        epilogue = self._replay([*outputs, *self.left_changes], stored)
        for node in epilogue.native:
            values.native.push_origin(*origin_of(node))
            strides = [] if node in values.scalars else values.strides(traced(node))
            values.native.add_output(self._native_value(node), strides)
            values.native.pop_origin()
        return epilogue

    def plan_releases(self, epilogue: Replay) -> set[Node]:
        """Frees each result of a call-out after Python's last use of it. Returns all that Python reads.

        A block may run again, so it frees only what it has made.
        """
        read = set(epilogue.held)
        for call_out in reversed(self.call_outs):
            touched = [*call_out.operands.held, *(result.node for result in call_out.results)]
            block = self.blocks[call_out.node]
            call_out.releases = [node for node in touched if node not in read and self.blocks[node] == block]
            read.update(call_out.operands.held)
        return read
