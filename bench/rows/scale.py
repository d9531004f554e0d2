"""How a search's own time and memory grow, with 64 ranks and a trainer that does nothing."""

import json
from pathlib import Path

import child
import h5py
from row import Bench, Row

RANKS = 64


def search(bench: Bench, trials: int) -> list[Row]:
    folder = (bench.scratch / str(trials)).resolve()
    folder.mkdir()
    trainer = Path(__file__).parents[1] / "sleeping_trainer.sh"
    settings = {
        "search.command": [str(trainer), str(folder / "log"), "0"],
        "search.trials": trials,
        "search.initial": min(RANKS, trials // 5),
        "search.batch": RANKS,
    }
    words = ["mpirun", "--oversubscribe", "-n", str(RANKS), "shape_mpi", "--stage", "search"]
    words += [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    job = child.run(child.as_user(bench, *words, "--run", folder / "run"))

    starts = [float(line.split()[0]) for line in (folder / "log").read_text().splitlines()]
    with h5py.File(folder / "run/search.h5") as file:
        assert list(file["trials/state"].asstr()) == ["done"] * trials
    work, case = "A search with nothing to train", f"{RANKS} ranks, {trials} trials"
    each = 1e3 * (max(starts) - min(starts)) / len(starts)
    return [
        Row(work, case, "ms a trial", each, note=f"the whole job takes {job.seconds:.0f} s"),
        Row(work, f"{case}, the largest rank's memory", "MB", job.megabytes),
    ]


def measure(bench: Bench) -> list[Row]:
    sizes = (50, 500, 5000) if bench.wide else (500,)
    return [row for trials in sizes for row in search(bench, trials)]
