"""Frozen weights: which inputs they are, and for how long what was packed from them is kept."""

import weakref
from typing import Any

from torch import Tensor
from torch._guards import TracingContext
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ._native import Executable

NOT_FROZEN = (
    "'freeze' does nothing here, because this graph computes gradients. "
    "Call it under torch.no_grad() or torch.inference_mode()."
)
# In bytes. FuseRunOptions.watchesFrozen promises this.
_COMPARED_WHOLE = 4096

_executables: weakref.WeakSet[Executable] = weakref.WeakSet()


def weight_positions() -> frozenset[int]:
    """The inputs of the graph being compiled that are a module's parameters and buffers."""
    context = TracingContext.try_get()
    return frozenset(context.fw_metadata.static_input_indices if context and context.fw_metadata else ())


def needs_version(weight: Tensor) -> bool:
    """Each call compares all of a small weight with a copy, and reading its version counter would take longer."""
    reach = sum((size - 1) * stride for size, stride in zip(weight.shape, weight.stride(), strict=True))
    return not statically_known_true((reach + 1) * weight.itemsize <= _COMPARED_WHOLE)


def watch_weights(executable: Executable, weights: dict[int, bool]) -> None:
    """Has the executable pack each set of tensors once, and free that when one of them is collected.

    `weights` has their positions among the inputs, and whether each `needs_version`.
    """
    records: dict[int, list[Any]] = {}
    owner = weakref.ref(executable)

    def forget(name: int) -> None:
        if records.pop(name, None) and (alive := owner()):
            alive.drop_packed(name)

    def record_of(name: int, inputs: list[Any]) -> list[Any]:
        if name not in records:
            versioned = tuple(
                position for position in weights if weights[position] and not inputs[position].is_inference()
            )
            watchers = [weakref.ref(inputs[position], lambda _: forget(name)) for position in weights]
            records[name] = [versioned, None, watchers]
        return records[name]

    executable.watch_weights(tuple(weights), record_of)
    _executables.add(executable)


def drop_packed_weights() -> None:
    """Frees all that `freeze` has computed from weights. Each graph reads them again at its next call."""
    for executable in list(_executables):
        executable.drop_packed(None)
