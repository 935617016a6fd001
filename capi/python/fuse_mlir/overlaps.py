"""Inputs that share memory with one that the graph changes, in another way than when it was traced.

PyTorch has no guard for that. The traced graph reads the other input as it was, where eager sees the write.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.descriptors import SyntheticBaseAOTInput, ViewBaseAOTInput
from torch._functorch._aot_autograd.schemas import MutationType
from torch._guards import TracingContext
from torch.fx import GraphModule
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from .eager import Check
from .errors import NeedsEagerError
from .layouts import hint, why_opaque
from .values import traced

_REASON = "an input that it changes shares memory with another, and not as when it was traced"
# Slices of one tensor need a few steps. Past this many, two tensors are taken to overlap.
_MOST_STEPS = 1000


def _is_strided(given: Any) -> bool:
    is_plain = isinstance(given, torch.Tensor) and not is_traceable_wrapper_subclass(given)
    return is_plain and given.layout == torch.strided and not given.is_nested


def _reaches(tensor: torch.Tensor) -> Counter[int]:
    """For each stride in bytes, how often it can be taken. An element's own bytes are one more dimension."""
    reaches = Counter({1: tensor.itemsize - 1})
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        reaches[stride * tensor.itemsize] += size - 1
    return reaches


def _last_byte(tensor: torch.Tensor) -> int:
    return tensor.data_ptr() + sum(stride * count for stride, count in _reaches(tensor).items())


def _share_a_byte(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Steps forward in `a` and backward in `b` must add up to the way from the start of `a` to the end of `b`."""
    steps = sorted((stride, count) for stride, count in (_reaches(a) + _reaches(b)).items() if stride)
    distances, work = {_last_byte(b) - a.data_ptr()}, 0
    while steps:
        stride, count = steps.pop()
        rest = sum(smaller * times for smaller, times in steps)
        choices = {way: range(max(0, -((rest - way) // stride)), min(count, way // stride) + 1) for way in distances}
        if (work := work + sum(map(len, choices.values()))) > _MOST_STEPS:
            return True
        distances = {way - stride * taken for way, times in choices.items() for taken in times}
    return 0 in distances


def _overlapping(inputs: Sequence[Any], written: Collection[int]) -> Iterator[tuple[int, int]]:
    """By address, since tensors from NumPy, DLPack or a buffer each get a storage of their own."""
    tensors = [(position, x) for position, x in enumerate(inputs) if _is_strided(x) and x.numel() and x.data_ptr()]
    extents = sorted((x.data_ptr(), _last_byte(x), position) for position, x in tensors)
    unfinished: list[tuple[int, int]] = []
    for start, last, position in extents:
        unfinished = [(end, other) for end, other in unfinished if end >= start]
        for _, other in unfinished:
            if (position in written or other in written) and _share_a_byte(inputs[position], inputs[other]):
                yield min(position, other), max(position, other)
        unfinished.append((last, position))


def check_overlaps(written: Collection[int], inputs: Sequence[Any], known: Collection[tuple[int, int]] = ()) -> None:
    """Native code asks this when the address ranges of its inputs meet."""
    if any(pair not in known for pair in _overlapping(inputs, written)):
        raise NeedsEagerError(_REASON)


def _arrangement(inputs: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    """All that AOTAutograd assumes when it passes one base in place of several views."""
    storages: dict[torch.UntypedStorage, int] = {}
    facts = []
    for tensor in map(inputs.__getitem__, positions):
        storage, base = tensor.untyped_storage(), tensor._base
        layout = () if base is None else (*base.shape, *base.stride(), base.storage_offset(), base.itemsize)
        numbers = (storages.setdefault(storage, len(storages)), storage.nbytes(), tensor.storage_offset(), *layout)
        facts.append(list(map(hint, numbers)))
    return facts


def _check_arrangement(positions: Sequence[int], arrangement: list[Any], inputs: Sequence[Any]) -> None:
    if _arrangement(inputs, positions) != arrangement:
        raise NeedsEagerError(_REASON)


def _checks_of_merged(examples: Sequence[Any]) -> list[Check]:
    storages = {position: given.untyped_storage() for position, given in enumerate(examples) if _is_strided(given)}
    users = Counter(storages.values())
    positions = [position for position, storage in storages.items() if users[storage] > 1]
    arrangement, everything = _arrangement(examples, positions), range(len(examples))
    known = {(a, b) for a, b in itertools.combinations(positions, 2) if storages[a] is storages[b]}

    return [
        functools.partial(_check_arrangement, positions, arrangement),
        functools.partial(check_overlaps, everything, known=known),
    ]


def overlap_checks(graph: GraphModule, examples: Sequence[Any]) -> list[Check]:
    """For what the native code of the forward graph being compiled cannot see. They take Dynamo's inputs.

    The examples may be fake, and so have no addresses.
    """
    placeholders = graph.graph.find_nodes(op="placeholder")
    if any(isinstance(node.meta.get("desc"), SyntheticBaseAOTInput | ViewBaseAOTInput) for node in placeholders):
        return _checks_of_merged(examples)
    context = TracingContext.try_get()
    facts = context.fw_metadata.input_info if context and context.fw_metadata else []
    written = {position for position, given in enumerate(facts) if given.mutates_data}
    is_written_later = any(facts[position].mutation_type == MutationType.MUTATED_OUT_GRAPH for position in written)
    has_handles = any(isinstance(value, torch.Tensor) and why_opaque(value) for value in map(traced, placeholders))
    if not is_written_later and not (written and has_handles):
        return []
    if len(facts) == len(examples):
        return [functools.partial(check_overlaps, written)]
    # AOTAutograd has dropped repeated inputs, and Dynamo's guards keep them repeated.
    everything = range(len(examples))
    known = {(a, b) for a, b in itertools.combinations(everything, 2) if examples[a] is examples[b]}
    return [functools.partial(check_overlaps, everything, known=known)]
