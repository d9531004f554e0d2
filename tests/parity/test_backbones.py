"""DiT, ADM and the U-Net with labels and a learned variance, against diffusers."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import DiTTransformer2DModel
from diffusers.models.embeddings import get_2d_sincos_pos_embed_from_grid
from plain_dit import PlainDiT
from plain_unet import PlainUNet
from unets import UNet

PRESETS = Path(__file__).parents[2] / "configs/methods"
EMBEDDERS = {
    "transformer_blocks.0.norm1.emb.timestep_embedder": "time_embedding",
    "transformer_blocks.0.norm1.emb.class_embedder.embedding_table": "class_embedding",
}


class DiT(torch.nn.Module):
    """diffusers' model as published: one embedder, its frequencies, and positions that count
    tokens. It only lays out square grids, so others must have a square number of tokens."""

    def __init__(self, image_channels, network, classes):
        super().__init__()
        self.patch = network["dit.patch"]
        self.inner = DiTTransformer2DModel(
            num_attention_heads=network["dit.heads"],
            attention_head_dim=network["dit.width"] // network["dit.heads"],
            in_channels=image_channels,
            out_channels=image_channels * (2 if network["learned_variance"] else 1),
            num_layers=network["dit.depth"],
            patch_size=self.patch,
            num_embeds_ada_norm=classes,
            norm_eps=1e-6,
        )
        embedder = self.inner.transformer_blocks[0].norm1.emb
        embedder.time_proj.downscale_freq_shift = 0
        for block in self.inner.transformer_blocks:
            block.norm1.emb = embedder

    def forward(self, x, timesteps, labels):
        embed = self.inner.pos_embed
        height, width = (side // self.patch for side in x.shape[2:])
        if (embed.height, embed.width) != (height, width):
            embed.height, embed.width = height, width
            grid = torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")
            table = get_2d_sincos_pos_embed_from_grid(self.inner.inner_dim, torch.stack(grid))
            embed.pos_embed = table.float()[None]
        square = torch.pixel_unshuffle(self.inner(x, timesteps, labels).sample, self.patch)
        return torch.pixel_shuffle(square.reshape(len(x), -1, height, width), self.patch)


def dit(width, depth, heads, patch, learned_variance=True):
    size = {"dit.width": width, "dit.depth": depth, "dit.heads": heads, "dit.patch": patch}
    return size | {"backbone": "dit", "learned_variance": learned_variance}


def unet(backbone, *values, learned_variance=True):
    keys = "channels multipliers blocks attention_levels head_channels groups patch".split()
    size = dict(zip(keys, values, strict=True))
    return size | {"backbone": backbone, "learned_variance": learned_variance}


def preset(name):
    target = tomllib.loads((PRESETS / f"{name}.toml").read_text())["target"]
    return {key: value for key, value in target.items() if key != "schedules"}


def build(channels, network, classes):
    """diffusers' model, and its parameters in the order of SHAPE's names."""
    model = (DiT if network["backbone"] == "dit" else UNet)(channels, network, classes).eval()
    parameters = {}
    for name, parameter in model.inner.named_parameters():
        for theirs, ours in EMBEDDERS.items():
            name = name.replace(theirs, ours)
        parameters[name] = parameter
    return model, dict(sorted(parameters.items()))


def request_for(channels, network, classes):
    settings = [f"target.{key}={str(value).lower()}" for key, value in network.items()]
    return {"settings": settings, "channels": channels, "classes": classes}


def error(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


NETWORKS = {
    "dit-s2": (dit(384, 12, 6, 2), (4, 32, 32)),
    "dit-odd": (dit(40, 2, 2, 3, learned_variance=False), (5, 6, 24)),
    "adm-32": (preset("adm-32"), (3, 32, 32)),
    "adm-odd": (unet("adm", 24, [2, 1, 3], 1, [], 8, 4, 2), (1, 16, 24)),
    "unet": (unet("unet", 24, [1, 2], 1, [1], 8, 4, 2), (2, 12, 20)),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_output_and_gradients_match_diffusers(probe, tmp_path, name):
    torch.manual_seed(0)
    network, image = NETWORKS[name]
    theirs, parameters = build(image[0], network, classes=10)
    for key, parameter in parameters.items():
        if parameter.dim() == 1 and "norm" in key:
            parameter.data += 0.2 * torch.randn_like(parameter)
    x, timesteps, labels = (
        torch.randn(2, *image),
        torch.tensor([-1.5, 71.25]),
        torch.tensor([3, 10]),
    )
    output = theirs(x, timesteps, labels)
    output_gradient = torch.randn(output.shape)
    output.backward(output_gradient)

    file = tmp_path / "values"
    torch.cat([p.detach().flatten() for p in parameters.values()]).numpy().tofile(file)
    tensors = {"x": x, "timesteps": timesteps, "labels": labels, "output_gradient": output_gradient}
    ours = probe(
        "backbone",
        request_for(image[0], network, classes=10)
        | {"file": str(file), "shape": list(x.shape)}
        | {key: tensor.flatten().tolist() for key, tensor in tensors.items()},
    )

    assert error(torch.tensor(ours["output"]), output.flatten()) < 2e-5
    gradients = torch.from_numpy(np.fromfile(file, np.float32))
    pieces = gradients.split([p.numel() for p in parameters.values()])
    for (key, parameter), gradient in zip(parameters.items(), pieces, strict=True):
        if key.endswith("to_k.bias"):  # softmax ignores it, so both sides hold only rounding
            assert gradient.abs().max() < 1e-4
        else:
            assert error(gradient, parameter.grad.flatten()) < 2e-4, key


@pytest.mark.parametrize("name", ["dit-odd", "adm-odd", "unet"])
@torch.no_grad()
def test_the_benchmarks_peer_is_the_same_network(name):
    torch.manual_seed(0)
    network, image = NETWORKS[name]
    theirs, parameters = build(image[0], network, classes=1)
    parameters.pop("class_embedding.weight").zero_()
    plain = (PlainDiT if network["backbone"] == "dit" else PlainUNet)(image[0], network)
    plain.load_state_dict(parameters)
    x, timesteps = torch.randn(2, *image), torch.tensor([0.0, 71.0])
    assert error(plain(x, timesteps), theirs(x, timesteps, torch.tensor([0, 0]))) < 2e-5


# Each with its channels, its classes and, where a paper gives it, its millions of parameters.
SIZES = {
    **{f"dit-s{patch}": (dit(384, 12, 6, patch), 4, 1000, 33) for patch in (2, 4, 8)},
    "dit-xl2": (dit(1152, 28, 16, 2), 4, 1000, 675),
    "adm-imagenet-64": (preset("adm-64") | {"multipliers": [1, 2, 3, 4]}, 3, 1000, 296),
    **{f"adm-{side}": (preset(f"adm-{side}"), 3, 0, None) for side in (32, 64, 128, 256)},
}


@pytest.mark.parametrize("name", SIZES)
def test_every_parameter_has_diffusers_name_and_shape(probe, name):
    network, channels, classes, millions = SIZES[name]
    with torch.device("meta"):
        _, parameters = build(channels, network, classes)
    ours = probe("backbone", request_for(channels, network, classes))["shapes"]
    assert ours == {key: list(parameter.shape) for key, parameter in parameters.items()}
    count = sum(parameter.numel() for parameter in parameters.values())
    print(f"{name}: {count:,}")
    assert millions in (None, round(count / 1e6))
