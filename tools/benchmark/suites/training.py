"""One training step: the forward and backward passes, compiled, and then plain SGD."""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import GPT2Config, GPT2LMHeadModel, ResNetConfig, ResNetForImageClassification


class Task(NamedTuple):
    model: nn.Module
    inputs: Tensor
    labels: Tensor
    learning_rate: float


def resnet18(small: bool = False) -> Task:
    """The small one has the same layers, with fewer channels and pixels."""
    width, batch, pixels = (8, 8, 64) if small else (64, 8, 224)
    layers: dict[str, Any] = {"depths": [2] * 4, "hidden_sizes": [width << n for n in range(4)], "layer_type": "basic"}
    layers["num_labels"] = 10
    model = ResNetForImageClassification(ResNetConfig(embedding_size=width, **layers))
    return Task(model, torch.randn(batch, 3, pixels, pixels), torch.randint(10, (batch,)), 1e-3)


def gpt2(small: bool = False) -> Task:
    layers, width, words, tokens = (2, 32, 101, 16) if small else (4, 256, 8000, 128)
    settings: dict[str, Any] = {
        "n_layer": layers,
        "n_embd": width,
        "n_head": 4,
        "vocab_size": words,
        "use_cache": False,
    }
    settings |= dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0) | {"bos_token_id": 0, "eos_token_id": 0}
    text = torch.randint(words, (8, tokens + 1))
    return Task(
        GPT2LMHeadModel(GPT2Config(**settings)), text[:, :-1].clone(), text[:, 1:].clone(), 0.3 if small else 0.01
    )


TASKS = {"resnet18": resnet18, "gpt2": gpt2}


def stepper(task: Task, wrap: Callable[[Any], Any]) -> Callable[[], Tensor]:
    """A function that trains a copy of the model for one step, and returns the loss."""
    model = copy.deepcopy(task.model).train()
    optimizer = torch.optim.SGD(model.parameters(), task.learning_rate)
    loss_of = wrap(lambda inputs, labels: F.cross_entropy(model(inputs).logits.flatten(0, -2), labels.flatten()))

    def step() -> Tensor:
        optimizer.zero_grad()
        loss: Tensor = loss_of(task.inputs, task.labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


PROGRAMS = {f"train_{name}": lambda task=task: functools.partial(stepper, task()) for name, task in TASKS.items()}
