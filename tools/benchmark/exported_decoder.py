"""Compares examples/export/generate.c with the same 4-bit model in PyTorch: its text with eager's, and its speed with
that of backend="fuse". It needs a build in `build`, and downloads the model the first time.
"""

import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

ROOT = Path(__file__).parents[2]
RUNTIME = [f"-I{ROOT}/capi/include", f"-L{ROOT}/build/lib", "-lfuse-mlir-runtime", "-lsleef", "-lm", "-fopenmp"]
PLACES, ROUNDS = 512, 9


def rate(step: Callable[..., Any], tokens: list[int]) -> float:
    start = time.perf_counter()
    for position, token in enumerate(tokens):
        int(step(torch.tensor(token), torch.tensor(position))["next"])
    return len(tokens) / (time.perf_counter() - start)


@torch.no_grad()
def main(folder: Path) -> int:
    example = runpy.run_path(f"{ROOT}/examples/export/smollm2.py")
    tokenizer: Any = AutoTokenizer.from_pretrained(example["MODEL"])
    model: Any = AutoModelForCausalLM.from_pretrained(example["MODEL"], dtype=torch.float32).eval()
    example["quantize"](model)
    question = [{"role": "user", "content": "What does a compiler do?"}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True)["input_ids"]
    tokens = model.generate(torch.tensor([prompt]), max_length=PLACES + 1, do_sample=False)[0].tolist()
    words, decoder = example["vocabulary"](tokenizer), example["Decoder"](model, PLACES)
    example["write_files"](decoder, words, prompt, folder)
    subprocess.run(["cc", "-O2", ROOT / "examples/export/generate.c", "smollm2.o", *RUNTIME], cwd=folder, check=True)
    step = torch.compile(decoder, backend="fuse", dynamic=False, options={"freeze": True, "fallback": False})
    rate(step, prompt)

    rates = []
    for _ in range(ROUNDS):
        command, numbers = ["./a.out", "smollm2.weights", "vocabulary.bin"], (folder / "prompt.txt").read_bytes()
        run = subprocess.run(command, input=numbers, cwd=folder, check=True, capture_output=True)
        if run.stdout != b"".join(words[token] for token in tokens[len(prompt) :]) + b"\n":
            print(f"Eager's text is another than {run.stdout!r}", file=sys.stderr)
            return 1
        rates.append((float(run.stderr.split()[2]), rate(step, tokens[:-1])))
    in_c, in_python = map(statistics.median, zip(*rates, strict=True))
    print(f"The {len(tokens) - len(prompt)} tokens are eager's. A second: {in_c:.0f} in C, {in_python:.0f} in PyTorch.")
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(main(Path(name)))
