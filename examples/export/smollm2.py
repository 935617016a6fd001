"""Quantizes SmolLM2-135M-Instruct to 4 bits and exports it for generate.c, with its vocabulary and a prompt.

It needs `transformers`, which downloads the model (270 MB) the first time. docs/export.md has the commands.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import fuse_mlir

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GROUP = 32


class Int4(torch.nn.Module):
    """A matrix with two weights a byte, and a scale and a least value for each group. It stands for a linear layer."""

    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        groups = weight.detach().unflatten(1, (-1, GROUP))
        least, most = groups.aminmax(dim=-1, keepdim=True)
        self.least = torch.nn.Buffer(least.half())
        self.scales = torch.nn.Buffer(((most - least) / 15).half())
        levels = ((groups - self.least) / self.scales).nan_to_num().round().clamp(0, 15).to(torch.uint8)
        self.codes = torch.nn.Buffer(levels[..., : GROUP // 2] | levels[..., GROUP // 2 :] << 4)

    def rows(self, index: torch.Tensor | slice) -> torch.Tensor:
        codes = self.codes[index]
        return (torch.cat((codes & 15, codes >> 4), -1).float() * self.scales[index] + self.least[index]).flatten(-2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.linear(x, self.rows(slice(None)))


class Int4Embedding(Int4):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.rows(x)


def quantize(model: torch.nn.Module) -> None:
    """For a model whose linear layers have no biases."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, torch.nn.Linear | torch.nn.Embedding):
            model.set_submodule(name, (Int4 if isinstance(layer, torch.nn.Linear) else Int4Embedding)(layer.weight))


class Decoder(torch.nn.Module):
    """From a token and its position to the likeliest next one. The cache of keys and values is in its buffers."""

    def __init__(self, model: Any, places: int) -> None:
        super().__init__()
        model.generation_config.update(use_cache=True, cache_implementation="static")
        self.cached = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=places)

    def forward(self, token: torch.Tensor, position: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"next": self.cached(input_ids=token.view(1, 1), cache_position=position.view(1)).argmax()}


def vocabulary(tokenizer: Any) -> list[bytes]:
    """The bytes of each token. The one that ends an answer has none."""
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    names = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    return [b"" if name == tokenizer.eos_token else bytes(byte_of[character] for character in name) for name in names]


def write_files(decoder: Decoder, words: list[bytes], prompt: list[int], folder: Path, cpu: str | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    fuse_mlir.export(torch.export.export(decoder, (torch.tensor(0), torch.tensor(0))), folder / "smollm2", cpu=cpu)
    (folder / "vocabulary.bin").write_bytes(b"".join(bytes([len(word)]) + word for word in words))
    (folder / "prompt.txt").write_text(" ".join(map(str, prompt)) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question", nargs="?", default="What does a compiler do?")
    parser.add_argument("--places", type=int, default=512, help="the most tokens of a prompt and its answer")
    parser.add_argument("--cpu", help="one or several, such as haswell,skylake-avx512; the default is this one")
    options = parser.parse_args()
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    quantize(model)
    question = [{"role": "user", "content": options.question}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True)["input_ids"]
    write_files(Decoder(model, options.places), vocabulary(tokenizer), prompt, options.folder, options.cpu)


if __name__ == "__main__":
    main()
