"""Importing this loads the process's OpenMP runtime: PyTorch's if that is installed, even before it is imported.

Two runtimes would fight over the cores. The dynamic loader reuses any library that has the name it wants, and if none
is loaded here, the extensions find the wheel's own copy.
"""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder

_NAME = "libgomp.so.1"


def _candidates() -> Iterator[tuple[str, int]]:
    yield _NAME, os.RTLD_NOLOAD
    torch = PathFinder.find_spec("torch")
    if torch and torch.origin:
        # That of PyTorch's wheels, and that of conda's environments.
        yield os.path.join(os.path.dirname(torch.origin), "lib", _NAME), 0
        yield os.path.join(sys.base_prefix, "lib", _NAME), 0
    # Libraries that are loaded later may need the system's, which may be newer than ours.
    yield _NAME, 0


for _path, _mode in _candidates():
    with contextlib.suppress(OSError):
        ctypes.CDLL(_path, _mode)
        break
