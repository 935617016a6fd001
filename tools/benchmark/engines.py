"""Times a model beside eager PyTorch and, if they are installed, ONNX Runtime and OpenVINO."""

import functools
import importlib.metadata
import importlib.util
import os
import statistics
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from contest import Call, Rules, check, take_turns
from torch import Tensor, nn

ROUNDS, PAUSE_SECONDS = 7, 0.05


def _onnxruntime(file: Path, arrays: list[Any]) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = importlib.import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(file, settings, providers=["CPUExecutionProvider"])
    named = {given.name: array for given, array in zip(session.get_inputs(), arrays, strict=True)}
    return lambda: session.run(None, named)[0]


def _openvino(file: Path, arrays: list[Any]) -> Call:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # It then takes its own stub.
    settings = {
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "f32",  # Where the CPU has bf16, that would be the default.
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # It would pin the calling thread for the other contestants too.
    }
    request = importlib.import_module("openvino").Core().compile_model(file, "CPU", settings).create_infer_request()
    return lambda: request.infer(arrays, share_inputs=True, share_outputs=True)[0]


Engines = dict[str, tuple[str, Callable[[Path, list[Any]], Call]]]
ENGINES: Engines = {"onnxruntime": ("ONNX Runtime", _onnxruntime), "openvino": ("OpenVINO", _openvino)}
"""By package."""


def installed() -> Engines:
    return {package: engine for package, engine in ENGINES.items() if importlib.util.find_spec(package)}


def _engine_calls(model: nn.Module, inputs: tuple[Tensor, ...]) -> dict[str, Call]:
    if not installed():
        return {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        file = Path(folder, "model.onnx")
        torch.onnx.export(model, inputs, file, verbose=False, external_data=False)
        return {name: load(file, [given.numpy() for given in inputs]) for name, load in installed().values()}


@torch.no_grad()
def _measure(model: nn.Module, inputs: tuple[Tensor, ...], dynamic: bool) -> list[float]:
    """Seconds a call: of each peer, then ours with default options, and with `freeze`."""
    torch.compiler.reset()
    calls: dict[str, Call] = {"eager": functools.partial(model, *inputs), **_engine_calls(model, inputs)}
    for freeze in (False, True):
        calls[f"freeze={freeze}"] = functools.partial(Rules(dynamic, freeze).compile("fuse", model), *inputs)
    expected = model(*inputs)
    for call in calls.values():
        check(torch.as_tensor(call()), expected)
    return list(take_turns(calls, ROUNDS, PAUSE_SECONDS).values())


def suite_lines(suite: ModuleType, names: list[str], dynamic: bool, frozen: dict[str, float]) -> Iterator[str]:
    """`frozen` gets the speed-ups with `freeze`."""
    times = ["Eager", *(name for name, _ in installed().values()), "fuse", "With `freeze`"]
    yield f"| Model | Tuned on | {' | '.join(f'{name}, ms' for name in times)} | Speed-up | With `freeze` |"
    yield f"|---|---|{'--:|' * (len(times) + 2)}"
    default = {}
    for name in names:
        model, inputs = suite.PROGRAMS[name]()
        *peers, plain, packed = seconds = _measure(model, inputs, dynamic)
        default[name], frozen[name] = min(peers) / plain, min(peers) / packed
        cells = [f"`{name}`", "yes" if name in suite.TUNED else "no", *(f"{1e3 * time:.1f}" for time in seconds)]
        yield f"| {' | '.join(cells)} | {default[name]:.2f} | {frozen[name]:.2f} |"
    yield ""
    for which, some in (("all", names), ("those not used for tuning", [n for n in names if n not in suite.TUNED])):
        if some:
            plain, packed = (statistics.geometric_mean(map(each.__getitem__, some)) for each in (default, frozen))
            yield f"The geometric mean of {which} is **{plain:.2f}**, and **{packed:.2f}** with `freeze`."
    for package, (name, _) in ENGINES.items():
        yield f"{name} {importlib.metadata.version(package) if package in installed() else 'is not installed'}."
