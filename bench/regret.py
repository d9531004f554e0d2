"""Compares the regret of SHAPE's optimiser with BoTorch's on standard test functions.

For each seed both sides get the same start points and the same noise. Regret is the true value
at the point that an optimiser recommends, less the function's minimum. BoTorch's runs are slow,
so they are cached in the build folder.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import botorch
import torch
from botorch.acquisition import qLogExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.test_functions import Ackley, Branin, Hartmann, SyntheticTestFunction
from gpytorch.mlls import ExactMarginalLogLikelihood
from scipy.stats import wilcoxon
from torch import Tensor

BUILD = Path(os.environ.get("SHAPE_BUILD", Path(__file__).parents[1] / "build"))
START, ROUNDS, ROUND_SIZE = 10, 10, 4


@dataclass
class Problem:
    function: SyntheticTestFunction
    noise: float = 0

    def regret(self, unit_points: Tensor) -> Tensor:
        low, high = self.function.bounds
        points = torch.clamp(low + (high - low) * unit_points, low, high)
        return self.function(points) - self.function.optimal_value


PROBLEMS = {
    "Hartmann-6": Problem(Hartmann(dim=6)),
    "Branin": Problem(Branin()),
    # The box is off centre, so that a liking for its middle earns nothing.
    "Ackley-5": Problem(Ackley(dim=5, bounds=[(-5, 10)] * 5), noise=0.5),
}


class Optimiser(Protocol):
    """Minimises over the unit cube."""

    def suggest(self, points: Tensor, scores: Tensor) -> tuple[Tensor, float]:
        """The next round, and the CPU seconds that it took."""

    def recommend(self, points: Tensor, scores: Tensor) -> int:
        """The index of the point with the best posterior mean."""


class BoTorch:
    def __init__(self, seed: int, noisy: bool) -> None:
        torch.manual_seed(seed)
        self.noisy = noisy

    @staticmethod
    def fit(points: Tensor, scores: Tensor) -> tuple[SingleTaskGP, Tensor]:
        model = SingleTaskGP(points, -scores[:, None])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model, model.posterior(points).mean.detach()

    def suggest(self, points: Tensor, scores: Tensor) -> tuple[Tensor, float]:
        began = time.process_time()
        model, means = self.fit(points, scores)
        best = means.max() if self.noisy else -scores.min()
        cube = torch.stack([torch.zeros_like(points[0]), torch.ones_like(points[0])])
        batch, _ = optimize_acqf(
            qLogExpectedImprovement(model, best), cube, ROUND_SIZE, num_restarts=10, raw_samples=512
        )
        return batch, time.process_time() - began

    def recommend(self, points: Tensor, scores: Tensor) -> int:
        return int(self.fit(points, scores)[1].argmax())


class Shape:
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def ask(self, points: Tensor, scores: Tensor) -> dict:
        request = {
            "points": points.tolist(),
            "scores": scores.tolist(),
            "count": ROUND_SIZE,
            "seed": self.seed,
            "round": len(points),
        }
        driver = BUILD / "bench" / "regret_driver"
        return json.loads(subprocess.check_output([driver], input=json.dumps(request), text=True))

    def suggest(self, points: Tensor, scores: Tensor) -> tuple[Tensor, float]:
        answer = self.ask(points, scores)
        return torch.tensor(answer["batch"], dtype=torch.double), answer["cpu_seconds"]

    def recommend(self, points: Tensor, scores: Tensor) -> int:
        return int(self.ask(points, scores)["best"])


def search(optimiser: Optimiser, problem: Problem, seed: int) -> dict[str, float]:
    generator = torch.Generator().manual_seed(seed)
    noise = problem.noise * torch.randn(START + ROUNDS * ROUND_SIZE, generator=generator)
    sobol = torch.quasirandom.SobolEngine(problem.function.dim, scramble=True, seed=seed)
    points = sobol.draw(START, dtype=torch.double)

    def scores() -> Tensor:
        return problem.function.optimal_value + problem.regret(points) + noise[: len(points)]

    seconds = 0.0
    for _ in range(ROUNDS):
        batch, spent = optimiser.suggest(points, scores())
        points = torch.cat([points, batch])
        seconds += spent
    # Without noise, the scores themselves say which point is best.
    best = optimiser.recommend(points, scores()) if problem.noise else int(scores().argmin())
    return {
        "regret": float(problem.regret(points)[best]),
        "seconds": seconds / (ROUNDS * ROUND_SIZE),
    }


def cached_botorch_search(name: str, seed: int) -> dict[str, float]:
    folder = BUILD / "regret" / f"botorch-{botorch.__version__}-{START}+{ROUNDS}x{ROUND_SIZE}"
    path = folder / f"{name}-{seed}.json"
    if not path.exists():
        result = search(BoTorch(seed, PROBLEMS[name].noise > 0), PROBLEMS[name], seed)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def quartiles(values: list[float]) -> str:
    low, median, high = statistics.quantiles(values, n=4)
    return f"{median:.3g} ({low:.2g} to {high:.2g})"


def compare(name: str, seeds: range) -> bool:
    """Prints a row of the table, and says whether SHAPE's median regret is no worse."""
    sides = (
        [search(Shape(seed), PROBLEMS[name], seed) for seed in seeds],
        [cached_botorch_search(name, seed) for seed in seeds],
    )
    ours, theirs = ([run["regret"] for run in side] for side in sides)
    wins = sum(a < b for a, b in zip(ours, theirs, strict=True))
    cells = [name, quartiles(ours), quartiles(theirs), f"{wins} of {len(seeds)}"]
    cells.append(f"{wilcoxon(ours, theirs).pvalue:.2g}")
    cells += [f"{statistics.mean(run['seconds'] for run in side):.2g}" for side in sides]
    print("|", " | ".join(cells), "|", flush=True)
    return statistics.median(ours) <= statistics.median(theirs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")

    print("| Function | SHAPE | BoTorch | Seeds won | Wilcoxon p | SHAPE, s | BoTorch, s |")
    print("|---" * 7 + "|")
    verdicts = [compare(name, seeds) for name in PROBLEMS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    raise SystemExit(main())
