"""BoTorch's side of rows/suggest.py. It has SHAPE's model, so that values can be compared."""

import json
import math
import sys
import time
import warnings
from typing import Any

import torch
from botorch.acquisition import LogExpectedImprovement, qLogExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.constraints import GreaterThan
from gpytorch.kernels import MaternKernel, ScaleKernel
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.priors import LogNormalPrior
from torch import Tensor

DRAWS, RAW_SAMPLES, STARTS = 128, 512, 10  # as in src/bayes/suggest.cpp
JUDGES_DRAWS = 16384


def hyperparameter(name: str, median: float, spread: float, lowest: float) -> dict[str, Any]:
    """SHAPE's priors are densities of the logarithm, and BoTorch's of the value itself."""
    return {
        f"{name}_prior": LogNormalPrior(math.log(median) + spread**2, spread),
        f"{name}_constraint": GreaterThan(lowest, initial_value=median),
    }


def fit(points: Tensor, values: Tensor) -> tuple[SingleTaskGP, Tensor]:
    """The model and its incumbent."""
    dimension = points.shape[1]
    lengths = hyperparameter("lengthscale", 0.2 * math.sqrt(dimension), 1, 1e-2)
    matern = MaternKernel(ard_num_dims=dimension, **lengths)
    model = SingleTaskGP(
        points,
        -values[:, None],
        likelihood=GaussianLikelihood(**hyperparameter("noise", 0.03, 2, 1e-6)),
        covar_module=ScaleKernel(matern, **hyperparameter("outputscale", 1, 1, 1e-2)),
        outcome_transform=None,
    )
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    with torch.no_grad():
        return model, model.posterior(points).mean.max()


def q_log_ei(model: SingleTaskGP, best: Tensor, draws: int) -> qLogExpectedImprovement:
    return qLogExpectedImprovement(model, best, SobolQMCNormalSampler(torch.Size([draws])))


def suggest(model: SingleTaskGP, best: Tensor, count: int, sequential: bool) -> Tensor:
    acquisition = q_log_ei(model, best, DRAWS) if count > 1 else LogExpectedImprovement(model, best)
    cube = torch.tensor([[0.0], [1.0]]).expand(2, model.train_inputs[0].shape[1])
    return optimize_acqf(acquisition, cube, count, STARTS, RAW_SAMPLES, sequential=sequential)[0]


def compete(case: dict[str, Any], sequential: bool) -> dict[str, float]:
    torch.manual_seed(case["seed"])
    began = time.process_time()
    model, best = fit(torch.tensor(case["points"]), torch.tensor(case["warped"]))
    batch = suggest(model, best, case["count"], sequential)
    seconds = time.process_time() - began
    with torch.no_grad():
        ours, theirs = q_log_ei(model, best, JUDGES_DRAWS)(
            torch.stack([torch.tensor(case["batch"]), batch])
        )
    return {"seconds": seconds, "our_value": float(ours), "value": float(theirs)}


def main() -> None:
    request = json.load(sys.stdin)
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.double)
    warnings.simplefilter("ignore")
    points = torch.rand(8, 2)
    suggest(*fit(points, points.sum(1)), 2, request["sequential"])  # pays for lazy imports
    print(json.dumps([compete(case, request["sequential"]) for case in request["cases"]]))


if __name__ == "__main__":
    main()
