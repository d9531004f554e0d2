"""The share of the ranks' time that goes unused in a search of ten trials a rank.

The trainer sleeps, so many ranks fit on few cores. Only that sleep counts as work: suggesting,
storing, messages, starting the command and repeating a finalist that is later dropped are all
idle time. Baselines and repeats are as by default, and rounds have one trial a rank.
"""

import heapq
import json
import time
from pathlib import Path
from typing import NamedTuple

import child
import h5py
from row import Bench, Row

WORK = "Ranks idle during a search"
TRIALS_A_RANK = 10
# Ranks, whether asynchronous, and a trial's mean seconds. Real trials take minutes, which hides
# more of the delays; the wait for a round to end is the same share at any length.
CASES = [(8, False, 1), (8, True, 5), (64, True, 5)]
WIDE_CASES = [(64, False, 5)]
GOAL = 5.0


class Task(NamedTuple):
    start: float
    seconds: float
    is_trial: bool

    @property
    def end(self) -> float:
        return self.start + self.seconds


def read_tasks(log: Path) -> list[Task]:
    with h5py.File(log.parent / "run/search.h5") as file:
        contenders = [None, *file["finalists"]]
    tasks = []
    for line in log.read_text().splitlines():
        start, seconds, name = line.split()
        request = json.loads((log.parent / name).read_text())
        is_trial = request["trial"] is not None and request["seed"] == 0
        if is_trial or request["trial"] in contenders:
            tasks.append(Task(float(start), float(seconds), is_trial))
    return sorted(tasks)


def idle_percent(tasks: list[Task], ranks: int, start: float, end: float) -> float:
    busy = sum(max(min(task.end, end) - task.start, 0) for task in tasks)
    return 100 * (1 - busy / (ranks * (end - start)))


def least_idle_percent(tasks: list[Task], ranks: int) -> float:
    """If the same tasks, in the same order, never waited for anything but a free rank."""
    free_at = [0.0] * ranks
    for task in tasks:
        heapq.heapreplace(free_at, free_at[0] + task.seconds)
    return 100 * (1 - sum(task.seconds for task in tasks) / (ranks * max(free_at)))


def search(bench: Bench, ranks: int, asynchronous: bool, seconds: int) -> list[Row]:
    mode = "asynchronous" if asynchronous else "rounds"
    folder = (bench.scratch / f"{mode}-{ranks}").resolve()
    folder.mkdir()
    trainer = Path(__file__).parents[1] / "sleeping_trainer.sh"
    command = [trainer, folder / "log", seconds]
    settings = {
        "seed": 0,
        "search.command": [str(word) for word in command],
        "search.trials": TRIALS_A_RANK * ranks,
        "search.initial": ranks - 2,  # with the baselines, a full first round
        "search.batch": ranks,
        "search.asynchronous": asynchronous,
    }
    words = ["mpirun", "--oversubscribe", "-n", str(ranks), "shape_mpi", "--stage", "search"]
    words += [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    launched = time.time()
    job = child.run(child.as_user(bench, *words, "--run", folder / "run"))

    tasks = read_tasks(folder / "log")
    start = tasks[0].start
    steady = idle_percent(tasks, ranks, start, max(task.start for task in tasks if task.is_trial))
    overall = idle_percent(tasks, ranks, start, max(task.end for task in tasks))
    whole_job = idle_percent(tasks, ranks, launched, launched + job.seconds)
    case, goal = f"{ranks} ranks, {mode}", GOAL if asynchronous else None
    times = f"trials take 0.5 to 1.5 times {seconds} s"
    ends = (
        f"with the tail and the repeats; {least_idle_percent(tasks, ranks):.1f}% if nothing "
        f"waited; {whole_job:.1f}% of the whole job, with start-up"
    )
    return [
        Row(WORK, f"{case}, until the last trial starts", "%", steady, goal=goal, note=times),
        Row(WORK, f"{case}, first task to last", "%", overall, goal=goal, note=ends),
    ]


def measure(bench: Bench) -> list[Row]:
    cases = CASES + WIDE_CASES if bench.wide else CASES
    return [row for case in cases for row in search(bench, *case)]
