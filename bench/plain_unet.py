"""The same U-Nets in nothing but PyTorch, for nodes without diffusers."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def is_adm(network: Mapping[str, Any]) -> bool:
    return network.get("backbone") == "adm"


def group_norm(width: int, network: Mapping[str, Any]) -> nn.GroupNorm:
    return nn.GroupNorm(network["groups"], width, 1e-5 if is_adm(network) else 1e-6)


def sinusoids(positions: Tensor, channels: int, skip: int = 0) -> tuple[Tensor, Tensor]:
    """Sines and cosines."""
    half = channels // 2
    steps = torch.arange(half, device=positions.device)
    angles = positions[:, None] * (steps * (-math.log(10000) / (half - skip))).exp()
    return angles.sin(), angles.cos()


def attend(tokens: Tensor, layers: nn.Module, heads: int) -> Tensor:
    """On N × tokens × C, with one product for the queries, keys and values."""
    three = (layers.to_q, layers.to_k, layers.to_v)
    weight = torch.cat([layer.weight for layer in three])
    joined = functional.linear(tokens, weight, torch.cat([layer.bias for layer in three]))
    parts = joined.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(*parts.unbind())
    return layers.to_out(mixed.transpose(1, 2).flatten(2))


class Residual(nn.Module):
    def __init__(
        self, width: int, out: int, network: Mapping[str, Any], resize: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.dropout, self.adm = network.get("dropout", 0.0), is_adm(network)
        embedding = 4 * network["channels"] * network["multipliers"][0]
        self.resize = resize or nn.Identity()
        self.norm1 = group_norm(width, network)
        self.conv1 = nn.Conv2d(width, out, 3, padding=1)
        self.time_emb_proj = nn.Linear(embedding, 2 * out if self.adm else out)
        self.norm2 = group_norm(out, network)
        self.conv2 = nn.Conv2d(out, out, 3, padding=1)
        self.conv_shortcut = nn.Identity() if width == out else nn.Conv2d(width, out, 1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        h = self.conv1(self.resize(functional.silu(self.norm1(x))))
        projected = self.time_emb_proj(time)[..., None, None]
        if self.adm:
            scale, shift = projected.chunk(2, 1)
            h = torch.addcmul(shift, self.norm2(h), 1 + scale)
        else:
            h = self.norm2(h + projected)
        h = functional.dropout(functional.silu(h), self.dropout, self.training)
        return self.conv2(h) + self.conv_shortcut(self.resize(x))


class Resampler(nn.Module):
    """DDPM's way from one level to the next."""

    def __init__(self, width: int, down: bool) -> None:
        super().__init__()
        self.resize = nn.ZeroPad2d((0, 1, 0, 1)) if down else nn.Upsample(scale_factor=2.0)
        self.conv = nn.Conv2d(width, width, 3, stride=2 if down else 1, padding=0 if down else 1)

    def forward(self, x: Tensor, _time: Tensor) -> Tensor:
        return self.conv(self.resize(x))


def resampler(width: int, network: Mapping[str, Any], down: bool) -> nn.Module:
    if not is_adm(network):
        return Resampler(width, down)
    return Residual(
        width, width, network, nn.AvgPool2d(2) if down else nn.Upsample(scale_factor=2.0)
    )


class Attention(nn.Module):
    def __init__(self, width: int, network: Mapping[str, Any]) -> None:
        super().__init__()
        self.heads = width // network["head_channels"]
        self.group_norm = group_norm(width, network)
        self.to_q, self.to_k, self.to_v = (nn.Linear(width, width) for _ in range(3))
        self.to_out = nn.Sequential(nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.group_norm(x).permute(0, 2, 3, 1)
        mixed = attend(pixels.flatten(1, 2), self, self.heads)
        return x + mixed.view(pixels.shape).permute(0, 3, 1, 2)


class Level(nn.Module):
    def __init__(
        self, inputs: list[int], out: int, attentions: int, network: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.resnets = nn.ModuleList(Residual(width, out, network) for width in inputs)
        self.attentions = nn.ModuleList(Attention(out, network) for _ in range(attentions))
        self.downsamplers, self.upsamplers = nn.ModuleList(), nn.ModuleList()

    def block(self, index: int, x: Tensor, time: Tensor) -> Tensor:
        x = self.resnets[index](x, time)
        return self.attentions[index](x) if index < len(self.attentions) else x


class PlainUNet(nn.Module):
    def __init__(self, image_channels: int, network: Mapping[str, Any]) -> None:
        super().__init__()
        self.patch, self.blocks, self.adm = network["patch"], network["blocks"], is_adm(network)
        widths = [network["channels"] * factor for factor in network["multipliers"]]
        width, last = widths[0], len(widths) - 1
        self.time_embedding = nn.ModuleDict(
            {"linear_1": nn.Linear(width, 4 * width), "linear_2": nn.Linear(4 * width, 4 * width)}
        )
        self.conv_in = nn.Conv2d(image_channels * self.patch**2, width, 3, padding=1)
        self.down_blocks, self.up_blocks = nn.ModuleList(), nn.ModuleList()
        skips = [width]

        def add_level(levels: nn.ModuleList, index: int, inputs: list[int]) -> Level:
            attentions = len(inputs) if index in network["attention_levels"] else 0
            levels.append(Level(inputs, widths[index], attentions, network))
            return levels[-1]

        for index, out in enumerate(widths):
            level = add_level(self.down_blocks, index, [width] + [out] * (self.blocks - 1))
            skips += [width := out] * (self.blocks + (index < last))
            if index < last:
                level.downsamplers.append(resampler(out, network, down=True))
        middle_attends = self.adm or bool(network["attention_levels"])
        self.mid_block = Level([width] * 2, width, int(middle_attends), network)
        for index, out in reversed(list(enumerate(widths))):
            inputs = [own + skips.pop() for own in [width] + [out] * self.blocks]
            level, width = add_level(self.up_blocks, index, inputs), out
            if index > 0:
                level.upsamplers.append(resampler(out, network, down=False))
        self.conv_norm_out = group_norm(width, network)
        outputs = 2 * image_channels if network.get("learned_variance") else image_channels
        self.conv_out = nn.Conv2d(width, outputs * self.patch**2, 3, padding=1)

    def forward(self, x: Tensor, timesteps: Tensor) -> Tensor:
        sines, cosines = sinusoids(timesteps, self.conv_in.out_channels, 0 if self.adm else 1)
        time = torch.cat([cosines, sines] if self.adm else [sines, cosines], 1)
        for layer in self.time_embedding.values():
            time = functional.silu(layer(time))

        folded = x if self.patch == 1 else torch.pixel_unshuffle(x, self.patch)
        skips = [h := self.conv_in(folded.contiguous(memory_format=torch.channels_last))]
        for level in self.down_blocks:
            for index in range(self.blocks):
                skips.append(h := level.block(index, h, time))
            for sampler in level.downsamplers:
                skips.append(h := sampler(h, time))
        h = self.mid_block.block(1, self.mid_block.block(0, h, time), time)
        for level in self.up_blocks:
            for index in range(self.blocks + 1):
                h = level.block(index, torch.cat([h, skips.pop()], 1), time)
            for sampler in level.upsamplers:
                h = sampler(h, time)
        h = self.conv_out(functional.silu(self.conv_norm_out(h)))
        return h if self.patch == 1 else torch.pixel_shuffle(h, self.patch)
