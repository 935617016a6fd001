"""The backend's options and modes."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import torch

from ._native import Graph
from .progress import update_progress

# Libraries pass the second unasked.
_MODES: dict[str, dict[str, Any]] = {
    "default": {},
    "reduce-overhead": {},
    "max-autotune": {"tune": True},
    "max-autotune-no-cudagraphs": {"tune": True},
}
_log = logging.getLogger("fuse_mlir")


@dataclasses.dataclass(frozen=True)
class Options:
    freeze: bool = False
    fallback: bool = True
    tune: bool = False
    tune_rounding: bool = False
    tune_seconds: float = 20.0
    schedules: str = ""


def _check(name: str, value: Any) -> None:
    default = getattr(Options, name)
    if isinstance(default, float):
        if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
            raise ValueError(f"the option {name!r} of the backend 'fuse' must be a number above 0, not {value!r}")
    elif not isinstance(value, type(default)):
        wanted = "True or False" if isinstance(default, bool) else "text"
        raise TypeError(f"the option {name!r} of the backend 'fuse' must be {wanted}, not {value!r}")


def read_options(given: Mapping[str, Any] | None, mode: str | None = None) -> Options:
    if mode is not None and mode not in _MODES:
        raise ValueError(f"the backend 'fuse' takes the modes {', '.join(_MODES)}, but got mode={mode!r}")
    known = [option.name for option in dataclasses.fields(Options)]
    for name, value in (given or {}).items():
        if name not in known:
            raise ValueError(f"the backend 'fuse' has no option {name!r}; its options are {', '.join(known)}")
        _check(name, value)
    return Options(**{**_MODES[mode or "default"], **(given or {})})


def _show_tuning(done: int, total: int, origin: bytes, schedules: str, speedup: float) -> None:
    update_progress(f"tuning, {done} of {total} kernels")
    if done:
        _log.info("tuned %s, %.2fx: %s", origin.decode(errors="replace"), speedup, schedules)


def apply_options(settings: Options, graph: Graph) -> None:
    tuning = 2 if settings.tune_rounding else int(settings.tune)
    graph.set_options(settings.schedules or None, tuning, settings.tune_seconds, torch.get_num_threads(), _show_tuning)
