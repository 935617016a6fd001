import ctypes
import runpy
import subprocess
from pathlib import Path

import pytest
import torch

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
    fuse_mlir.export(torch.export.export(model, arguments, **settings), folder / "model")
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


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Calls(torch.linalg.eigvalsh), r"test_export.py:\d+.* so the program cannot be exported"),
        (torch.nn.BatchNorm1d(4), "changes its own 'running_mean'"),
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
