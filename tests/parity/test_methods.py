"""Predictions, weights, draws and the newer samplers against diffusers and scipy."""

import numpy as np
import pytest
import torch
from diffusers import (
    DDPMScheduler,
    DPMSolverMultistepScheduler,
    EDMEulerScheduler,
    FlowMatchEulerDiscreteScheduler,
    HeunDiscreteScheduler,
)
from diffusers.training_utils import compute_snr
from scipy import special, stats
from test_model import decode, error

COLUMNS = ["cumulative", "in_signal", "in_noise", "condition", "signal", "noise", "weight"]


@pytest.fixture
def levels(probe):
    def ask(schedule, *settings):
        rows = decode(probe("model", {"ask": "levels", "settings": settings, "schedule": schedule}))
        return dict(zip(COLUMNS, rows.T, strict=False))

    return ask


@pytest.fixture
def walk(probe):
    """Each x that a sampler showed the denoiser below, with its σ; and the result."""

    def ask(schedule, *settings):
        answer = probe("model", {"ask": "sampler", "settings": settings, "schedule": schedule})
        return answer["steps"], decode(answer["result"])

    return ask


def denoise(x, sigma):
    return torch.tanh(x / (1 + sigma**2))


def test_velocity_and_min_snr_match_diffusers(levels):
    theirs, timesteps = DDPMScheduler(), torch.arange(1000)
    ours = levels("linear", "diffusion.prediction=v", "diffusion.weight=min-snr")
    image, noise = torch.randn(2, 1000)
    velocity = theirs.get_velocity(image, noise, timesteps)
    assert error(ours["signal"] * image + ours["noise"] * noise, velocity) < 1e-5
    snr = compute_snr(theirs, timesteps)
    np.testing.assert_allclose(ours["weight"], snr.clamp(max=5) / (snr + 1), rtol=3e-4)
    ours = levels("linear", "diffusion.weight=min-snr")
    np.testing.assert_allclose(ours["weight"], snr.clamp(max=5) / snr, rtol=3e-4)


def test_draws_match_scipy(levels):
    ends = np.arange(1, 1001) / 1000
    for draw, chance in [
        ("beta:0.8,1.5", stats.beta(0.8, 1.5).cdf(ends)),
        ("logit-normal:0.5,2", stats.norm(0.5, 2).cdf(special.logit(ends))),
    ]:
        ours = levels("linear", f"diffusion.draw={draw}")["cumulative"]
        np.testing.assert_allclose(ours, chance, rtol=1e-6)


def test_edms_preconditioning_and_ladder_match_diffusers(levels, walk):
    theirs = EDMEulerScheduler()
    ours = levels("karras", "diffusion.prediction=edm")
    sigma = ours["in_noise"] / ours["in_signal"]
    image, noise = torch.randn(2, 1000)
    noisy = image + sigma * noise
    assert error(ours["in_signal"] * noisy, theirs.precondition_inputs(noisy, sigma)) < 1e-6
    assert error(ours["condition"], theirs.precondition_noise(sigma)) < 1e-6
    target = ours["signal"] * image + ours["noise"] * noise
    assert error(theirs.precondition_outputs(noisy, target, sigma), image) < 1e-6

    theirs.set_timesteps(18)
    steps, _ = walk("karras", "sample.sampler=ddim", "sample.steps=18")
    np.testing.assert_allclose([step["sigma"] for step in steps], theirs.sigmas[:-1], rtol=1e-5)


@pytest.mark.parametrize("count", [10, 50])
def test_heun_matches_diffusers(walk, count):
    theirs = HeunDiscreteScheduler(
        beta_start=1e-4, beta_end=0.02, timestep_spacing="trailing", prediction_type="sample"
    )
    theirs.set_timesteps(count)
    steps, result = walk("linear", "sample.sampler=heun", f"sample.steps={count}")
    x = decode(steps[0]["x"])
    for timestep, step in zip(theirs.timesteps, steps, strict=True):
        assert error(decode(step["x"]), x) < 1e-4
        x = theirs.step(denoise(x, step["sigma"]), timestep, x).prev_sample
    assert error(result, x) < 1e-4


@pytest.mark.parametrize("count", [10, 20])
def test_dpm_solver_matches_diffusers(walk, count):
    theirs = DPMSolverMultistepScheduler(timestep_spacing="trailing", prediction_type="sample")
    theirs.set_timesteps(count)
    steps, result = walk("linear", "sample.sampler=dpm-solver", f"sample.steps={count}")
    x = decode(steps[0]["x"]) / np.hypot(1, steps[0]["sigma"])
    for timestep, step in zip(theirs.timesteps, steps, strict=True):
        clean = denoise(x * np.hypot(1, step["sigma"]), step["sigma"])
        x = theirs.step(clean, timestep, x).prev_sample
    assert error(result, x) < 1e-4


def test_rectified_flow_matches_diffusers_euler_steps(walk):
    theirs = FlowMatchEulerDiscreteScheduler()
    theirs.set_timesteps(sigmas=np.arange(25, 0, -1) / 25)
    settings = ["diffusion.prediction=flow", "sample.sampler=ddim", "sample.steps=25"]
    steps, result = walk("flow", *settings)
    x = decode(steps[0]["x"]) / (1 + steps[0]["sigma"])
    for timestep, step in zip(theirs.timesteps, steps, strict=True):
        velocity = (x - denoise(x * (1 + step["sigma"]), step["sigma"])) / (timestep / 1000)
        x = theirs.step(velocity, timestep, x).prev_sample
    assert error(result, x) < 1e-4


def test_learned_variance_matches_diffusers(walk, monkeypatch):
    theirs = DDPMScheduler(
        variance_type="learned_range", timestep_spacing="trailing", clip_sample=False
    )
    theirs.set_timesteps(20)
    settings = ["target.learned_variance=true", "sample.variance=learned", "sample.steps=20"]
    steps, _ = walk("linear", *settings)
    for step, following in zip(steps, steps[1:], strict=False):
        noise = decode(following["noise"])
        target = "diffusers.schedulers.scheduling_ddpm.randn_tensor"
        monkeypatch.setattr(target, lambda *_, noise=noise, **__: noise)
        x, sigma = decode(step["x"]), step["sigma"]
        output = torch.cat([(x - denoise(x, sigma)) / sigma, x.sin()], 1)
        scaled = theirs.step(output, step["timestep"], x / np.hypot(1, sigma)).prev_sample
        assert error(decode(following["x"]), scaled * np.hypot(1, following["sigma"])) < 3e-4
