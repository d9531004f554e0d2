"""The Gaussian process and q-LogEI against BoTorch, with the same hyperparameters and draws."""

import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, qLogExpectedImprovement
from botorch.acquisition.objective import LinearMCObjective
from botorch.models import SingleTaskGP
from botorch.sampling import MCSampler
from gpytorch.constraints import Positive
from gpytorch.kernels import MaternKernel, ScaleKernel
from gpytorch.likelihoods import GaussianLikelihood

DIMENSION, DRAWS, NODES = 4, 32, 8192
LENGTHS, VARIANCE, NOISE_VARIANCE = [0.3, 0.5, 0.9, 2.0], 1.7, 0.02


def double(values):
    return torch.tensor(values, dtype=torch.double)


def uniform(count, seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.rand(count, DIMENSION, generator=generator, dtype=torch.double)


def assert_close(ours, theirs, tolerance):
    torch.testing.assert_close(double(ours).view_as(theirs), theirs, rtol=tolerance, atol=tolerance)


POINTS, CANDIDATES = uniform(40, 0), uniform(6, 1)
VALUES = torch.sin(5 * POINTS[:, 0]) + POINTS[:, 1] * POINTS[:, 2]


def ask(probe, incumbent=0.0, pending=(), normals=()):
    request = {
        "points": POINTS.tolist(),
        "values": VALUES.tolist(),
        "lengths": LENGTHS,
        "variance": VARIANCE,
        "noise_variance": NOISE_VARIANCE,
        "candidates": CANDIDATES.tolist(),
        "incumbent": incumbent,
        "pending": pending,
        "normals": normals,
    }
    return probe("bayes", request)


def botorch_model(prior_mean):
    """Its raw parameters are logarithms, as SHAPE's are."""

    def logarithmic():
        return Positive(transform=torch.exp, inv_transform=torch.log)

    matern = MaternKernel(2.5, ard_num_dims=DIMENSION, lengthscale_constraint=logarithmic())
    model = SingleTaskGP(
        POINTS,
        VALUES[:, None],
        likelihood=GaussianLikelihood(noise_constraint=logarithmic()),
        covar_module=ScaleKernel(matern, outputscale_constraint=logarithmic()),
        outcome_transform=None,
    )
    matern.lengthscale = double(LENGTHS)
    model.covar_module.outputscale = double(VARIANCE)
    model.likelihood.noise = double(NOISE_VARIANCE)
    model.mean_module.constant = double(prior_mean)
    return model


class GivenNormals(MCSampler):
    """SHAPE integrates over the candidate's own normal exactly. To follow it, this pairs each draw
    of the pending points' normals with a fine grid of quantiles for the candidate's."""

    def __init__(self, normals):
        super().__init__(torch.Size([len(normals) * NODES]))
        grid = torch.special.ndtri((torch.arange(NODES, dtype=torch.double) + 0.5) / NODES)
        self.normals = torch.column_stack(
            [normals.repeat_interleave(NODES, dim=0), grid.repeat(len(normals))]
        )

    def forward(self, posterior):
        return posterior.rsample_from_base_samples(self.sample_shape, self.normals[:, None])


def test_posterior(probe):
    ours = ask(probe)
    theirs = botorch_model(ours["prior_mean"]).posterior(CANDIDATES)
    assert_close(ours["mean"], theirs.mean, 1e-10)
    assert_close(ours["covariance"], theirs.distribution.covariance_matrix, 1e-10)


def test_likelihood_and_its_gradient(probe):
    ours = ask(probe)
    model = botorch_model(ours["prior_mean"])
    likelihood = model.likelihood(model(POINTS)).log_prob(VALUES)
    parameters = [
        model.covar_module.base_kernel.raw_lengthscale,
        model.covar_module.raw_outputscale,
        model.likelihood.raw_noise,
        model.mean_module.raw_constant,
    ]
    gradient = torch.cat([part.flatten() for part in torch.autograd.grad(likelihood, parameters)])
    assert_close(ours["log_likelihood"], likelihood, 1e-10)
    # The last entry shows that the prior mean is the likeliest one.
    assert_close([*ours["log_likelihood_gradient"], 0], gradient, 1e-9)


@pytest.mark.parametrize("incumbent", [0.5, -1.0, -40.0])
def test_log_ei_and_its_gradient(probe, incumbent):
    ours = ask(probe, incumbent)
    acquisition = LogExpectedImprovement(
        botorch_model(ours["prior_mean"]), double(incumbent), maximize=False
    )
    candidates = CANDIDATES[:, None].clone().requires_grad_()
    theirs = acquisition(candidates)
    assert_close(ours["q_log_ei"], theirs, 1e-8)
    assert_close(ours["log_gain_gradient"], torch.autograd.grad(theirs.sum(), candidates)[0], 1e-8)


@pytest.mark.parametrize("pending_count", [1, 3, 7])
@pytest.mark.parametrize(("tau_max", "tolerance"), [(1e-8, 1e-4), (1e-2, 3e-3)])
def test_q_log_ei_with_pending_points(probe, pending_count, tau_max, tolerance):
    """BoTorch smooths the batch's maximum by tau_max, 0.01 by default; SHAPE's is exact."""
    incumbent = 0.5
    pending = uniform(pending_count, 2)
    generator = torch.Generator().manual_seed(3)
    normals = torch.randn(DRAWS, pending_count, generator=generator, dtype=torch.double)
    ours = ask(probe, incumbent, pending.tolist(), normals.tolist())
    acquisition = qLogExpectedImprovement(
        botorch_model(ours["prior_mean"]),
        best_f=-incumbent,
        sampler=GivenNormals(normals),
        objective=LinearMCObjective(double([-1])),
        tau_max=tau_max,
    )
    with torch.no_grad():
        theirs = [acquisition(torch.cat([pending, point[None]])) for point in CANDIDATES]
    assert_close(ours["q_log_ei"], torch.cat(theirs), tolerance)
