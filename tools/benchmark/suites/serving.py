"""Pretrained models on a photograph and on prose. They are downloaded the first time, and take about 1.6 GB."""

import importlib.metadata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from timm.data.transforms_factory import create_transform
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer, T5EncoderModel

Model = tuple[nn.Module, tuple[Tensor, ...]]

PROSE = Path(__file__).parents[3] / "LICENSE"


class HiddenStates(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        model.config.use_cache = False

    def forward(self, x: Tensor) -> Any:
        return self.model(x).last_hidden_state


def photograph() -> Tensor:
    """A cat, from scikit-image's samples."""
    file = importlib.metadata.distribution("scikit-image").locate_file("skimage/data/chelsea.png")
    pixels: Tensor = create_transform(224)(Image.open(str(file)).convert("RGB"))
    return pixels[None]


def vision(name: str) -> Model:
    return timm.create_model(name, pretrained=True).eval(), (photograph(),)


def text(name: str, tokens: int, batch: int = 1, kind: Any = AutoModel) -> Model:
    words = PROSE.read_text("utf-8").split()
    passages = [" ".join(words[100 + 50 * row :]) for row in range(batch)]
    ids = AutoTokenizer.from_pretrained(name)(passages, truncation=True, max_length=tokens).input_ids
    return HiddenStates(kind.from_pretrained(name)).eval(), (torch.tensor(ids),)


MINILM = "sentence-transformers/all-MiniLM-L6-v2"

TUNED: dict[str, Callable[[], Model]] = {
    "resnet18_photo": lambda: vision("resnet18.a1_in1k"),
    "resnet50_photo": lambda: vision("resnet50.a1_in1k"),
    "mobilenet_v3_photo": lambda: vision("mobilenetv3_small_100.lamb_in1k"),
    "minilm_sentence": lambda: text(MINILM, 64),
    "minilm_8_passages": lambda: text(MINILM, 128, batch=8),
    "distilbert_page": lambda: text("distilbert/distilbert-base-uncased", 384),
    "distilgpt2_prompt": lambda: text("distilbert/distilgpt2", 128),
}
"""Their architectures, with random weights, were used to tune the schedules."""

PROGRAMS: dict[str, Callable[[], Model]] = TUNED | {
    "densenet_photo": lambda: vision("densenet121.ra_in1k"),
    "dinov2_photo": lambda: (HiddenStates(AutoModel.from_pretrained("facebook/dinov2-small")).eval(), (photograph(),)),
    "mpnet_passage": lambda: text("sentence-transformers/all-mpnet-base-v2", 100),
    "t5_encoder_passage": lambda: text("google-t5/t5-small", 200, kind=T5EncoderModel),
}
