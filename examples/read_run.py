"""Prints what a run holds, with h5py alone: python read_run.py RUN

docs/format.md lists every data set. Unlike `shape results`, this shows superseded targets too.
"""

import argparse
import tomllib
from pathlib import Path

import h5py


def show_search(path: Path) -> None:
    with h5py.File(path, locking=False) as search:
        objective = tomllib.loads(search.attrs["settings"])["search"]
        print("scored by", " ".join(objective["command"]) or objective["objective"])
        trials = search["trials"]
        for number, state in enumerate(trials["state"].asstr()):
            theta = " ".join(f"{value:.2e}" for value in trials["theta"][number])
            print(f"trial {number}: {state}, score {trials['score'][number]:.4g}, theta {theta}")
        print("best trial:", search.attrs.get("best_trial", "none yet"))


def show_target(folder: Path) -> None:
    with h5py.File(folder / "model.h5", locking=False) as model:
        count = sum(array.size for array in model["ema"].values())
        first, *_, last = model["betas"][:]
        print(f"{folder}: step {model.attrs['step']}, {count} weights, β {first:.3g} to {last:.3g}")
    if (folder / "evaluation.h5").exists():
        with h5py.File(folder / "evaluation.h5", locking=False) as scores:
            columns = scores["name"].asstr(), scores["reference"].asstr(), scores["value"]
            for name, reference, value in zip(*columns, strict=True):
                print(f"  {name} against the {reference} images: {value:.4g}")
    if (folder / "hessian.h5").exists():
        with h5py.File(folder / "hessian.h5", locking=False) as hessian:
            if "eigenvalues" in hessian:
                print("  eigenvalues on the first batch:", hessian["eigenvalues"][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    if not (run / "settings.toml").exists():
        parser.error(f"{run} is not a run")
    if (run / "search.h5").exists():
        show_search(run / "search.h5")
    for model in sorted(run.glob("target/*/seed-*/model.h5")):
        show_target(model.parent)


if __name__ == "__main__":
    main()
