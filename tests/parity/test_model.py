"""The U-Net and samplers against diffusers, and the optimiser against PyTorch."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler
from diffusers.training_utils import EMAModel
from plain_unet import PlainUNet
from unets import UNet

ROOT = Path(__file__).parents[2]


def encode(tensor):
    return {"shape": list(tensor.shape), "values": tensor.flatten().tolist()}


def decode(array):
    return torch.tensor(array["values"]).view(array["shape"])


def error(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


KEYS = ("channels", "multipliers", "blocks", "attention_levels", "head_channels", "groups", "patch")
NETWORKS = {
    "target": ((128, [1, 2, 2, 2], 2, [1, 2], 64, 32, 1), (3, 32, 32)),
    "proxy": ((64, [1, 2], 2, [], 64, 32, 2), (3, 32, 32)),
    "odd": ((24, [2, 1, 3], 1, [0, 2], 8, 4, 1), (1, 12, 20)),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_unet_output_and_gradients_match_diffusers(probe, tmp_path, name):
    torch.manual_seed(0)
    values, image = NETWORKS[name]
    network = dict(zip(KEYS, values, strict=True))
    theirs = UNet(image[0], network)
    parameters = dict(sorted(theirs.inner.named_parameters()))
    for key, parameter in parameters.items():
        if "norm" in key:
            parameter.data += 0.2 * torch.randn_like(parameter)
    x, output_gradient = torch.randn(2, 2, *image)
    timesteps = torch.tensor([0.0, 713.0])
    output = theirs(x, timesteps)
    output.backward(output_gradient)
    # The benchmarks' peer is the same network too.
    plain = PlainUNet(image[0], network)
    plain.load_state_dict(theirs.inner.state_dict())
    assert error(plain(x, timesteps), output) < 2e-5

    file = tmp_path / "values"
    torch.cat([p.detach().flatten() for p in parameters.values()]).numpy().tofile(file)
    request = {
        "ask": "unet",
        "settings": [f"target.{key}={value}" for key, value in network.items()],
        "file": str(file),
        "shapes": {key: list(p.shape) for key, p in parameters.items()},
        "x": encode(x),
        "timesteps": encode(timesteps),
        "output_gradient": encode(output_gradient),
    }
    ours = probe("model", request)

    assert ours["parameters"] == theirs.inner.num_parameters()
    assert error(decode(ours["output"]), output) < 2e-5
    gradients = torch.from_numpy(np.fromfile(file, np.float32))
    pieces = gradients.split([p.numel() for p in parameters.values()])
    for (key, parameter), gradient in zip(parameters.items(), pieces, strict=True):
        if key.endswith("to_k.bias"):  # softmax ignores it, so both sides hold only rounding
            assert gradient.abs().max() < 1e-4
        else:
            assert error(gradient, parameter.grad.flatten()) < 2e-4, key


def test_a_stored_model_loads_in_diffusers(build, tmp_path):
    arguments = ["--stage", "target", "--set", "target.schedules=linear", "--run", tmp_path]
    config = ["--config", ROOT / "configs/smoke.toml", "--set", "device=cpu"]
    subprocess.run([build / "bin/shape_mpi", *arguments, *config], check=True)
    theirs = UNet(3, dict(zip(KEYS, (16, [1, 2], 1, [1], 16, 4, 4), strict=True))).inner
    with h5py.File(tmp_path / "target/linear/seed-42/model.h5") as model:
        assert model.attrs["step"] == 24
        weights = {key: torch.from_numpy(values[:]) for key, values in model["ema"].items()}
    theirs.load_state_dict(weights, strict=True)


def test_adam_with_clipping_matches_pytorch_and_the_average_matches_diffusers(probe):
    torch.manual_seed(0)
    start = torch.randn(500)
    gradients = [torch.randn(500) * 0.002 * step for step in range(1, 61)]
    weights = start.double().requires_grad_()
    adam = torch.optim.Adam([weights], lr=0.01)
    average = EMAModel([weights], decay=0.8)
    for gradient in gradients:
        weights.grad = gradient.double()
        torch.nn.utils.clip_grad_norm_([weights], 1.0)
        adam.step()
        average.step([weights])

    request = {
        "ask": "adam",
        "settings": ["target.learning_rate=0.01", "target.ema_decay=0.8"],
        "weights": encode(start),
        "gradients": [encode(gradient) for gradient in gradients],
    }
    ours = probe("model", request)
    assert error(decode(ours["weights"]) - start, weights.detach() - start) < 2e-5
    assert error(decode(ours["ema"]) - start, average.shadow_params[0] - start) < 2e-5


@pytest.mark.parametrize("steps", [20, 125, 1000])
@pytest.mark.parametrize("sampler", ["ddim", "small", "large"])
def test_each_sampling_step_matches_diffusers(probe, monkeypatch, sampler, steps):
    options = {"timestep_spacing": "trailing", "clip_sample": False}
    if sampler == "ddim":
        theirs, settings = DDIMScheduler(**options), ["sample.sampler=ddim"]
    else:
        theirs = DDPMScheduler(variance_type=f"fixed_{sampler}", **options)
        settings = [f"sample.variance={sampler}"]
    theirs.set_timesteps(steps)
    settings.append(f"sample.steps={steps}")
    ours = probe("model", {"ask": "sampler", "settings": settings, "schedule": "linear"})["steps"]
    assert [step["timestep"] for step in ours] == theirs.timesteps.tolist()

    for step, following in zip(ours, ours[1:], strict=False):
        noise = decode(following["noise"])
        target = "diffusers.schedulers.scheduling_ddpm.randn_tensor"
        monkeypatch.setattr(target, lambda *_, noise=noise, **__: noise)
        x, sigma = decode(step["x"]), step["sigma"]
        epsilon = (x - torch.tanh(x / (1 + sigma**2))) / sigma
        scaled = theirs.step(epsilon, step["timestep"], x / np.hypot(1, sigma)).prev_sample
        assert error(decode(following["x"]), scaled * np.hypot(1, following["sigma"])) < 3e-4
