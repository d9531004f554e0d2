"""What the hessian and transfer stages store, against scipy and PyHessian on diffusers' U-Net."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from hessians import Problem
from scipy.stats import spearmanr

torch.set_num_threads(1)  # more only slow so small a network
SMOKE = Path(__file__).parents[2] / "configs/smoke.toml"


def run_stages(build, run, stages, settings):
    options = [
        part for setting in ["device=cpu", "threads=1", *settings] for part in ("--set", setting)
    ]
    for stage in stages:
        command = [build / "bin/shape_mpi", "--stage", stage, "--config", SMOKE, "--run", run]
        subprocess.run(command + options, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def target(build, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    settings = [
        "target.schedules=cosine",
        "target.steps=300",
        "data.resolution=8",
        "target.patch=1",
    ]
    settings += [
        "hessian.eigenvalues=20",
        "hessian.batches=1",
        "hessian.batch=4",
        "hessian.probes=16",
    ]
    run_stages(build, run, ["target", "hessian"], settings)
    return run / "target/cosine/seed-42"


@pytest.mark.filterwarnings("ignore:Using backward")
def test_eigenvalues_match_scipy_and_pyhessian(build, target):
    with h5py.File(target / "hessian.h5") as file:
        ours, residuals, kappa = file["eigenvalues"][0], file["residuals"][0], file["kappa"][0]
    exact = Problem(build, target).by_scipy(20, 1e-5)
    assert np.all(abs(ours - exact) <= residuals + 1e-4 * abs(exact))
    np.testing.assert_allclose(ours, exact, rtol=2e-3)
    assert kappa == pytest.approx(abs(exact[0] / exact[-1]), rel=2e-3)
    torch.manual_seed(0)
    np.testing.assert_allclose(ours[:2], Problem(build, target).by_pyhessian(2, 1e-5), rtol=5e-3)


def test_the_trace_matches_plain_hutchinson(build, target):
    with h5py.File(target / "hessian.h5") as file:
        ours, error = file["trace"][0], file["trace_error"][0]
    operator = Problem(build, target).operator()
    probes = np.random.default_rng(1).choice(np.float32([-1, 1]), (100, operator.shape[0]))
    values = [probe @ operator.matvec(probe) for probe in probes]
    assert abs(ours - np.mean(values)) < 3 * np.hypot(error, np.std(values) / 10)


def test_rank_correlations_match_scipy(build, tmp_path):
    run_stages(build, tmp_path, ["search", "transfer"], ["transfer.candidates=6"])
    with h5py.File(tmp_path / "transfer.h5") as file:
        for name in ("proxy_score", "kappa", "common_kappa"):
            expected = spearmanr(file[name], file["target_score"]).statistic
            assert file[name].attrs["rho"] == pytest.approx(expected, abs=1e-12)
