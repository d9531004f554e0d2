"""thrift.py's comparison on real proxies, those of configs/quick.toml. It resumes.

Each search's winner is trained again on seeds that no search saw, and its mean score is the result.
"""

import argparse
import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import optuna

CONFIGS = Path(__file__).parents[1] / "configs"
STEPS = 400
BUDGET = 50 * STEPS
SPLINES = {"family": "spline", "vary_draw": False, "vary_weight": False, "baselines": []}
OBJECTIVE = {"objective": "denoising", "samples": 2}
JUDGING = {"trials": 1, "initial": 1, "finalists": 1, "repeats": 4}
JUDGING_SEED = 1000


def shape(*arguments: str | Path) -> str:
    return subprocess.run(["shape", *arguments], check=True, capture_output=True, text=True).stdout


class Searches:
    def __init__(self, data: str, folder: Path) -> None:
        self.data = data
        self.folder = folder

    def run(
        self, name: str, seed: int, search: dict[str, Any], steps: int = STEPS, config: str = ""
    ) -> Path:
        settings = {"data.path": self.data, "threads": 1, "seed": seed, "proxy.steps": steps}
        settings |= {
            f"search.{key}": value for key, value in (SPLINES | OBJECTIVE | search).items()
        }
        command: list[str | Path] = ["shape_mpi", "--stage", "search", "--run", self.folder / name]
        for file in filter(None, ["quick.toml", config]):
            command += ["--config", CONFIGS / file]
        for key, value in settings.items():
            command += ["--set", f"{key}={json.dumps(value)}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return self.folder / name

    def paper(self, seed: int) -> tuple[str, int]:
        search = {"trials": 50, "initial": 10, "batch": 1, "repeats": 0}
        return outcome(self.run(f"paper-{seed}", seed, search))

    def frugal(self, seed: int) -> tuple[str, int]:
        """One finalist, so that no score but the trials' chooses it."""
        search = {"finalists": 1, "repeats": 1}
        return outcome(self.run(f"frugal-{seed}", seed, search, config="frugal.toml"))

    def hyperband(self, seed: int) -> tuple[str, int]:
        """A trial that goes on is trained again from the start, but pays only for its new steps."""
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True),
            pruner=optuna.pruners.HyperbandPruner(1, 3, 3),
            study_name=str(seed),
        )
        spent = 0
        while spent < BUDGET:
            trial = study.ask()
            theta = sorted(
                trial.suggest_float(f"theta_{k}", 1e-5, 0.05, log=True) for k in range(5)
            )
            # As a start, it becomes the nearest schedule of SHAPE's space.
            starts = ["spline:" + ",".join(map(str, theta))]
            search = {"trials": 1, "initial": 1, "repeats": 0, "starts": starts}
            name = f"optuna-{seed}/{trial.number}"
            early = status(self.run(f"{name}-early", seed, search, STEPS // 3))["best"]
            trial.report(early["score"], 1)
            if trial.should_prune():
                spent += STEPS // 3
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                continue
            spent += STEPS
            final = status(self.run(name, seed, search))["best"]
            trial.set_user_attr("schedule", final["schedule"])
            study.tell(trial, final["score"])
        return study.best_trial.user_attrs["schedule"], spent

    def judge(self, name: str, schedules: list[str]) -> dict[str, float]:
        run = self.run(name, JUDGING_SEED, JUDGING | {"baselines": schedules})
        return {row["schedule"]: row["score"] for row in status(run)["standings"]}


def status(run: Path) -> Any:
    return json.loads(shape("status", run, "--json"))["search"]


def outcome(run: Path) -> tuple[str, int]:
    """The winner, and the steps of all trials."""
    trials = csv.DictReader(io.StringIO(shape("trials", run, "--csv")))
    return status(run)["best"]["schedule"], sum(int(row.get("steps", STEPS)) for row in trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    searches = Searches(arguments.data, arguments.folder)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["search", "seed", "steps", "score", "schedule"])
    for seed in range(arguments.seeds):
        ways = (searches.paper, searches.frugal, searches.hyperband)
        found = {way.__name__: way(seed) for way in ways}
        scores = searches.judge(f"judge-{seed}", [schedule for schedule, _ in found.values()])
        for name, (schedule, steps) in found.items():
            table.writerow([name, seed, steps, f"{scores[schedule]:.4f}", schedule])
        sys.stdout.flush()


if __name__ == "__main__":
    main()
