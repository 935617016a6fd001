import ctypes
import io
import runpy
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import fuse_mlir

ROOT = Path(__file__).parents[2]
RUNTIME = [f"-I{ROOT}/capi/include", f"-L{ROOT}/build/lib", "-lfuse-mlir-runtime", "-lsleef", "-lm", "-fopenmp"]

HOST = """
#include "model.h"
#include <stdio.h>
const char *call(const char *weights, DLTensor *tensors, int inputs, int outputs) {
  static char message[999];
  FuseExecutable *model;
  FuseStatus *status = fuseExecutableLoad(&model_exported, weights, &model);
  if (!status) status = fuseRun(model, tensors, inputs, tensors + inputs, outputs, NULL);
  snprintf(message, sizeof message, "%s", fuseStatusGetMessage(status));
  fuseStatusDestroy(status);
  fuseExecutableDestroy(model);
  return message;
}
"""
DLTENSOR_BYTES = 48


def exported(folder, model, arguments, **settings):
    """A function that runs the export on inputs and then outputs, and returns its error message."""
    return linked(folder, torch.export.export(model, arguments, **settings))


def linked(folder, program):
    fuse_mlir.export(program, folder / "model")
    (folder / "host.c").write_text(HOST)
    link = ["-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", "host.so"]
    subprocess.run(["gcc", "host.c", "model.o", *RUNTIME, *link], cwd=folder, check=True)
    call = ctypes.CDLL(str(folder / "host.so")).call
    call.restype = ctypes.c_char_p
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_in = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))

    def run(inputs, outputs):
        capsules = [torch.to_dlpack(tensor) for tensor in (*inputs, *outputs)]
        tensors = b"".join(ctypes.string_at(pointer_in(capsule, b"dltensor"), DLTENSOR_BYTES) for capsule in capsules)
        return call(bytes(folder / "model.weights"), tensors, len(inputs), len(outputs)).decode()

    return run


class Step(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)
        self.unused = torch.nn.Linear(2, 2)
        self.register_buffer("scale", torch.rand(8, 8).t(), persistent=False)

    def forward(self, x, total, power):
        y = (self.linear(x) @ self.scale + torch.tensor([1.0] * 8)) ** power
        total += y.sum(0)
        y = torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,))
        return {"turned": y.t(), "same": x, "nothing": None, "weight": self.linear.bias}


def test_dynamic_sizes_views_writes_and_branches(tmp_path):
    model, batch = Step(), torch.export.Dim("batch", max=16)
    run = exported(tmp_path, model, (torch.randn(4, 8), torch.zeros(8), 2), dynamic_shapes=({0: batch}, None, None))
    for rows in (1, 5, 17):
        x, total, expected_total = torch.randn(rows, 8), torch.ones(8), torch.ones(8)
        outputs = [torch.empty(8, rows), torch.empty(rows, 8), torch.empty(8)]
        message = run([x, total], outputs)
        if rows > 16:
            assert "16" in message
            continue
        expected = [tensor for tensor in model(x, expected_total, 2).values() if tensor is not None]
        assert not message
        torch.testing.assert_close([*outputs, total], [*expected, expected_total], rtol=1e-4, atol=1e-4)


class Calls(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def outcome(run, function, x):
    """The message of a call that is refused. Any other must be right."""
    want = function(x)
    want = list(want) if isinstance(want, tuple) else [want]
    got = [torch.empty(y.shape, dtype=y.dtype) for y in want]
    if not (message := run([x], got)):
        torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)
    return message


def searches(x):
    return torch.searchsorted(x.sort().values, x), torch.isin(x[1].round(), x[0].round())


def windows(x):
    return (
        *F.adaptive_max_pool2d(x[None], (2, 2), True),
        x.logcumsumexp(1),
        x.round().mode(1).values,
        F.interpolate(x[None], scale_factor=2),
        F.interpolate(x[None], 7, mode="linear"),
        F.interpolate(x[None, None], scale_factor=2, mode="bilinear", align_corners=True),
    )


@pytest.mark.parametrize(("function", "most"), [(searches, None), (windows, 131)])
def test_export_is_right_at_every_size_of_its_range(tmp_path, function, most):
    run = exported(tmp_path, Calls(function), (torch.randn(3, 4),), dynamic_shapes=({1: Dim("n", max=most)},))
    for length in (1, 2, 3, 4, 5, 7, 8, 50, 128, 131):
        assert not outcome(run, function, torch.randn(3, length))


# Each is traced at a length of 6, and has the lengths up to 12 for which that trace holds.
GUARDED = {
    "parity": (lambda x: x + 1 if x.shape[0] % 2 == 0 else x - 1, [2, 4, 6, 8, 10, 12]),
    "inequality": (lambda x: x + 1 if x.shape[0] != 9 and x.shape[0] < 11 else x - 1, [2, 3, 4, 5, 6, 7, 8, 10]),
    "real": (lambda x: x + 1 if x.shape[0] ** 0.5 / 2 > 1.2 else x - 1, range(6, 13)),
    "added by translation": (lambda x: (x + 1).as_strided((5,), (1,)), range(5, 13)),
}


@pytest.mark.parametrize(("name", "is_reloaded"), [*((name, False) for name in GUARDED), ("parity", True)])
def test_call_outside_the_guards_is_refused(tmp_path, name, is_reloaded):
    function, lengths = GUARDED[name]
    program = torch.export.export(Calls(function), (torch.randn(6),), dynamic_shapes=({0: Dim.AUTO},))
    if is_reloaded:
        torch.export.save(program, file := io.BytesIO())
        program = torch.export.load(file)
    run = linked(tmp_path, program)
    for length in range(2, 13):
        if length in lengths:
            assert not outcome(run, function, torch.randn(length))
        else:
            result = torch.empty(5 if name == "added by translation" else length)
            assert "exported only for" in run([torch.randn(length)], [result])


def test_distances_between_any_number_of_rows(tmp_path):
    run = exported(tmp_path, Calls(F.pdist), (torch.randn(4, 2),), dynamic_shapes=({0: Dim.AUTO},))
    assert not any(outcome(run, F.pdist, torch.randn(rows, 2)) for rows in (3, 4, 90))


def test_size_that_is_a_multiple_of_a_dim(tmp_path):
    def pairs(x):
        return x.view(-1, 2).sum(1)

    run = exported(tmp_path, Calls(pairs), (torch.randn(6),), dynamic_shapes=({0: 2 * Dim("n", max=5)},))
    assert not any(outcome(run, pairs, torch.randn(length)) for length in (4, 6, 10))
    for length in (7, 12):
        assert "exported only for" in run([torch.randn(length)], [torch.empty(length // 2)])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Calls(torch.linalg.eigvalsh), r"test_export.py:\d+.* so the program cannot be exported"),
        (torch.nn.Dropout(), "seed of a random op"),
        (Calls(lambda x: (x, 3)), "output 1 is not a tensor"),
    ],
)
def test_what_needs_python_is_refused(tmp_path, model, message):
    with pytest.raises(RuntimeError, match=message):
        fuse_mlir.export(torch.export.export(model, (torch.ones(4, 4),)), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_the_resnet_example_agrees_with_eager(tmp_path):
    example = runpy.run_path(f"{ROOT}/examples/export/resnet18.py")
    expected = example["write_files"](example["timm"].create_model("resnet18"), tmp_path).topk(5)
    subprocess.run(["gcc", ROOT / "examples/export/classify.c", "resnet18.o", *RUNTIME], cwd=tmp_path, check=True)
    command = ["./a.out", "resnet18.weights", "classes.txt", "chequers.rgb"]
    lines = [line.split() for line in subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()]
    assert [int(line[1]) for line in lines] == expected.indices.tolist()
    assert [float(line[0][:-1]) / 100 for line in lines] == pytest.approx(expected.values.tolist(), abs=2e-6)
