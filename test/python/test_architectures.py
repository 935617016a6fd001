"""Twelve published architectures with random weights, each as one native call.

By default they are narrowed, or cut to a block of each kind, to keep the suite quick. With FULL_MODELS=1 in the
environment they have their smallest published widths, transformers have four layers, and the
larger pretrained examples run too.
"""

import os
import runpy
from pathlib import Path

import pytest
import torch
from torch import nn
from torchvision import models
from transformers import AutoConfig, AutoModel

import fuse_mlir

FULL = bool(os.environ.get("FULL_MODELS"))
EXAMPLES = Path(__file__).parents[2] / "examples"
DOWNLOADS = pytest.mark.skipif(not FULL, reason="it downloads a model; set FULL_MODELS=1")
SIDE = 224 if FULL else 64
LAYERS = 4 if FULL else 1


def shortened(model, count):
    return model if FULL else model.features[:count]


def densenet():
    return models.densenet121() if FULL else models.DenseNet(16, (2, 2), 32)


def vit():
    sizes = (12, 768, 3072) if FULL else (2, 64, 128)
    model = models.VisionTransformer(SIDE, 16, LAYERS, *sizes)
    nn.init.normal_(model.heads.head.weight)  # It starts as zeros, which any backend would match.
    return model


VISION = {
    "alexnet": lambda: shortened(models.alexnet(), 13),
    "resnet18": lambda: models.resnet18() if FULL else models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1]),
    "mobilenet_v3_small": lambda: shortened(models.mobilenet_v3_small(), 5),
    "efficientnet_b0": lambda: shortened(models.efficientnet_b0(), 3),
    "densenet121": densenet,
    "convnext_tiny": lambda: shortened(models.convnext_tiny(), 3),
    "vit": vit,
}

NARROW = {"hidden_size": 64, "num_attention_heads": 4, "vocab_size": 1000}
# The published configuration where the default is larger, and what narrows it.
TEXT = {
    "bert": ({}, {"intermediate_size": 128}),
    "gpt2": ({}, {}),
    "llama": (
        {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3},
        {"intermediate_size": 128, "num_key_value_heads": 2},
    ),
    "t5": ({"num_decoder_layers": LAYERS}, {"d_ff": 128, "d_kv": 16}),
    "whisper": (
        {"decoder_layers": LAYERS, "pad_token_id": 0},
        {"decoder_attention_heads": 4, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128, "max_source_positions": 50},
    ),
}


def vision_model(name):
    model = VISION[name]()
    for layer in model.modules():  # Untrained statistics would shrink activations to nothing.
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    model(torch.randn(4, 3, SIDE, SIDE))
    return model.eval(), lambda batch, extra: (torch.randn(batch, 3, SIDE + extra, SIDE),)


def text_model(name):
    published, narrowed = TEXT[name]
    settings = published | ({} if FULL else NARROW | narrowed)
    config = AutoConfig.for_model(name, num_hidden_layers=LAYERS, use_cache=False, **settings)
    model = AutoModel.from_config(config).eval()

    def hidden_states(ids, mask, sound):
        if name == "whisper":
            return model(sound, decoder_input_ids=ids).last_hidden_state
        decoder = {"decoder_input_ids": ids.flip(1)} if name == "t5" else {}
        return model(input_ids=ids, attention_mask=mask, **decoder).last_hidden_state

    def inputs(batch, extra):
        ids = torch.randint(1000, (batch, 21 + extra))
        mask = torch.ones_like(ids)
        mask[-1, -3:] = 0
        return ids, mask, torch.randn(batch, 80, 2 * config.max_source_positions) if name == "whisper" else None

    return hidden_states, inputs


@torch.no_grad()
def check_model(name, sizes, **options):
    model, inputs = (vision_model if name in VISION else text_model)(name)
    function = torch.compile(
        model, backend="fuse", fullgraph=True, dynamic=len(sizes) > 1, options={"fallback": False, **options}
    )
    for batch, extra in sizes:
        arguments = inputs(batch, extra)
        want = model(*arguments)
        torch.testing.assert_close(function(*arguments), want, rtol=1e-3, atol=1e-3 * want.abs().mean().item())
    assert fuse_mlir.counters().compiles == 1


@pytest.mark.parametrize("freeze", [True, False] if FULL else [True])
@pytest.mark.parametrize("name", [*VISION, *TEXT])
def test_static_sizes(name, freeze):
    check_model(name, [(1, 0)], freeze=freeze)


@pytest.mark.parametrize("freeze", [True, False] if FULL else [False])
@pytest.mark.parametrize("name", ["resnet18", "bert", "llama"])
def test_symbolic_sizes(name, freeze):
    check_model(name, [(2, 8), (5, 30)], freeze=freeze)


@DOWNLOADS
def test_resnet_example():
    example = runpy.run_path(str(EXAMPLES / "resnet.py"))
    got, want = example["classify_both_ways"](example["chequers"]())
    assert got.topk(5).indices.tolist() == want.topk(5).indices.tolist()


@DOWNLOADS
def test_generate_example():
    writer = runpy.run_path(str(EXAMPLES / "gpt2.py"))["Writer"]()
    forward = writer.compiled()
    writer.write(forward, 3)
    compiles = fuse_mlir.counters().compiles
    assert writer.write(forward, 40) == writer.write(writer.eager, 40)
    assert fuse_mlir.counters().compiles == compiles
