"""Runs one side of a comparison in a process of its own, and measures that process."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from row import Bench

Command = Sequence[str | Path]

# A process inherits its parent's peak memory, so a bare interpreter, of about 8 MB, starts it.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", usage.ru_maxrss, sep=os.linesep, end="")
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    megabytes: float  # the peak of the largest process, not the sum over its children

    @property
    def answer(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def run(command: Command, request: Any = None, timeout_seconds: float | None = None) -> Finished:
    """The command gets `request` on its standard input, as JSON."""
    began = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-I", "-S", "-c", LAUNCHER, *command],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        timeout=timeout_seconds,
    )
    seconds = time.perf_counter() - began
    if result.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{result.stdout}\n{result.stderr}")
    output, _, kibibytes = result.stdout.rpartition("\n")
    return Finished(output.rstrip(), seconds, int(kibibytes) * 1024 / 1e6)


def driver(bench: Bench, name: str) -> Command:
    return [bench.build / "bench" / f"{name}_driver"]


def peer(name: str) -> Command:
    return [sys.executable, Path(__file__).with_name(f"{name}_peer.py")]


def as_user(bench: Bench, *words: str | Path) -> Command:
    """With the build's programs and mpirun on PATH, and MPI kept to this host."""
    script = '. "$0" && OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm exec "$@"'
    return ["bash", "-c", script, bench.build / "env.sh", *words]
