"""Turns images into an autoencoder's latents for SHAPE, and SHAPE's samples back into images.

python latents.py encode AUTOENCODER photos latents.npz --size 256
python latents.py decode AUTOENCODER RUN/target/best/seed-42/samples.h5 pictures

AUTOENCODER is a diffusers AutoencoderKL or AutoencoderTiny: a folder, or a name on the Hub.
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
import torch
from diffusers import AutoModel
from PIL import Image, ImageOps

BATCH = 16
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def read(path: Path, size: int) -> np.ndarray:
    """The upright image's central square."""
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB")
    return np.asarray(ImageOps.fit(upright, (size, size), Image.Resampling.LANCZOS))


def encode(autoencoder: torch.nn.Module, folder: Path, file: Path, size: int) -> None:
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".png", ".jpg", ".jpeg") and not path.name.startswith(".")
    ]
    if not paths:
        raise SystemExit(f"{folder} has no PNG or JPEG files")

    latents = []
    for first in range(0, len(paths), BATCH):
        pixels = torch.tensor(np.stack([read(path, size) for path in paths[first : first + BATCH]]))
        code = autoencoder.encode(pixels.to(DEVICE).permute(0, 3, 1, 2) / 127.5 - 1)
        values = code.latent_dist.sample() if "latent_dist" in code else code.latents
        latents.append(values.permute(0, 2, 3, 1).cpu())
    # SHAPE standardises each channel and undoes that in its samples, so nothing is scaled here.
    images = torch.cat(latents).numpy()

    places = [path.relative_to(folder).parts for path in paths]
    if all(len(parts) > 1 for parts in places):
        _, labels = np.unique([parts[0] for parts in places], return_inverse=True)
        np.savez(file, images=images, labels=labels)
    else:
        np.savez(file, images=images)
    print(f"{file}: {' × '.join(map(str, images.shape))}")


def decode(autoencoder: torch.nn.Module, file: Path, folder: Path, count: int) -> None:
    with h5py.File(file) as samples:
        latents = torch.tensor(samples["images"][:count]).permute(0, 3, 1, 2)
    folder.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(latents), BATCH):
        values = autoencoder.decode(latents[first : first + BATCH].to(DEVICE)).sample
        pixels = ((values + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1)
        for number, picture in enumerate(pixels.cpu().numpy(), first):
            Image.fromarray(picture).save(folder / f"{number:05}.png")
    print(f"{folder}: {len(latents)} images")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["encode", "decode"])
    parser.add_argument("autoencoder")
    parser.add_argument("source", type=Path)
    parser.add_argument("destination", type=Path)
    parser.add_argument("--size", type=int, default=256, help="the side to encode images at")
    parser.add_argument("--count", type=int, default=64, help="how many samples to decode")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    autoencoder = AutoModel.from_pretrained(arguments.autoencoder).to(DEVICE)
    if arguments.action == "encode":
        encode(autoencoder, arguments.source, arguments.destination, arguments.size)
    else:
        decode(autoencoder, arguments.source, arguments.destination, arguments.count)


if __name__ == "__main__":
    main()
