"""What every benchmark is given, and what it returns."""

from dataclasses import dataclass
from pathlib import Path

# On a GPU the peer captures its whole step itself, so its modes must not use CUDA graphs.
DEFAULT_PEER_MODES = {"cpu": ("eager", "max-autotune"), "cuda": ("default",)}


@dataclass(frozen=True)
class Bench:
    build: Path  # has bin/shape_mpi, and the drivers in bench/
    scratch: Path  # an empty directory
    device: str  # "cpu" or "cuda"
    threads: int
    wide: bool  # also measure the sizes that nothing was tuned to
    peer_modes: tuple[str, ...]  # "eager", or modes of torch.compile
    has_diffusers: bool = True
    profile_directory: Path | None = None  # if set, per-kernel profiles are written there


@dataclass(frozen=True)
class Row:
    work: str
    case: str
    unit: str  # always a cost, so that lower is better
    ours: float
    peer: float | None = None
    peer_name: str = ""
    goal: float | None = None  # the least ratio, or without a peer the highest cost
    share: float | None = None  # of the hardware's limit
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.ours
