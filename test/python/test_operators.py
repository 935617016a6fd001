"""A seeded slice of PyTorch's own operator samples. tools/operators.py runs them all."""

import random
import runpy
from pathlib import Path

import pytest
import torch

from parity import name_of

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def tool():
    return runpy.run_path(str(ROOT / "tools/operators.py"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.bool], ids=name_of)
@pytest.mark.falls_back("*")  # The tool's verdict says what did.
def test_slice(tool, dtype):
    listed = (ROOT / "docs/operators.md").read_text().split("## ")[1]
    for op in random.Random(name_of(dtype)).sample(tool["operators"](dtype), 20 if dtype == torch.float32 else 8):
        outcome = tool["judge"](op, dtype, seed=0, count=1)
        assert outcome.verdict != "wrong", (op.full_name, outcome.notes)
        if dtype == torch.float32 and f"`{op.full_name}`" in listed:
            assert outcome.verdict in ("compiled", "not comparable"), (op.full_name, outcome.notes)


@pytest.mark.falls_back("aten._linalg_svd.default", "aten.embedding_renorm.default")
def test_neither_empty_samples_nor_rare_arguments_decide_a_verdict(tool):
    ops = {op.full_name: op for op in tool["operators"](torch.float32)}
    verdicts = [
        tool["judge"](ops[name], torch.float32, 0, 3).verdict
        for name in ("linalg.matrix_rank", "nn.functional.embedding")
    ]
    assert verdicts == ["fell back", "compiled for some arguments"]
