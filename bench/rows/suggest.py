"""Fitting a Gaussian process and suggesting a batch, against BoTorch with the same model.

Both sides take one thread, as a search does, and are timed in CPU seconds. BoTorch's own fit
judges both batches. SHAPE's time is the longer of those in the plain cube and among schedules.
"""

from statistics import mean
from typing import Any

import child
import machine
from row import Bench, Row

WORK = "Fit and suggest"
DIMENSION = 5
EQUAL_VALUE = 0.02  # in q-LogEI, so 2% of the expected improvement
SEEDS = {(50, 1): 5, (50, 8): 3, (50, 32): 1, (500, 1): 3, (500, 8): 1}  # by trials and batch
WIDE_SEEDS = {(500, 32): 1}


def make_case(trials: int, count: int, seed: int) -> dict[str, Any]:
    """Noisy scores at Sobol points, which owe nothing to either optimiser."""
    import torch
    from regret import PROBLEMS

    problem = PROBLEMS[f"Ackley-{DIMENSION}"]
    sobol = torch.quasirandom.SobolEngine(DIMENSION, scramble=True, seed=seed)
    points = sobol.draw(trials, dtype=torch.double)
    noise = problem.noise * torch.randn(trials, generator=torch.Generator().manual_seed(seed))
    scores = problem.regret(points) + noise
    return {"points": points.tolist(), "scores": scores.tolist(), "count": count, "seed": seed}


def average(results: list[dict[str, Any]], key: str) -> float:
    return mean(result[key] for result in results)


def preference(peer: child.Finished) -> tuple[bool, float]:
    """The fastest way that reaches SHAPE's value comes first; if none does, the fastest."""
    shortfall = average(peer.answer, "our_value") - average(peer.answer, "value")
    return shortfall > EQUAL_VALUE, average(peer.answer, "seconds")


def compare(bench: Bench, trials: int, count: int, seeds: int) -> list[Row]:
    cases = [make_case(trials, count, seed) for seed in range(seeds)]
    runs = [child.run(child.driver(bench, "suggest"), case | {"repeats": 3}) for case in cases]
    ours = [case | run.answer for case, run in zip(cases, runs, strict=True)]
    ways = {"joint": False, "sequential": True} if count > 1 else {"analytic": False}
    peers = {
        way: child.run(
            machine.tuned(child.peer("suggest")), {"cases": ours, "sequential": sequential}
        )
        for way, sequential in ways.items()
    }
    way = min(peers, key=lambda way: preference(peers[way]))
    theirs = peers[way].answer

    cube, spline = (1e3 * average(ours, f"{space}_seconds") for space in ("cube", "spline"))
    note = f"q-LogEI {average(theirs, 'our_value'):.3f}; " + "; ".join(
        f"{name} {average(peer.answer, 'value'):.3f} in {average(peer.answer, 'seconds'):.2f} s"
        for name, peer in peers.items()
    )
    note += f"; cube {cube:.1f} ms, schedules {spline:.1f} ms; {seeds} seed(s)"
    case, name = f"n = {trials}, q = {count}", f"BoTorch, {way}"
    milliseconds = 1e3 * average(theirs, "seconds")
    megabytes = max(run.megabytes for run in runs)
    return [
        Row(WORK, case, "ms", max(cube, spline), milliseconds, name, goal=20, note=note),
        Row(WORK, f"{case}, peak memory", "MB", megabytes, peers[way].megabytes, name, goal=1.0),
    ]


def measure(bench: Bench) -> list[Row]:
    sizes = SEEDS | WIDE_SEEDS if bench.wide else SEEDS
    return [
        row
        for (trials, count), seeds in sizes.items()
        for row in compare(bench, trials, count, seeds)
    ]
