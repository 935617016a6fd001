"""Continues a text with the pretrained DistilGPT2 through `generate`, and compares with eager PyTorch.

It needs `transformers`, which downloads the model (350 MB) the first time. `--inductor` times that backend too.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import fuse_mlir

MODEL = "distilbert/distilgpt2"
PROMPT = "The best way to make a program faster is"


class Writer:
    def __init__(self) -> None:
        self.model: Any = AutoModelForCausalLM.from_pretrained(MODEL).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.eager = self.model.forward

    def compiled(self) -> Callable[..., Any]:
        return torch.compile(self.eager, backend="fuse", fullgraph=True, options={"freeze": True, "fallback": False})

    @torch.no_grad()
    def write(self, forward: Callable[..., Any], tokens: int) -> str:
        self.model.forward = forward
        prompt = self.tokenizer(PROMPT, return_tensors="pt")
        limits = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        ids = self.model.generate(**prompt, **limits, do_sample=False, pad_token_id=self.tokenizer.eos_token_id)
        return str(self.tokenizer.decode(ids[0]))

    def tokens_a_second(self, forward: Callable[..., Any], tokens: int) -> float:
        start = time.perf_counter()
        self.write(forward, tokens)
        return tokens / (time.perf_counter() - start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--inductor", action="store_true")
    options = parser.parse_args()
    writer = Writer()
    forwards = {"eager": writer.eager, "fuse": writer.compiled()}
    writer.write(forwards["fuse"], 3)
    compiles = fuse_mlir.counters().compiles
    text = writer.write(forwards["fuse"], options.tokens)
    print(f"{text!r}\n{compiles} graphs for the first three tokens, {fuse_mlir.counters().compiles - compiles} later")
    if options.inductor:
        forwards["inductor"] = torch.compile(writer.eager, options={"freezing": True})
    for name, forward in forwards.items():
        print(f"{name}: {max(writer.tokens_a_second(forward, options.tokens) for _ in range(4)):.1f} tokens a second")
    return 0 if text == writer.write(writer.eager, options.tokens) else 1


if __name__ == "__main__":
    sys.exit(main())
