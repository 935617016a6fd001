"""Quantizes SmolLM2-135M-Instruct with torchao, and streams its answer through transformers' `generate`.

It needs `torchao` and `transformers`, which downloads the model (270 MB) the first time.
"""

import argparse
import sys
import time
from typing import Any

import torch
from torchao.quantization import Int8WeightOnlyConfig, IntxWeightOnlyConfig, PerGroup, quantize_
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INT4 = torch.int4  # type: ignore[attr-defined]
FORMATS = {"f32": None, "int8": Int8WeightOnlyConfig(), "int4": IntxWeightOnlyConfig(INT4, PerGroup(32))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="What does a compiler do?")
    parser.add_argument("--format", choices=FORMATS, default="int8")
    parser.add_argument("--tokens", type=int, default=100, help="the most that the answer has")
    parser.add_argument("--check", action="store_true", help="compare the tokens and the speed with eager PyTorch")
    options = parser.parse_args()
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    if FORMATS[options.format]:
        quantize_(model, FORMATS[options.format])
    question = [{"role": "user", "content": options.question}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt")

    def answer(name: str, **settings: Any) -> list[int]:
        start = time.perf_counter()
        ids = model.generate(**prompt, max_new_tokens=options.tokens, do_sample=False, **settings)
        tokens: list[int] = ids[0, prompt["input_ids"].shape[1] :].tolist()
        print(f"{name}: {len(tokens) / (time.perf_counter() - start):.1f} tokens a second")
        return tokens

    expected = answer("eager") if options.check else None
    model.forward = torch.compile(model.forward, backend="fuse", options={"freeze": True, "fallback": False})
    model.generate(**prompt, max_new_tokens=3, do_sample=False)
    tokens = answer("fuse", streamer=TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True))
    if expected not in (None, tokens):
        print("The tokens differ from eager's.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
