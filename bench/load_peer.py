"""torchvision's side of rows/load.py: a folder of images into one tensor of bytes."""

import json
import sys
import time

import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.io import decode_image
from torchvision.transforms.functional import pil_to_tensor

BATCH = 500


def load(path: str, decoder: str, workers: int) -> torch.Tensor:
    if decoder == "Pillow":
        folder = ImageFolder(path, pil_to_tensor)
    else:
        folder = ImageFolder(path, loader=decode_image)
    images = torch.empty(len(folder), *folder[0][0].shape, dtype=torch.uint8)
    batches = DataLoader(folder, BATCH, num_workers=workers)
    for room, (batch, _) in zip(images.split(BATCH), batches, strict=True):
        room.copy_(batch)
    return images


def main() -> None:
    request = json.load(sys.stdin)
    torch.set_num_threads(1)  # the workers have the cores
    began = time.perf_counter()
    images = load(request["path"], request["decoder"], request["threads"])
    seconds = time.perf_counter() - began
    total = sum(int(batch.sum()) for batch in images.split(BATCH))
    print(json.dumps({"seconds": seconds, "sum": total}))


if __name__ == "__main__":
    main()
