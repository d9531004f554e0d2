"""What each part of a qualification is given, and what it returns."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import child
from row import Bench


@dataclass(frozen=True)
class Result:
    summary: str  # one line of the table
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    bench: Bench
    output_directory: Path
    data: str  # a value of data.path
    device: dict[str, Any] = field(default_factory=dict)  # the driver's description of the GPU

    @property
    def on_gpu(self) -> bool:
        return self.bench.device == "cuda"

    def get_settings(self, *assignments: str) -> list[str]:
        """With the device, and with a cache that is deleted afterwards."""
        return [
            f"device={self.bench.device}",
            f"threads={self.bench.threads}",
            f"cache={self.bench.scratch / 'cache'}",
            *assignments,
        ]

    def ask_driver(
        self, work: str, settings: list[str], timeout_seconds: float | None = None, **fields: Any
    ) -> Any:
        request = {"work": work, "settings": self.get_settings(*settings), **fields}
        return child.run(child.driver(self.bench, "qualify"), request, timeout_seconds).answer

    def run_logged(self, *words: str | Path) -> str:
        """Runs one of the package's programs, and both prints and returns its output."""
        lines = []
        command = child.as_user(self.bench, *words)
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                lines.append(line)
        if process.returncode != 0:
            errors = [line.strip() for line in lines if "error: " in line]
            raise RuntimeError(
                f"{words[0]} exited with {process.returncode}. {' '.join(errors[:1])}"
            )
        return "".join(lines)
