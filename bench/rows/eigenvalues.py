"""The top 20 eigenvalues: the whole `--stage hessian` against the peers' solvers alone."""

import child
import h5py
import machine
import numpy as np
from cases import SMALL, Case, options
from row import Bench, Row

TOLERANCE = 0.01


def measure(bench: Bench) -> list[Row]:
    case = Case("target") if bench.device == "cuda" else Case("width 32", SMALL, batch=8, size=16)
    run = bench.scratch / "eigenvalues"
    settings = case.settings(bench) + [
        "data.path=builtin",
        "data.limit=1000",
        f"data.resolution={case.size}",
        "target.schedules=linear",
        "target.steps=400",
        "target.learning_rate=1e-3",
        "sample.steps=1",
        "hessian.batches=1",
        f"hessian.batch={case.batch}",
        f"hessian.micro_batch={case.batch}",
        "hessian.probes=0",
        f"hessian.tolerance={TOLERANCE}",
    ]
    command = child.as_user(bench, "shape_mpi", "--run", run, *options(settings), "--stage")
    child.run([*command, "target"])
    ours = child.run([*command, "hessian"])
    target = run / "target/linear/seed-42"
    with h5py.File(target / "hessian.h5") as file:
        values, own, common = (
            file["eigenvalues"][0],
            file["products"][0],
            file["common/products"][0],
        )
    # The stage also finds the common loss's spectrum, which the peers are spared. Run again, it
    # only starts and stops.
    start_up = child.run([*command, "hessian"]).seconds
    seconds = start_up + (ours.seconds - start_up) * own / (own + common)

    request = {
        "build": str(bench.build),
        "target": str(target),
        "device": bench.device,
        "threads": bench.threads,
        "count": 20,
    }
    # PyHessian has no residuals: it stops at its default limit on how fast a value moves.
    peers = [("scipy", "scipy eigsh", TOLERANCE, 2), ("pyhessian", "PyHessian", 1e-3, 5)]
    rows = []
    layouts = [False, True]  # the first solver finds the faster for both
    for solver, name, tolerance, goal in peers:
        asked = request | {"solver": solver, "tolerance": tolerance}
        tried = {
            layout: child.run(machine.tuned(child.peer("eigen")), asked | {"channels_last": layout})
            for layout in layouts
        }
        layouts = [min(tried, key=lambda layout: tried[layout].answer["seconds"])]
        peer = tried[layouts[0]]
        theirs = np.sort(np.abs(peer.answer["values"]))[::-1]
        note = f"{own} products against {peer.answer['products'] or 'an unknown number'}; "
        note += f"both spectra take {ours.seconds:.1f} s, of which {start_up:.1f} s is start-up; "
        note += f"the values differ by up to {np.max(abs(theirs / abs(values) - 1)):.2%}"
        rows.append(
            Row(
                "Top 20 eigenvalues",
                str(case),
                "s",
                seconds,
                peer.answer["seconds"],
                name,
                goal,
                note=note,
            )
        )
        if solver == "scipy":
            rows.append(
                Row(
                    "Top 20 eigenvalues",
                    f"{case}, peak host memory",
                    "MB",
                    ours.megabytes,
                    peer.megabytes,
                    name,
                    1,
                )
            )
    return rows
