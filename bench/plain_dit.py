"""SHAPE's diffusion transformer, without labels, in nothing but PyTorch."""

from collections.abc import Mapping
from typing import Any

import torch
from plain_unet import attend, sinusoids
from torch import Tensor, nn
from torch.nn import functional


def modulated(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, functional.layer_norm(x, x.shape[-1:], eps=1e-6), 1 + scale)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.ModuleDict({"linear": nn.Linear(width, 6 * width)})
        self.attn1 = nn.ModuleDict({f"to_{x}": nn.Linear(width, width) for x in "qkv"})
        self.attn1["to_out"] = nn.Sequential(nn.Linear(width, width))
        widen = nn.ModuleDict({"proj": nn.Linear(width, 4 * width)})
        layers = [widen, nn.GELU("tanh"), nn.Linear(4 * width, width)]
        self.ff = nn.ModuleDict({"net": nn.ModuleList(layers)})

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        by = self.norm1.linear(time).chunk(6, -1)
        x = x.addcmul(by[2], attend(modulated(x, by[0], by[1]), self.attn1, self.heads))
        widen, gelu, narrow = self.ff.net
        return x.addcmul(by[5], narrow(gelu(widen.proj(modulated(x, by[3], by[4])))))


class PlainDiT(nn.Module):
    def __init__(self, image_channels: int, network: Mapping[str, Any]) -> None:
        super().__init__()
        width, self.patch = network["dit.width"], network["dit.patch"]
        outputs = 2 * image_channels if network.get("learned_variance") else image_channels
        self.time_embedding = nn.ModuleDict(
            {"linear_1": nn.Linear(256, width), "linear_2": nn.Linear(width, width)}
        )
        embed = nn.Conv2d(image_channels, width, self.patch, self.patch)
        self.pos_embed = nn.ModuleDict({"proj": embed})
        self.transformer_blocks = nn.ModuleList(
            Block(width, network["dit.heads"]) for _ in range(network["dit.depth"])
        )
        self.proj_out_1 = nn.Linear(width, 2 * width)
        self.proj_out_2 = nn.Linear(width, outputs * self.patch**2)

    def forward(self, x: Tensor, timesteps: Tensor) -> Tensor:
        time = torch.cat(sinusoids(timesteps, 256)[::-1], 1)[:, None]
        for layer in self.time_embedding.values():
            time = functional.silu(layer(time))

        grid = self.pos_embed.proj(x).permute(0, 2, 3, 1)
        count, height, width, channels = grid.shape
        rows, columns = (
            torch.cat(sinusoids(torch.arange(side, device=x.device), channels // 2), 1)
            for side in (height, width)
        )
        positions = torch.cat(torch.broadcast_tensors(columns[None], rows[:, None]), 2)
        h = (grid + positions).flatten(1, 2)
        for block in self.transformer_blocks:
            h = block(h, time)
        h = self.proj_out_2(modulated(h, *self.proj_out_1(time).chunk(2, -1)))
        patches = h.view(count, height, width, self.patch, self.patch, -1)
        return patches.permute(0, 5, 1, 3, 2, 4).reshape(count, -1, *x.shape[2:])
