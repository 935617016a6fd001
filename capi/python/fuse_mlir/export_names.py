"""Names for an export's inputs and outputs: the paths to them in the arguments and the result of `forward`."""

from collections.abc import Iterator, Sequence

from torch.export import ExportedProgram
from torch.utils._pytree import TreeSpec


def _keys(spec: TreeSpec) -> Sequence[object]:
    """Dictionaries, named tuples, dataclasses and transformers' outputs each keep theirs in another way."""
    context = spec.context
    nested = context if isinstance(context, list | tuple) else ()
    for keys in (getattr(context, "_fields", None), context, *nested):
        if not isinstance(keys, list | tuple) or len(keys) != spec.num_children:
            continue
        if all(isinstance(key, str | int) for key in keys):
            return keys
    return range(spec.num_children)


def _paths(spec: TreeSpec, path: tuple[object, ...] = ()) -> Iterator[tuple[object, ...]]:
    if spec.is_leaf():
        yield path
    for key, child in zip(_keys(spec), spec.children(), strict=True):
        yield from _paths(child, (*path, key))


def _names(paths: list[tuple[object, ...]]) -> list[str | None]:
    """A path of positions alone says nothing, and one that is not unique would mislead."""
    names = [".".join(map(str, path)) if any(isinstance(key, str) for key in path) else None for path in paths]
    return [name if name and name.isprintable() and names.count(name) == 1 else None for name in names]


def input_names(program: ExportedProgram) -> list[str | None]:
    """For each of the user's inputs, flattened."""
    positional, keywords = program.call_spec.in_spec.children()
    signature = program.module_call_graph[0].signature
    known = dict(enumerate((signature and signature.forward_arg_names) or ()))
    paths = [path for i, child in enumerate(positional.children()) for path in _paths(child, (known.get(i, i),))]
    return _names([*paths, *_paths(keywords)])


def output_names(program: ExportedProgram) -> list[str | None]:
    """For each of the user's outputs, flattened."""
    return _names(list(_paths(program.call_spec.out_spec)))
