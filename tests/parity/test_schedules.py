"""`shape schedule` against scipy and diffusers."""

import json
import subprocess

import numpy as np
import pytest
from diffusers import DDPMScheduler
from scipy.interpolate import BSpline
from scipy.stats import laplace, linregress, norm


@pytest.fixture
def schedule(build):
    def describe(spec):
        return json.loads(
            subprocess.check_output([build / "bin/shape", "schedule", spec, "--json"])
        )

    return describe


@pytest.mark.parametrize("count", [2, 3, 4, 5, 10, 64])
def test_spline_matches_scipy(schedule, count):
    theta = np.sort(np.exp(np.random.default_rng(count).uniform(np.log(1e-5), np.log(0.05), count)))
    degree = min(3, count - 1)
    knots = np.r_[[0] * degree, np.linspace(0, 1, count - degree + 1), [1] * degree]
    time = np.linspace(0, 1, 1000)
    betas = BSpline(knots, theta, degree)(time)
    signal = np.cumprod(1 - betas)
    log_snr = np.log(signal / (1 - signal))
    line = linregress(time, log_snr)

    ours = schedule("spline:" + ",".join(map(str, theta)))
    np.testing.assert_allclose(ours["betas"], betas, rtol=1e-12)
    np.testing.assert_allclose(ours["alphas_cumprod"], signal, rtol=1e-11)
    np.testing.assert_allclose(ours["log_snr"], log_snr, atol=1e-9)
    np.testing.assert_allclose([ours["slope"], ours["r2"]], [line.slope, line.rvalue**2], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("linear", "linear"),
        ("cosine", "squaredcos_cap_v2"),
        ("scaled-linear:1e-4,0.02", "scaled_linear"),
        ("sigmoid-beta", "sigmoid"),
    ],
)
def test_named_schedule_matches_diffusers(schedule, name, theirs):
    scheduler = DDPMScheduler(beta_schedule=theirs)  # in float32
    ours = schedule(name)
    np.testing.assert_allclose(ours["betas"], scheduler.betas, rtol=5e-7)
    np.testing.assert_allclose(ours["alphas_cumprod"], scheduler.alphas_cumprod, rtol=3e-5)


def test_zero_terminal_snr_matches_diffusers(schedule):
    theirs = DDPMScheduler(rescale_betas_zero_snr=True).alphas_cumprod
    np.testing.assert_allclose(schedule("zero-snr")["alphas_cumprod"], theirs, rtol=2e-4)


@pytest.mark.parametrize(
    ("name", "log_snr"), [("laplace:1,0.7", laplace(1, 0.7)), ("log-normal", norm(2.4, 2.4))]
)
def test_densities_are_scipys_quantiles(schedule, name, log_snr):
    quantiles = log_snr.isf((np.arange(1000) + 0.5) / 1000)
    np.testing.assert_allclose(schedule(name)["log_snr"], quantiles, atol=1e-9)
