"""The commands that the package puts on the path. Each becomes the program of its name in the package's `bin`."""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", name), [name, *sys.argv[1:]])


def fuse_run() -> None:
    _become("fuse-run")


def fuse_opt() -> None:
    _become("fuse-opt")
