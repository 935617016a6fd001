#!/usr/bin/env python3
"""How soon a new process has pretrained MiniLM's first answer, from an export and from `torch.compile`.

ONNX Runtime is timed too if it is installed, with `onnxscript`. Each figure is the median of several processes, which
take turns, and whose files are in the page cache.
"""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import fuse_mlir

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE = "Fusing loops saves trips to memory, which speeds up the code."
EXPORT_ROUNDS, COMPILE_ROUNDS = 15, 3

# Each makes `answer`, and has `threads`, `ids` and `mask`.
EXPORTS = {
    "`fuse_mlir.load`": """
import fuse_mlir
answer = np.from_dlpack(fuse_mlir.load("net", threads=threads)(ids, mask))
""",
    "ONNX Runtime": """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
session = onnxruntime.InferenceSession("net.onnx", options, providers=["CPUExecutionProvider"])
[answer] = session.run(None, {"ids": ids, "mask": mask})
""",
}
COMPILE = """
import torch, transformers
torch.set_num_threads(threads)
model = torch.compile(transformers.AutoModel.from_pretrained({model!r}).eval(), backend={backend!r})
start = time.monotonic()
with torch.no_grad():
    answer = model(input_ids=torch.from_numpy(ids), attention_mask=torch.from_numpy(mask)).last_hidden_state.numpy()
"""
# The monotonic clock is the machine's, so the parent can say when the process started. getrusage would count the
# parent's memory.
PROCESS = """
import sys, time
start, threads = float(sys.argv[1]), int(sys.argv[2])
import numpy as np
ids, mask = np.load("ids.npy"), np.load("mask.npy")
{body}
seconds = time.monotonic() - start
[peak] = (int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmHWM"))
assert np.allclose(answer, np.load("expected.npy"), atol=1e-4), "the answer is not eager's"
print(seconds, peak)
"""


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(MODEL)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> Any:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


@torch.no_grad()
def _write_files(folder: Path, has_onnx: bool) -> None:
    """Both exports take any batch and length."""
    encoder, tokenizer = Encoder().eval(), AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer([SENTENCE], return_tensors="pt")
    ids, mask = tokens["input_ids"], tokens["attention_mask"]
    for name, tensor in {"ids": ids, "mask": mask, "expected": encoder(ids, mask)}.items():
        np.save(folder / f"{name}.npy", tensor.numpy())
    sizes = {0: torch.export.Dim("batch", max=1024), 1: torch.export.Dim("tokens", max=512)}
    program = torch.export.export(encoder, (ids.repeat(2, 1), mask.repeat(2, 1)), dynamic_shapes=(sizes, sizes))
    if has_onnx:
        torch.onnx.export(program, f=folder / "net.onnx", verbose=False)
    fuse_mlir.export(program, folder / "net")


def _run(body: str, folder: Path) -> list[float]:
    environment = os.environ | {
        "FUSE_CACHE_DIR": str(folder / "fuse"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "HF_HUB_OFFLINE": "1",
    }
    command = [sys.executable, "-c", PROCESS.format(body=body), str(time.monotonic()), str(torch.get_num_threads())]
    child = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    if child.returncode:
        raise SystemExit(child.stderr)
    return [float(figure) for figure in child.stdout.split()[-2:]]


def _rows(title: str, bodies: dict[str, str], rounds: int, folder: Path) -> str:
    """A first round, which is not counted, fills the caches."""
    _, *results = ({name: _run(body, folder) for name, body in bodies.items()} for _ in range(1 + rounds))
    text = f"| {title} | Seconds | Peak memory, MB |\n|---|--:|--:|\n"
    for name in bodies:
        seconds, peak = (statistics.median(figures) for figures in zip(*(each[name] for each in results), strict=True))
        text += f"| {name} | {seconds:.3g} | {peak / 1e6:,.0f} |\n"
    return text


def table() -> str:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    has_onnx = all(map(importlib.util.find_spec, ["onnxruntime", "onnxscript"]))
    exports = {name: body for name, body in EXPORTS.items() if has_onnx or name != "ONNX Runtime"}
    backends = {"fuse": "fuse", "Inductor": "inductor"}
    compiles = {name: COMPILE.format(model=MODEL, backend=backend) for name, backend in backends.items()}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _write_files(folder, has_onnx)
        return "\n".join(
            [
                _rows("From the start of a process to an export's first answer", exports, EXPORT_ROUNDS, folder),
                _rows("The first call of `torch.compile`, with a warm cache", compiles, COMPILE_ROUNDS, folder),
            ]
        )


if __name__ == "__main__":
    print(table(), end="")
