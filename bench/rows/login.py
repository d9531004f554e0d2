"""The login node's commands, on a made-up run of the default size."""

from pathlib import Path
from typing import Any

import child
import h5py
import numpy as np
from PIL import Image
from row import Bench, Row

STEPS = 300_000
CANDIDATES = 8
SCORES = ["fid", "sfid", "kid", "precision", "recall", "dinov2", "frechet", "sparsity"]
SAMPLED = f"sampled/{STEPS:09}-ancestral-steps1000-count50000"
SPECTRA = f"spectra/{STEPS // 2:09}-top20-batches10x128-tolerance0.01-probes4x32.h5"
GOALS = {"status": 1, "results": 1, "trials": 1, "report": 5}  # seconds
MEGABYTES = 500


class MadeUpRun:
    """The files of docs/format.md, but for the weights and samples, which no command reads."""

    def __init__(self, path: Path, trials: int) -> None:
        self.path = path
        self.random = np.random.default_rng(0)
        self.settings = f"search.trials = {trials}\n"
        path.mkdir()
        heading = "# Kept by shape_mpi, which rewrites this file.\n"
        (path / "settings.toml").write_text(heading + self.settings)

        specs, scores = self.search(trials)
        ranking = np.argsort(scores)
        for name, spec in ("best", specs[ranking[0]]), ("linear", "linear"), ("cosine", "cosine"):
            self.model(f"target/{name}/seed-42", spec)
        chosen = ranking[np.linspace(1, trials - 1, CANDIDATES, dtype=int)]
        for trial in chosen:
            self.model(f"transfer/trial-{trial:04}/seed-42", specs[trial])
        table = {"trial": chosen, "schedule": [specs[i] for i in chosen]}
        for name in "proxy_score", "target_score", "kappa", "common_kappa":
            table[name] = scores[chosen] * self.near_one(CANDIDATES)
        self.write("transfer.h5", table, score="fid")
        costs = {"stage": ["search", "target"], "device": ["cuda"] * 2, "ranks": [8, 8]}
        self.write("costs.h5", costs | {"device_hours": [17.0, 18.0]})

    def near_one(self, *shape: int) -> Any:
        return self.random.lognormal(0, 0.1, shape)

    def write(self, name: str, columns: dict[str, Any], **attributes: Any) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(self.path / name, "w") as file:
            file.attrs.update(attributes, format_version=1, settings=self.settings)
            file.attrs["data_fingerprint"] = "made up"
            file.update(columns)

    def search(self, count: int) -> tuple[list[str], Any]:
        theta = np.sort(10 ** self.random.uniform(-5, -1.31, (count, 5)))
        specs = ["spline:" + ",".join(map(str, row)) for row in theta]
        distances = np.log10(theta / [1e-4, 3e-4, 1e-3, 5e-3, 0.03])
        scores = (10 + 5 * np.square(distances).sum(1)) * self.near_one(count)
        best = int(scores.argmin())
        judged = [(best, specs[best], scores[best]), (-1, "linear", 30.0), (-1, "cosine", 20.0)]
        groups = {
            "trials": [(i, specs[i], scores[i], 42) for i in range(count)],
            "baselines": [(*row, 42) for row in judged[1:]],
            "repeats": [(i, spec, s + n, n) for i, spec, s in judged for n in (1, 2, 3)],
        }
        columns = {"trials/theta": theta, "finalists": [best], "fresh_seeds": [1, 2, 3]}
        for group, rows in groups.items():
            trial, schedule, score, seed = map(list, zip(*rows, strict=True))
            table = {"trial": trial, "schedule": schedule, "seed": seed, "round": [0] * len(rows)}
            table |= {"state": ["done"] * len(rows), "failure": [""] * len(rows)}
            table |= dict.fromkeys(["score", "frechet", "denoising", "paper", "seconds"], score)
            columns |= {f"{group}/{name}": values for name, values in table.items()}
        self.write("search.h5", columns)
        return specs, scores

    def model(self, folder: str, spec: str) -> None:
        header = {"schedule": spec, "step": STEPS, "seed": 42}
        self.write(f"{folder}/model.h5", {}, **header)

        decay = self.near_one() * (0.03 + np.arange(1, STEPS + 1) ** -0.4)
        norms = decay * self.near_one(STEPS)
        norms[self.random.integers(STEPS, size=3)] *= 20
        curves = {
            "loss": (decay * self.near_one(STEPS)).astype("f"),
            "gradient_norm": norms.astype("f"),
            "validation/step": np.arange(5000, STEPS + 1, 5000),
            "validation/denoising": decay[4999::5000],
        }
        self.write(f"{folder}/metrics.h5", curves, denoising_error=decay[-1], **header)

        rows = 2 * len(SCORES)
        scores = {"name": SCORES * 2, "reference": ["train", "test"] * len(SCORES)}
        scores |= dict.fromkeys(["reference_fingerprint", "weights"], [""] * rows)
        counts = dict.fromkeys(["sample_count", "reference_count"], [50_000] * rows)
        values = dict.fromkeys(["value", "deviation"], 0.5 * self.near_one(rows))
        evaluation = f"{folder}/{SAMPLED}/evaluation.h5"
        self.write(evaluation, scores | counts | values, source="", source_fingerprint="", **header)
        pixels = self.random.integers(256, size=(270, 270, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(self.path / folder / SAMPLED / "samples.png")

        eigenvalues = 50 * self.near_one(10, 1) / np.arange(1, 21)
        spectra = {"eigenvalues": eigenvalues, "residuals": eigenvalues / 200}
        spectra |= dict.fromkeys(["batch", "products", "converged"], [1] * 10)
        bulk = ["loss", "trace", "trace_error"]
        bulk += [f"negative_share{end}" for end in ("", "_error", "_low", "_high")]
        spectra |= dict.fromkeys(bulk, 0.3 * self.near_one(10))
        common = {f"common/{name}": values for name, values in spectra.items()}
        self.write(f"{folder}/{SPECTRA}", spectra | common, **header)


def measure(bench: Bench) -> list[Row]:
    rows = []
    for trials in (50, 500, 5000) if bench.wide else (50, 500):
        run = MadeUpRun(bench.scratch / str(trials), trials).path
        case = f"{3 + CANDIDATES} models, {trials} trials"
        for command, goal in GOALS.items():
            tries = [child.run([bench.build / "bin/shape", command, run]) for _ in range(3)]
            seconds = max(one.seconds for one in tries)
            megabytes = max(one.megabytes for one in tries)
            rows.append(Row(f"shape {command}", f"{case}, slowest of 3", "s", seconds, goal=goal))
            rows.append(Row(f"shape {command}", f"{case}, memory", "MB", megabytes, goal=MEGABYTES))
        # Files that the settings do not name would be skipped, and flatter the times.
        assert "still to run" not in (run / "report.html").read_text()
    return rows
