"""FID of a folder: the whole `--stage evaluate` against torch-fidelity with random weights."""

from pathlib import Path

import child
import h5py
import machine
import numpy as np
from cases import options
from PIL import Image
from row import Bench, Row


def write_images(folder: Path, count: int, side: int) -> None:
    folder.mkdir(parents=True)
    random = np.random.default_rng(side)
    for i in range(count):
        blotches = Image.fromarray(random.integers(0, 256, (side, side, 3), np.uint8))
        blotches.resize((32, 32), Image.Resampling.BICUBIC).save(folder / f"{i:05}.png")


def measure(bench: Bench) -> list[Row]:
    count = 50_000 if bench.device == "cuda" else 200
    real, generated, cache = (bench.scratch / name for name in ("real", "generated", "cache"))
    write_images(real, count, 6)
    write_images(generated, count, 7)
    cache.mkdir()
    weights = cache / "pt_inception-2015-12-05-6726825d.pth"
    child.run(
        [bench.build / "tests/features_probe"],
        {"ask": "write_weights", "network": "inception", "weights": str(weights), "output": ""},
    )

    settings = [
        f"device={bench.device}",
        f"threads={bench.threads}",
        f"cache={cache}",
        f"data.path={real}",
    ]
    settings += ["data.validation=2", "evaluate.scores=fid", f"evaluate.images={generated}"]
    run = bench.scratch / "fid"
    ours = child.run(
        child.as_user(bench, "shape_mpi", "--stage", "evaluate", "--run", run, *options(settings))
    )
    with h5py.File(next(run.glob("images/*/evaluation.h5"))) as file:
        fid = file.attrs["fid_other_weights_train"]

    request = {
        "real": str(real),
        "generated": str(generated),
        "weights": str(weights),
        "device": bench.device,
        "threads": bench.threads,
    }
    peers = {
        mode: child.run(machine.tuned(child.peer("fid")), request | {"mode": mode})
        for mode in bench.peer_modes
    }
    mode = min(peers, key=lambda mode: peers[mode].answer["seconds"])
    peer, name, case = peers[mode], f"torch-fidelity, {mode}", f"{count} against {count} images"
    note = f"FID {fid:.5g} against {peer.answer['fid']:.5g}; "
    note += "; ".join(f"{way} {run.answer['seconds']:.1f} s" for way, run in peers.items())
    note += f"; the peer's distance alone takes {peer.answer['distance_seconds']:.1f} s"
    return [
        Row(
            "FID",
            case,
            "s",
            ours.seconds,
            peer.answer["seconds"],
            name,
            goal=2,
            note=note,
        ),
        Row(
            "FID",
            f"{case}, peak host memory",
            "MB",
            ours.megabytes,
            peer.megabytes,
            name,
            goal=1,
        ),
    ]
