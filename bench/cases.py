"""The networks and sizes that the benchmarks run."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from row import Bench

TARGET = {
    "channels": 128,
    "multipliers": [1, 2, 2, 2],
    "blocks": 2,
    "attention_levels": [1, 2],
    "head_channels": 64,
    "groups": 32,
    "patch": 1,
    "dropout": 0.1,
}
PROXY = TARGET | {
    "channels": 64,
    "multipliers": [1, 2],
    "attention_levels": [],
    "patch": 2,
    "dropout": 0,
}
SMALL = PROXY | {"channels": 32, "blocks": 1, "attention_levels": [1], "groups": 8, "patch": 1}


@dataclass(frozen=True)
class Case:
    name: str
    network: dict[str, Any] = field(default_factory=lambda: TARGET)
    batch: int = 128
    size: int = 32
    channels: int = 3

    def __str__(self) -> str:
        return f"{self.name}, {self.batch} × {self.size}² × {self.channels}"

    def settings(self, bench: Bench, table: str = "target") -> list[str]:
        values = self.network | {"batch": self.batch, "micro_batch": self.batch}
        return [f"device={bench.device}", f"threads={bench.threads}"] + [
            f"{table}.{key}={json.dumps(value)}" for key, value in values.items()
        ]


def network_cases(bench: Bench) -> list[Case]:
    """The first is the headline. Nothing was tuned to the wide ones."""
    on_gpu = bench.device == "cuda"
    target = Case("target", batch=128 if on_gpu else 16)
    if not bench.wide:
        return [target]
    odd = SMALL | {"channels": 48, "head_channels": 32, "multipliers": [1, 2, 2]}
    return [
        target,
        *([replace(target, batch=16)] if on_gpu else []),
        Case("width 32", SMALL, batch=512, size=16, channels=4),
        Case("width 48", odd, batch=32, size=28, channels=1),
        Case(
            "width 96",
            PROXY | {"channels": 96, "blocks": 1, "patch": 1},
            batch=64 if on_gpu else 4,
            size=64,
        ),
    ]


def get_sampling_case(bench: Bench, case: Case) -> Case:
    """On a GPU, SHAPE samples four training batches at once."""
    return replace(case, batch=4 * case.batch) if bench.device == "cuda" else case


def describe_mode(bench: Bench, mode: str) -> str:
    name = "compiled" if mode == "default" else mode
    return f"{name}, one CUDA graph" if bench.device == "cuda" else name


def options(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]
