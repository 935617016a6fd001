"""Embeds sentences with the pretrained MiniLM under `backend="fuse"`, and compares with eager PyTorch.

It needs `transformers`, which downloads the model (90 MB) the first time.
"""

import sys

import torch
from transformers import AutoModel, AutoTokenizer

import fuse_mlir

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
SENTENCES = [
    "How do I make my program run faster?",
    "Fusing loops saves trips to memory, which speeds up the code.",
    "The cat slept on the windowsill all afternoon.",
    "A kitten is napping in the sun.",
]


@torch.no_grad()
def embed_both_ways(sentences: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
    """The sentences' unit vectors, compiled and eager."""
    model = AutoModel.from_pretrained(MODEL).eval()
    tokens = AutoTokenizer.from_pretrained(MODEL)(sentences, padding=True, return_tensors="pt")

    def embed(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = model(input_ids=ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(1), dim=1)

    arguments = tokens["input_ids"], tokens["attention_mask"]
    return torch.compile(embed, backend="fuse", fullgraph=True, options={"freeze": True, "fallback": False})(
        *arguments
    ), embed(*arguments)


def main() -> int:
    embeddings, expected = embed_both_ways(SENTENCES)
    similarities = (embeddings @ embeddings.T).fill_diagonal_(-1)
    for sentence, row in zip(SENTENCES, similarities, strict=True):
        print(f"{sentence}\n    nearest ({row.max():.2f}): {SENTENCES[int(row.argmax())]}")
    difference = (embeddings - expected).abs().max().item()
    print(f"{fuse_mlir.counters().kernels} kernels in one native call")
    print(f"largest difference from eager: {difference:.1e}")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
