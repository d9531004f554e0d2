"""Compares searches at equal proxy steps, on the modelled learning curves of curves.py.

At any time the paper's search and Optuna recommend the fully trained trial with the lowest score,
and SHAPE its first finalist. Regret is taken without the noise. Costs are in whole proxies, and
include scoring. No search trains baselines or repeats, since the paper's and Optuna's have none.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from curves import WORLDS, Curve, Proxies
from scipy.stats import spearmanr

ROOT = Path(__file__).parents[1]
DRIVER = Path(os.environ.get("SHAPE_BUILD", ROOT / "build")) / "bench" / "thrift_driver"
# By default, scoring takes 127,000 passes forward, and training 3.84 million forward and back.
SCORING = 0.011
BUDGET = 50 * (1 + SCORING)
SHARES = np.arange(1, 61) / 60  # of the budget, at which regret is read off
PAPER, HYPERBAND, MEDIAN = "The paper's", "Optuna, Hyperband", "Optuna, median"
SPLINES = ["search.family=spline", "search.vary_draw=false", "search.vary_weight=false"]
STARTS = ["linear", "cosine", "constant-rate"]


class Driver(subprocess.Popen[str]):
    def __init__(self, *arguments: str) -> None:
        pipe = subprocess.PIPE
        super().__init__([DRIVER, *SPLINES, *arguments], stdin=pipe, stdout=pipe, text=True)

    def say(self, message: Any) -> None:
        print(json.dumps(message), file=self.stdin, flush=True)

    def hear(self) -> Any:
        assert self.stdout
        return json.loads(self.stdout.readline())

    def place(self, unit: Curve) -> Curve:
        self.say(unit)
        return self.hear()


class Account:
    """Trains proxies, and keeps the regret of what is recommended against what has been spent."""

    def __init__(self, proxies: Proxies) -> None:
        self.proxies = proxies
        self.spent = 0.0
        self.lowest = math.inf
        self.lowest_wins = True
        self.regrets = np.full(len(SHARES), math.nan)

    def train(self, curve: Curve, start: float, end: float) -> float:
        self.spent += end - start + SCORING
        score = self.proxies.score(curve, end)
        if end == 1 and score < self.lowest and self.lowest_wins:
            self.lowest = score
            self.recommend(curve)
        return score

    def recommend(self, curve: Curve) -> None:
        self.regrets[self.spent <= SHARES * BUDGET + 1e-9] = self.proxies.regret(curve)


def shape(settings: dict[str, Any], account: Account, seed: int, _: Driver) -> None:
    settings = settings | {"trials": 5000, "baselines": []}
    account.lowest_wins = settings.get("repeats") == 0
    keys = [f"search.{key}={json.dumps(value)}" for key, value in settings.items()]
    with Driver(f"seed={seed}", *keys) as search:
        while account.spent < BUDGET + 1e-9:
            task = search.hear()
            if "favourite" in task:
                account.recommend(task["favourite"])
            else:
                search.say(account.train(task["curve"], task["from"], task["to"]))
        search.kill()


def tpe(pruner: optuna.pruners.BasePruner, account: Account, seed: int, space: Driver) -> None:
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
    # Hyperband's brackets depend on the name.
    study = optuna.create_study(sampler=sampler, pruner=pruner, study_name=str(seed))
    while account.spent < BUDGET:
        trial = study.ask()
        curve = space.place([trial.suggest_float(f"theta_{k}", 0, 1) for k in range(5)])
        for start, end in ((0, 1), (1, 3)):
            trial.report(account.train(curve, start / 9, end / 9), end)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, account.train(curve, 3 / 9, 1))


def searches() -> dict[str, Callable[[Account, int, Driver], None]]:
    frugal = tomllib.loads((ROOT / "configs" / "frugal.toml").read_text())["search"]
    return {
        PAPER: partial(shape, {"batch": 1, "repeats": 0}),
        HYPERBAND: partial(tpe, optuna.pruners.HyperbandPruner(1, 9, 3)),
        MEDIAN: partial(tpe, optuna.pruners.MedianPruner()),
        "Rounds of 8": partial(shape, {}),
        "frugal.toml": partial(shape, frugal),
        "It, without rungs": partial(shape, frugal | {"rungs": 0}),
        "It, with two rungs": partial(shape, frugal | {"rungs": 2, "batch": 9}),
        "It, from named starts": partial(shape, frugal | {"starts": STARTS}),
    }


def regrets_of(search: Callable, world: str, seeds: range) -> np.ndarray:
    """A row for each seed, and a column for each of SHARES."""
    rows = []
    with Driver("place") as space:
        for seed in seeds:
            account = Account(Proxies(WORLDS[world], seed, space.place))
            search(account, seed, space)
            rows.append(account.regrets)
    return np.array(rows)


def share_needed(regrets: np.ndarray, peer: np.ndarray) -> float:
    """The share of the budget from which mean regret stays at or below the peer's last."""
    behind = ~(regrets.mean(axis=0) <= peer[:, -1].mean())
    return math.inf if behind[-1] else SHARES[np.flatnonzero(behind).max(initial=-1) + 1]


def with_interval(regrets: np.ndarray, peer: np.ndarray) -> str:
    """With a 90% bootstrap interval over seeds."""
    draws = np.random.default_rng(0).integers(len(peer), size=(2000, len(peer)))
    shares = [share_needed(regrets[seeds], peer[seeds]) for seeds in draws]
    low, high = np.quantile(shares, [0.05, 0.95], method="nearest")
    texts = [f"{x:.2f}" if x <= 1 else ">1" for x in (share_needed(regrets, peer), low, high)]
    return "{} ({} to {})".format(*texts)


def print_table(world: str, results: dict[str, np.ndarray]) -> None:
    peers = (PAPER, HYPERBAND, MEDIAN)
    heads = [world, "Regret at 1/3", "1/2", "1", *(f"To match: {peer}" for peer in peers)]
    print("\n|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    for name, regrets in results.items():
        at = regrets[:, [len(SHARES) // 3 - 1, len(SHARES) // 2 - 1, -1]]
        errors = at.std(axis=0, ddof=1) / math.sqrt(len(at))
        cells = [f"{x:.1f} ± {error:.1f}" for x, error in zip(at.mean(axis=0), errors, strict=True)]
        cells += [with_interval(regrets, results[peer]) for peer in peers]
        print("|", " | ".join([name, *cells]), "|", flush=True)


def traits(scores: np.ndarray) -> list[float]:
    """Of some schedules' scores, with a row each for a ninth, a third and all of the steps."""
    agreement = [spearmanr(early, scores[-1]).statistic for early in scores[:-1]]
    return [*agreement, *np.log(scores).std(axis=1), np.median(scores[-1]) / scores[-1].min()]


def print_likeness() -> None:
    """Real proxies beside the median instance of each world."""
    recorded = np.loadtxt(ROOT / "results" / "curves.csv", delimiter=",", skiprows=1)[:, -3:].T
    rows = {"Real proxies": np.array(traits(recorded))}
    with Driver("place") as space:
        for name, world in WORLDS.items():
            found = []
            for seed in range(1000, 1040):
                proxies = Proxies(world, seed, space.place)
                curves = [space.place(proxies.random.random(5).tolist()) for _ in recorded.T]
                scores = [
                    [proxies.score(one, share) for one in curves] for share in (1 / 9, 1 / 3, 1)
                ]
                found.append(traits(np.array(scores)))
            rows[name] = np.median(found, axis=0)
    print(
        "| | rho at 1/9 | 1/3 | Spread at 1/9 | 1/3 | 1 | Median over best |\n" + "|---" * 7 + "|"
    )
    for name, row in rows.items():
        print("|", " | ".join([name, *(f"{x:.2f}" for x in row)]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--csv", type=Path, default=ROOT / "results" / "thrift.csv")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    print_likeness()
    kept = slice(4, None, 5)
    rows: list[list[Any]] = [["world", "search", "seed", *(f"at_{x:.2f}" for x in SHARES[kept])]]
    for world in WORLDS:
        results = {name: regrets_of(search, world, seeds) for name, search in searches().items()}
        print_table(world, results)
        for name, regrets in results.items():
            for seed, row in zip(seeds, regrets, strict=True):
                rows.append([world, name, seed, *(f"{regret:.2f}" for regret in row[kept])])
    with arguments.csv.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
