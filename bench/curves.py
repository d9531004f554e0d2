"""A model of proxies' learning curves, on which searches can be compared in seconds.

A schedule is its log-SNR at 16 times. After a share s of proxy.steps, the logarithm of its score is

    (1 - m²) miss(late) + 2 m miss(early) + RATE ln(1/s) + noise,   m = drift ln(1/s) / ln 9.

`late` is the schedule that finishes best and `early` another, which only starts well. So curves
cross, and the best schedules are slow starters. miss() grows with the distance from a schedule,
and has ripples that make local minima. docs/optimiser.md compares the model with real proxies.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

RATE = 0.3
DEPTH = 0.35
WIDTH = 4.0
RIPPLE = 0.01
RIPPLES = 24
FARTHEST = 10  # levels beyond this log-SNR are all alike to a model

Curve = Sequence[float]


@dataclass(frozen=True)
class World:
    drift: float
    noise: float


WORLDS = {
    "as recorded": World(drift=1.0, noise=0.04),
    "mild": World(drift=0.25, noise=0.04),
}


class Landscape:
    def __init__(self, best: Curve, random: np.random.Generator) -> None:
        self.best = np.clip(best, -FARTHEST, FARTHEST)
        self.weights = random.dirichlet(np.full(len(best), 2.0))
        self.waves = random.normal(size=(RIPPLES, len(best))) * np.sqrt(self.weights) * 2

    def miss(self, curve: Curve) -> float:
        """Zero at the best schedule, and positive elsewhere."""
        apart = np.clip(curve, -FARTHEST, FARTHEST) - self.best
        bowl = DEPTH * np.log1p(self.weights @ apart**2 / WIDTH**2)
        return float(bowl + RIPPLE * np.sqrt(2 / RIPPLES) * np.sum(1 - np.cos(self.waves @ apart)))


class Proxies:
    """One instance of a world. `place` gives the schedule at a point of the unit cube."""

    def __init__(self, world: World, seed: int, place: Callable[[Curve], Curve]) -> None:
        self.world = world
        self.random = np.random.default_rng(seed)
        self.late, self.early = (
            Landscape(place(self.random.random(5).tolist()), self.random) for _ in range(2)
        )

    def score(self, curve: Curve, share: float) -> float:
        youth = -np.log(share)
        mix = self.world.drift * youth / np.log(9)
        miss = (1 - mix**2) * self.late.miss(curve) + 2 * mix * self.early.miss(curve)
        return float(np.exp(miss + RATE * youth + self.world.noise * self.random.normal()))

    def regret(self, curve: Curve) -> float:
        """By how many per cent its true final score lies above the best."""
        return 100 * float(np.expm1(self.late.miss(curve)))
