"""Whole models with random weights, on one picture or one sequence."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from contest import Program
from torch import nn
from torchvision.models import get_model
from transformers import AutoConfig, AutoModel

FREEZE = True
PICTURE = (3, 224, 224)


@torch.no_grad()
def vision(name: str) -> Program:
    model = get_model(name)
    for layer in model.modules():  # Untrained statistics would shrink activations to nothing.
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    model(torch.randn(2, *PICTURE))
    return model.eval(), (torch.randn(1, *PICTURE),)


def text(kind: str, tokens: int, **settings: Any) -> Program:
    model = AutoModel.from_config(AutoConfig.for_model(kind, use_cache=False, **settings)).eval()
    return lambda ids: model(ids).last_hidden_state, (torch.randint(1000, (1, tokens)),)


LLAMA = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
VISION = ["resnet18", "resnet50", "mobilenet_v3_small", "efficientnet_b0", "convnext_tiny"]

PROGRAMS: dict[str, Callable[[], Program]] = {
    **{name: functools.partial(vision, name) for name in VISION},
    "minilm_64_tokens": lambda: text("bert", 64, hidden_size=384, intermediate_size=1536, num_hidden_layers=6),
    "distilgpt2_128_tokens": lambda: text("gpt2", 128, num_hidden_layers=6),
    "llama_32_tokens": lambda: text("llama", 32, num_hidden_layers=8, **LLAMA),
}
