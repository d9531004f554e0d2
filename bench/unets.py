"""SHAPE's U-Nets as diffusers builds them, for the benchmarks and the parity checks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import torch
from diffusers import UNet2DModel

DDPM = {"norm_eps": 1e-6, "downsample_padding": 0, "flip_sin_to_cos": False, "freq_shift": 1}
ADM = {
    "resnet_time_scale_shift": "scale_shift",
    "downsample_type": "resnet",
    "upsample_type": "resnet",
}


class UNet(torch.nn.Module):
    """`network` holds the keys of SHAPE's [target] table."""

    def __init__(self, image_channels: int, network: Mapping[str, Any], classes: int = 0) -> None:
        super().__init__()
        self.patch = network["patch"]
        folded = image_channels * self.patch**2
        adm = network.get("backbone") == "adm"
        attends = [i in network["attention_levels"] for i in range(len(network["multipliers"]))]
        down, up = (
            ("ResnetDownsampleBlock2D", "ResnetUpsampleBlock2D")
            if adm
            else ("DownBlock2D", "UpBlock2D")
        )
        self.inner = UNet2DModel(
            in_channels=folded,
            out_channels=2 * folded if network.get("learned_variance") else folded,
            block_out_channels=[network["channels"] * factor for factor in network["multipliers"]],
            layers_per_block=network["blocks"],
            down_block_types=["AttnDownBlock2D" if a else down for a in attends],
            up_block_types=["AttnUpBlock2D" if a else up for a in reversed(attends)],
            add_attention=adm or any(attends),
            attention_head_dim=network["head_channels"],
            norm_num_groups=network["groups"],
            attn_norm_num_groups=network["groups"],
            dropout=network.get("dropout", 0.0),
            num_class_embeds=classes + 1 if classes else None,
            **(ADM if adm else DDPM),
        )

    def load_checkpoint(self, path: Path) -> None:
        with h5py.File(path) as file:
            weights = {name: torch.tensor(array[()]) for name, array in file["weights"].items()}
        self.inner.load_state_dict(weights)

    def forward(
        self, x: torch.Tensor, timesteps: torch.Tensor, labels: torch.Tensor | None = None
    ) -> torch.Tensor:
        if self.patch == 1:
            return self.inner(x, timesteps, labels, return_dict=False)[0]
        folded = self.inner(
            torch.pixel_unshuffle(x, self.patch), timesteps, labels, return_dict=False
        )[0]
        return torch.pixel_shuffle(folded, self.patch)
