"""Where an FX node came from: its name, target, module and source stack."""

import re
from pathlib import Path
from typing import NamedTuple

import torch
from torch.fx import Node

_FRAME = re.compile(r'^ *File "(.*)", line (\d+), in (.*)$', re.MULTILINE)
# Dynamo writes a module's path as the expression that reaches it, such as `L['self']._modules['layers'][0]`.
_PATH_ROOT = re.compile(r"^L\['(self|fn)'\]|^[LG](?=\[)")
_PATH_WORD = re.compile(r"\w+")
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


def target_name(node: Node) -> str:
    if node.op != "call_function":
        return node.op
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target)
    return str(getattr(node.target, "__name__", node.target))


def _module_path(node: Node) -> str:
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    if not stack:
        return ""
    path, _ = next(reversed(stack.values()))
    return ".".join(word for word in _PATH_WORD.findall(_PATH_ROOT.sub("", path)) if word != "_modules")


def users_frames(frames: list[Frame]) -> list[Frame]:
    """Messages show the first frame, so those inside PyTorch and this package are dropped if the user has any."""
    return [frame for frame in frames if not frame.file.startswith(_LIBRARY_FOLDERS)] or frames


def _frames(node: Node) -> list[Frame]:
    found = _FRAME.findall(node.meta.get("stack_trace") or "")
    return users_frames([Frame(file, int(line), function) for file, line, function in reversed(found)])


def origin_of(node: Node) -> Origin:
    return Origin(node.name, target_name(node), _module_path(node), _frames(node))
