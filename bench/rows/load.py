"""Loading 50,000 files of 32 × 32 pixels, against torchvision with a worker for each thread.

The files are in the page cache. SHAPE starts with an empty cache of its own, so it decodes as the
peer does, and also fingerprints the set and writes it to disk; the warm rows show later loads. The
peer has the faster of its two decoders, and its memory leaves out its workers'. On a finished run
`shape_mpi` also starts MPI, splits the images and finds their variance; it is timed from outside,
and so is the peer's whole program beside it.
"""

import io
import math
import shutil
from pathlib import Path

import child
import machine
from row import Bench, Row

WORK = "Loading 50,000 image files"
FILES, DISTINCT, CLASSES, SIDE = 50_000, 2_500, 10, 32
DECODERS = ("decode_image", "Pillow")
SMOKE = Path(__file__).parents[2] / "configs" / "smoke.toml"


def write_images(folder: Path, kind: str) -> None:
    """Smooth shapes with grain, which compress about as CIFAR-10's photographs do."""
    import numpy as np
    from PIL import Image

    random = np.random.default_rng(0)
    contents = []
    for _ in range(DISTINCT):
        coarse = Image.fromarray(random.integers(40, 216, (6, 6, 3), dtype=np.uint8))
        smooth = np.asarray(coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        pixels = (smooth + random.normal(0, 8, (SIDE, SIDE, 1))).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(file := io.BytesIO(), kind)
        contents.append(file.getvalue())
    for label in range(CLASSES):
        (folder / str(label)).mkdir(parents=True)
        for i in range(label, FILES, CLASSES):
            (folder / str(label) / f"{i:05}.{kind.lower()}").write_bytes(contents[i % DISTINCT])


def fastest(
    command: child.Command, request: object = None, without: Path | None = None
) -> child.Finished:
    runs = []
    for _ in range(2):
        if without:
            shutil.rmtree(without, ignore_errors=True)
        runs.append(child.run(command, request))
    return min(runs, key=lambda run: run.seconds)


def compare(bench: Bench, kind: str) -> list[Row]:
    folder = bench.scratch / kind
    write_images(folder, kind)
    cache = bench.scratch / "cache"
    request = {"path": str(folder), "cache": str(cache), "threads": bench.threads}
    ours = fastest(child.driver(bench, "load"), request, without=cache)
    warm = fastest(child.driver(bench, "load"), request)
    peers = {
        name: fastest(machine.tuned(child.peer("load")), request | {"decoder": name})
        for name in DECODERS
    }
    decoder = min(peers, key=lambda name: peers[name].answer["seconds"])
    peer, name = peers[decoder], f"torchvision, {decoder}"
    if not math.isclose(ours.answer["sum"], peer.answer["sum"], rel_tol=1e-3):
        raise RuntimeError(f"the two sides read different pixels from {folder}")

    settings = [f"data.path={folder}", "data.limit=0", f"threads={bench.threads}", "device=cpu"]
    words = ["shape_mpi", "--stage", "target", "--config", str(SMOKE)]
    settings += ["target.schedules=linear", "target.steps=1", f"cache={cache}"]
    words += [f"--set={setting}" for setting in settings]
    command = child.as_user(bench, *words, "--run", bench.scratch / f"run-{kind}")
    job = fastest(command, without=cache)
    warm_job = fastest(command)
    whole = f"{kind}, through shape_mpi"
    return [
        Row(WORK, kind, "s", ours.answer["seconds"], peer.answer["seconds"], name, goal=2),
        Row(WORK, whole, "s", job.seconds, peer.seconds, name, goal=2, note="with start-up"),
        Row(WORK, f"{kind}, warm cache", "s", warm.answer["seconds"]),
        Row(WORK, f"{whole}, warm cache", "s", warm_job.seconds, note="with start-up"),
        Row(WORK, f"{kind}, peak memory", "MB", ours.megabytes, peer.megabytes, name, goal=1.0),
        Row(WORK, f"{whole}, peak memory", "MB", job.megabytes, peer.megabytes, name, goal=1.0),
    ]


def measure(bench: Bench) -> list[Row]:
    return [row for kind in ("JPEG", "PNG") for row in compare(bench, kind)]
