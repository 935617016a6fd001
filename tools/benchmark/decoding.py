"""Decodes with a model of SmolLM2-135M's shape, in several formats of weights, beside the speed of memory."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from contest import take_turns
from suites.models import LLAMA
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM, StaticCache

GROUP, CACHE, POSITION = 32, 512, 128


def _groups(weight: Tensor, most: int) -> tuple[Tensor, Tensor]:
    groups = weight.unflatten(1, (-1, GROUP))
    scales = (groups.abs().amax(-1, keepdim=True) / most).half()
    return (groups / scales).round().clamp(-most, most).to(torch.int8), scales


def _nibbles(weight: Tensor) -> tuple[Tensor, Tensor]:
    codes, scales = _groups(weight, 7)
    low, high = (codes + 8).to(torch.uint8).chunk(2, -1)
    return low | high << 4, scales


FORMATS: dict[str, tuple[Callable[[Tensor], tuple[Tensor, ...]], Callable[..., Tensor]]] = {
    "bf16": (lambda weight: (weight.bfloat16(),), lambda weight: weight.float()),
    "8 bits": (lambda weight: _groups(weight, 127), lambda codes, scales: codes.float() * scales),
    "4 bits": (_nibbles, lambda codes, scales: (torch.cat((codes & 15, codes >> 4), -1).float() - 8) * scales),
}


class Packed(nn.Module):
    def __init__(self, name: str, weight: Tensor) -> None:
        super().__init__()
        pack, self.unpack = FORMATS[name]
        for position, part in enumerate(pack(weight)):
            self.register_buffer(f"part{position}", part)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.unpack(*self._buffers.values()).flatten(1))


def _row(name: str) -> str:
    config = AutoConfig.for_model("llama", num_hidden_layers=30, vocab_size=49152, **LLAMA)
    model: Any = AutoModelForCausalLM.from_config(config).eval()
    for path, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear):
            model.set_submodule(path, Packed(name, layer.weight))
    stored = sum(part.nbytes for layer in model.modules() if isinstance(layer, Packed) for part in layer.buffers())
    cache: Any = StaticCache(config, max_cache_len=CACHE)
    model(torch.randint(1000, (1, POSITION)), past_key_values=cache)
    torch.compiler.reset()
    step = torch.compile(model, backend="fuse", dynamic=False, options={"freeze": True, "fallback": False})
    total = torch.compile(lambda x: x.sum(), backend="fuse")
    token, memory = torch.tensor([[5]]), torch.ones(1 << 27)

    def decode() -> None:
        step(token, past_key_values=cache)
        torch._foreach_sub_([layer.cumulative_length for layer in cache.layers], 1)

    decode()
    total(memory)
    times = take_turns({"token": decode, "memory": lambda: total(memory)})
    cells = [stored / 1e6, 1 / times["token"], stored / times["token"] / 1e9, memory.nbytes / times["memory"] / 1e9]
    return f"| {name} | {' | '.join(f'{cell:.0f}' for cell in cells)} |\n"


@torch.no_grad()
def table() -> str:
    head = "| Weights | MB | Tokens a second | GB/s | Memory's GB/s |\n|---|--:|--:|--:|--:|\n"
    return head + "".join(map(_row, FORMATS))
