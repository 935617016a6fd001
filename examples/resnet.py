"""Classifies a picture with the pretrained ResNet-18 as one native call, and compares with eager PyTorch.

It needs `timm`, which downloads the model (47 MB) the first time. Give it an image file, or it draws a chequered one.
"""

import sys

import timm
import torch
from PIL import Image
from timm.data.config import resolve_model_data_config
from timm.data.imagenet_info import ImageNetInfo
from timm.data.transforms_factory import create_transform

MODEL = "resnet18.a1_in1k"


def chequers() -> Image.Image:
    squares = bytes(255 * ((row + column) % 2) for row in range(12) for column in range(12))
    return Image.frombytes("L", (12, 12), squares).resize((288, 288), Image.Resampling.NEAREST)


@torch.no_grad()
def classify_both_ways(picture: Image.Image) -> tuple[torch.Tensor, torch.Tensor]:
    """The probability of each class, compiled and eager."""
    model = timm.create_model(MODEL, pretrained=True).eval()
    pixels = create_transform(**resolve_model_data_config(model))(picture.convert("RGB"))[None]
    compiled = torch.compile(model, backend="fuse", fullgraph=True, options={"freeze": True, "fallback": False})
    return compiled(pixels)[0].softmax(0), model(pixels)[0].softmax(0)


def main() -> int:
    got, expected = classify_both_ways(Image.open(sys.argv[1]) if len(sys.argv) > 1 else chequers())
    best, names = got.topk(5).indices.tolist(), ImageNetInfo()
    for index in best:
        print(f"{got[index]:8.3%} (eager {expected[index]:8.3%})  {names.index_to_description(index)}")
    return 0 if best == expected.topk(5).indices.tolist() else 1


if __name__ == "__main__":
    sys.exit(main())
