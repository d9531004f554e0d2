"""A trainer for `search.command`: it trains a small diffusers U-Net and prints its score.

SHAPE adds the last argument, a JSON file with the schedule. See own_trainer.toml beside this file.
"""

import argparse
import json
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import torch
from diffusers import DDPMScheduler, UNet2DModel

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIDE = 16
BATCH = 16
STEPS_BETWEEN_CHECKPOINTS = 1000


def draw_images(count: int) -> torch.Tensor:
    """Soft discs in [-1, 1]. Your data goes here."""
    x, y, radius = torch.rand(3, count, 1, 1, 1, device=DEVICE)
    line = torch.linspace(0, 1, SIDE, device=DEVICE)
    return torch.tanh(20 * (0.1 + 0.3 * radius - torch.hypot(line - x, line[:, None] - y)))


def make_unet() -> UNet2DModel:
    """The last four values are those that `shape import` needs."""
    return UNet2DModel(
        sample_size=SIDE,
        in_channels=1,
        out_channels=1,
        block_out_channels=(8, 16),
        layers_per_block=1,
        down_block_types=("DownBlock2D",) * 2,
        up_block_types=("UpBlock2D",) * 2,
        add_attention=False,
        norm_num_groups=4,
        norm_eps=1e-6,
        downsample_padding=0,
        flip_sin_to_cos=False,
        freq_shift=1,
    ).to(DEVICE)


def noise_loss(unet: UNet2DModel, scheduler: DDPMScheduler) -> torch.Tensor:
    clean = draw_images(BATCH)
    noise = torch.randn_like(clean)
    timesteps = torch.randint(len(scheduler), (BATCH,), device=DEVICE)
    noisy = scheduler.add_noise(clean, noise, timesteps)
    return torch.nn.functional.mse_loss(unet(noisy, timesteps).sample, noise)


def train(trial: dict[str, Any], scheduler: DDPMScheduler) -> UNet2DModel:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    torch.manual_seed(trial["seed"])
    unet = make_unet()
    adam = torch.optim.Adam(unet.parameters(), lr=1e-3)

    checkpoint = Path(trial["folder"]) / "checkpoint.pt"
    # Until a search has a score its settings may change, and the folder then gets another trial.
    state = torch.load(checkpoint, map_location="cpu") if checkpoint.exists() else {}
    done = state["step"] if state.get("trial") == trial else 0
    if done:
        unet.load_state_dict(state["unet"])
        adam.load_state_dict(state["adam"])
    print(f"starting from step {done}", flush=True)

    for step in range(done + 1, trial["steps"] + 1):
        # A resumed trial then draws what an undisturbed one would.
        torch.manual_seed(trial["seed"] + 1_000_003 * step)
        adam.zero_grad()
        noise_loss(unet, scheduler).backward()
        adam.step()
        stops = stopping.is_set()
        if stops or step % STEPS_BETWEEN_CHECKPOINTS == 0 or step == trial["steps"]:
            state = dict(trial=trial, step=step, unet=unet.state_dict(), adam=adam.state_dict())
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
        if stops:
            sys.exit(f"stopped at step {step}")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return unet.eval()


@torch.no_grad()
def score(unet: UNet2DModel, scheduler: DDPMScheduler, count: int) -> float:
    """The sliced Wasserstein distance of samples from real images.

    The training loss would not do: it is lowest for the schedules that add the most noise.
    """
    torch.manual_seed(0)
    real = draw_images(count)
    samples = torch.randn_like(real)
    scheduler.set_timesteps(20)
    for timestep in scheduler.timesteps:
        samples = scheduler.step(unet(samples, timestep).sample, timestep, samples).prev_sample
    directions = torch.randn(real[0].numel(), 256, device=DEVICE) / real[0].numel() ** 0.5
    ours, theirs = ((images.flatten(1) @ directions).sort(0).values for images in (samples, real))
    return float((ours - theirs).square().mean().sqrt())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=256)
    parser.add_argument("trial", type=Path)
    arguments = parser.parse_args()
    trial = json.loads(arguments.trial.read_text(encoding="utf-8"))
    scheduler = DDPMScheduler(
        len(trial["betas"]), trained_betas=trial["betas"], timestep_spacing="trailing"
    )
    print(score(train(trial, scheduler), scheduler, arguments.samples))


if __name__ == "__main__":
    main()
