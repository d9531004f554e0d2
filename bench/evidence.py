"""Prints the tables of docs/results.md from the files in results/.

Given the run that tests the objectives, it first writes predictors.csv from it.
"""

import argparse
import csv
import math
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, stdev

import h5py
from scipy import stats

RESULTS = Path(__file__).parents[1] / "results"
JUDGE = "dinov2_grid7"
OBJECTIVES = ["combined", "frechet", "sparsity", "denoising", "paper"]

Rows = list[dict[str, str]]


def read(name: str) -> Rows:
    with (RESULTS / name).open() as file:
        return list(csv.DictReader(file))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def name_of(row: dict[str, str]) -> str:
    return row["variant"] if row["method"] == "best" else row["method"]


def seeds_of(row: dict[str, str]) -> list[float]:
    return [float(value) for key, value in row.items() if key.startswith("seed ") and value]


def summary(seeds: list[float]) -> str:
    return f"{mean(seeds):.0f}" + (f" ± {stdev(seeds):.0f}" if len(seeds) > 1 else "")


def gain(own: list[float], rival: list[float]) -> str:
    """In per cent, with Welch's 95% interval on the logarithms if there are several seeds."""
    logs = [[math.log(score) for score in scores] for scores in (own, rival)]
    text = f"{-100 * math.expm1(mean(logs[0]) - mean(logs[1])):.0f}%"
    if len(own) == 1:
        return text
    low, high = stats.ttest_ind(*logs, equal_var=False).confidence_interval()
    return f"{text} ({-100 * math.expm1(high):.0f} to {-100 * math.expm1(low):.0f})"


def print_comparison(name: str) -> None:
    rows = sorted(read(name), key=lambda row: float(row[JUDGE]))
    found = next(row for row in rows if name_of(row) == "joint")
    print(f"\n{name}: method, {JUDGE}, joint's gain")
    for row in rows:
        seeds = seeds_of(row)
        print_row(
            name_of(row), summary(seeds), "" if row is found else gain(seeds_of(found), seeds)
        )
    for key in ("frechet", "sparsity", "kappa"):
        print(f"The targets' {key} and the judge:", correlation(rows, key))


def print_repeats(name: str) -> None:
    rows = read(name)
    cosine = seeds_of(next(row for row in rows if row["method"] == "cosine"))
    print(f"\n{name}: method, seeds, {JUDGE}, gain over cosine")
    for row in rows:
        seeds = seeds_of(row)
        print_row(name_of(row), str(len(seeds)), summary(seeds), gain(seeds, cosine))


def correlation(rows: Rows, key: str) -> str:
    """Spearman's, with Bonett and Wright's 95% interval and half a step at each end, as SHAPE's."""
    rho = stats.spearmanr(*([float(row[k]) for row in rows] for k in (key, JUDGE))).statistic
    margin = 1.96 * math.sqrt((1 + rho**2 / 2) / (len(rows) - 3))
    half_step = 6 / (len(rows) ** 3 - len(rows))

    def end(side: int) -> float:
        start = rho + side * half_step
        return side if abs(start) >= 1 else math.tanh(math.atanh(start) + side * margin)

    low, high = end(-1), end(1)
    return f"{rho:+.2f} ({low:+.2f} to {high:+.2f})"


def predictors_of(run: Path) -> Iterable[list[object]]:
    """A baseline's targets are those of the comparison."""
    targets = {row["method"]: (row["kappa"], row[JUDGE]) for row in read("cifar10.csv")}
    with h5py.File(run / "transfer.h5") as transfer:
        for i, schedule in enumerate(transfer["schedule"].asstr()):
            targets[schedule] = (transfer["kappa"][i], transfer["target_score"][i])
    with h5py.File(run / "search.h5") as search:
        for kind in ("trials", "baselines"):
            for i, schedule in enumerate(search[kind]["schedule"].asstr()):
                if schedule in targets:
                    scores = (search[kind][column][i] for column in ("score", *OBJECTIVES[1:]))
                    yield [kind, *scores, *targets[schedule], schedule]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, nargs="?")
    if run := parser.parse_args().run:
        headings = ["kind", *OBJECTIVES, "kappa", JUDGE, "schedule"]
        with (RESULTS / "predictors.csv").open("w") as file:
            csv.writer(file, lineterminator="\n").writerows([headings, *predictors_of(run)])

    for data in ("cifar10", "fashion-mnist"):
        print_comparison(f"{data}.csv")
        print_repeats(f"{data}-repeats.csv")
    rows = read("predictors.csv")
    groups = [[row for row in rows if row["kind"] == kind] for kind in ("trials", "baselines")]
    print("\nObjective, and its rho over the trials, the baselines and both")
    for objective in (*OBJECTIVES, "kappa"):
        print_row(objective, *(correlation(group, objective) for group in (*groups, rows)))


if __name__ == "__main__":
    main()
