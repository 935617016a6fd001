import logging

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed

import fuse_mlir

NO_LIMIT = 1e6
THIN = "[#fuse.schedule<gemm, mr = 2>]"


def layer(x, weight):
    return (x @ weight).relu()


def operands(rows):
    return torch.randn(rows, 90), torch.randn(90, 70)


def tuned_kernels(caplog):
    return [message for message in caplog.messages if message.startswith("tuned ")]


def test_tuning_keeps_every_bit_and_is_done_once(caplog):
    caplog.set_level(logging.INFO, logger="fuse_mlir")
    arguments = operands(41)
    plain = torch.compile(layer, backend="fuse")(*arguments)
    for _ in range(2):
        torch.compiler.reset()
        tuned = torch.compile(layer, backend="fuse", options={"tune": True, "tune_seconds": NO_LIMIT})(*arguments)
        assert torch.equal(tuned, plain)
        assert len(tuned_kernels(caplog)) == 1


def test_a_key_from_an_explanation_names_the_kernel():
    arguments = operands(42)
    (kernel,) = fuse_mlir.explain(layer, *arguments).kernels
    options = {"schedules": f"{{{kernel['key']} = {THIN}}}"}
    (forced,) = fuse_mlir.explain(layer, *arguments, options=options).kernels
    assert "mr = 2," in str(forced["schedules"])
    assert "mr = 2," not in str(kernel["schedules"])
    torch.testing.assert_close(torch.compile(layer, backend="fuse", options=options)(*arguments), layer(*arguments))


def test_a_refused_schedule_names_its_line():
    options = {"schedules": "{kernel0 = [#fuse.schedule<attention>]}"}
    with pytest.raises(BackendCompilerFailed, match=r"test_schedules.py:\d+.*<attention> cannot be used"):
        torch.compile(layer, backend="fuse", options=options)(*operands(43))


def test_an_export_takes_schedules(tmp_path):
    class Layer(torch.nn.Module):
        forward = staticmethod(layer)

    program = torch.export.export(Layer(), operands(44))
    code = []
    for options in ({}, {}, {"schedules": f"{{kernel0 = {THIN}}}"}):
        fuse_mlir.export(program, tmp_path / "net", options=options)
        code.append((tmp_path / "net.o").read_bytes())
    assert code[0] == code[1] != code[2]


def test_a_model_of_more_cores_says_so():
    explanation = fuse_mlir.explain(layer, *operands(45), profile=True, model_cores=16)
    assert explanation.graphs[0]["modelled_cores"] == 16
    assert explanation.kernels[0]["flops"] == 2 * 45 * 90 * 70
