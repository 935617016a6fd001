"""Exports the pretrained ResNet-18 for classify.c, with the names of its classes and a picture to try.

It needs `timm`, which downloads the model (47 MB) the first time. docs/export.md has the commands.
"""

import sys
from pathlib import Path

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.data.imagenet_info import ImageNetInfo

import fuse_mlir

SIDE = 224


class Classifier(torch.nn.Module):
    """From bytes of red, green and blue to probabilities, so that the C program has no arithmetic of its own."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network
        self.mean = torch.tensor(IMAGENET_DEFAULT_MEAN)
        self.deviation = torch.tensor(IMAGENET_DEFAULT_STD)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        images = ((pixels / 255 - self.mean) / self.deviation).permute(2, 0, 1)[None]
        scores: torch.Tensor = self.network(images)
        return scores[0].softmax(0)


def write_files(network: torch.nn.Module, folder: Path) -> torch.Tensor:
    """Returns what eager PyTorch makes of the picture."""
    squares = torch.arange(SIDE) // 28
    chequers = (255 * ((squares[:, None] + squares) % 2)).to(torch.uint8)[..., None].repeat(1, 1, 3)
    model, names = Classifier(network).eval(), ImageNetInfo().label_descriptions()
    folder.mkdir(parents=True, exist_ok=True)
    fuse_mlir.export(torch.export.export(model, (chequers,)), folder / "resnet18")
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in names), "utf-8")
    (folder / "chequers.rgb").write_bytes(bytes(chequers.flatten().tolist()))
    with torch.no_grad():
        return model.forward(chequers)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} FOLDER")
    best = write_files(timm.create_model("resnet18.a1_in1k", pretrained=True), Path(sys.argv[1])).max(0)
    print(f"Eager PyTorch gives {best.values:.3%} for {ImageNetInfo().index_to_description(int(best.indices))}")
