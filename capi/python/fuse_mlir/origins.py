"""Where an FX node came from: its name, target, module and source stack."""

import re
from pathlib import Path
from typing import NamedTuple

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.fx import GraphModule, Node

CALLED = "fuse_mlir.called"
"""In a node's `meta`: the function that the node stands for, if that is not its target."""
_INPUT_NAME = "fuse_mlir.input_name"

_FRAME = re.compile(r'^ *File "(.*)", line (\d+), in (.*)$', re.MULTILINE)
# Dynamo writes a module's path as the expression that reaches it, such as `L['self']._modules['layers'][0]`.
_PATH_ROOT = re.compile(r"^L\['(self|fn)'\]|^[LG](?=\[)")
_PATH_WORD = re.compile(r"\w+")
_CONTAINERS = ("_modules", "_parameters", "_buffers")
_LIBRARY_FOLDERS = tuple(f"{Path(file).parent}/" for file in (torch.__file__, __file__))


class Frame(NamedTuple):
    file: str
    line: int
    function: str


class Origin(NamedTuple):
    name: str
    target: str
    module: str
    frames: list[Frame]
    """Innermost first."""

    def __str__(self) -> str:
        place = f" at {self.frames[0].file}:{self.frames[0].line}" if self.frames else ""
        return f"{self.target}{place}" + (f" in {self.module}" if self.module else "")


def op_name(node: Node) -> str:
    """What counters and call-outs are named by."""
    if node.op != "call_function":
        return node.op
    called = node.meta.get(CALLED, node.target)
    return str(called if isinstance(called, OpOverload) else getattr(called, "__name__", called))


def target_name(node: Node) -> str:
    """A function's qualified name, a method's name or a module's type."""
    called = node.meta.get(CALLED, node.target)
    if node.op == "call_method":
        return str(called)
    if node.op == "call_module" and node.graph.owning_module is not None:
        called = type(node.graph.owning_module.get_submodule(str(called)))
    elif node.op != "call_function" or isinstance(called, OpOverload):
        return op_name(node)
    home = "higher_order" if isinstance(called, HigherOrderOperator) else called.__module__
    return f"{home.removeprefix('_')}.{called.__name__}"


def _dotted(path: str) -> str:
    return ".".join(word for word in _PATH_WORD.findall(_PATH_ROOT.sub("", path)) if word not in _CONTAINERS)


def input_name(placeholder: Node) -> str:
    """What the user calls an input of Dynamo's graph, such as `conv1.weight`, if that is known."""
    path = getattr(getattr(placeholder.meta.get("grapharg"), "source", None), "name", None)
    return _dotted(path) if isinstance(path, str) else ""


def name_inputs(graph: GraphModule, captured: GraphModule) -> None:
    """Gives AOTAutograd's placeholders the names of Dynamo's."""
    names = dict(enumerate(map(input_name, captured.graph.find_nodes(op="placeholder"))))
    for node in graph.graph.find_nodes(op="placeholder"):
        node.meta[_INPUT_NAME] = names.get(getattr(node.meta.get("desc"), "idx", -1))


def _module_path(node: Node) -> str:
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    if not stack:
        return ""
    path, _ = next(reversed(stack.values()))
    return _dotted(path)


def as_utf8(text: str) -> str:
    """Python keeps the bytes of a name that is not UTF-8 as surrogates, which native code cannot be given."""
    return text.encode(errors="backslashreplace").decode()


def users_frames(frames: list[Frame]) -> list[Frame]:
    """Messages show the first frame, so those inside PyTorch and this package are dropped if the user has any."""
    kept = [frame for frame in frames if not frame.file.startswith(_LIBRARY_FOLDERS)] or frames
    return [Frame(as_utf8(file), line, as_utf8(function)) for file, line, function in kept]


def _frames(node: Node) -> list[Frame]:
    found = _FRAME.findall(node.meta.get("stack_trace") or "")
    return users_frames([Frame(file, int(line), function) for file, line, function in reversed(found)])


def origin_of(node: Node) -> Origin:
    return Origin(node.meta.get(_INPUT_NAME) or node.name, target_name(node), _module_path(node), _frames(node))
