"""A line on the terminal that says what a long compilation is doing."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Iterator

_QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.5
_ERASE_LINE = "\r\033[K"

_log = logging.getLogger("fuse_mlir")
_local = threading.local()


def _show(activities: list[str], done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(_QUIET_SECONDS):
        return
    while True:
        print(
            f"{_ERASE_LINE}fuse-mlir: {activities[-1]}, {time.monotonic() - start:.0f} s",
            end="",
            file=sys.stderr,
            flush=True,
        )
        if done.wait(_REFRESH_SECONDS):
            break
    print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """The innermost activity shows, unless the logger is silenced or is itself writing."""
    activities: list[str] = vars(_local).setdefault("activities", [])
    is_wanted = _log.getEffectiveLevel() == logging.WARNING and sys.stderr is not None and sys.stderr.isatty()
    done = threading.Event()
    thread = (
        threading.Thread(target=_show, args=(activities, done), daemon=True) if is_wanted and not activities else None
    )
    activities.append(activity)
    try:
        if thread:
            thread.start()
        yield
    finally:
        done.set()
        if thread:
            thread.join()
        activities.pop()


def update_progress(activity: str) -> None:
    """Renames the innermost activity, if there is one."""
    if activities := vars(_local).get("activities"):
        activities[-1] = activity
