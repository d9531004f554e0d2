"""Whole candidates, trained and scored: `--stage search` against as many PyTorch proxies."""

import csv
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import child
import machine
from cases import PROXY, Case, describe_mode, get_sampling_case, options
from kernel_profile import write_profile
from row import Bench, Row
from rows import networks

SAMPLE_STEPS = 30


def get_case(bench: Bench) -> Case:
    return Case("proxy", PROXY, batch=128 if bench.device == "cuda" else 16)


def measure(bench: Bench) -> list[Row]:
    on_gpu = bench.device == "cuda"
    case = get_case(bench)
    # The peer has eight streams in one process on a GPU, and one process a core on a CPU.
    candidate_count = 8 if on_gpu else bench.threads
    process_count = 1 if on_gpu else candidate_count
    # Scoring has about a fiftieth of the work by default, and has more than that here.
    step_count, image_count = (600, 512) if on_gpu else (60, 16)
    request: dict[str, Any] = asdict(case) | {
        "work": "proxy",
        "device": bench.device,
        "threads": bench.threads // process_count,
        "lanes": candidate_count // process_count,
        "processes": process_count,
        "steps": step_count,
        "samples": image_count,
        "sample_batch": get_sampling_case(bench, case).batch,
        "sample_steps": SAMPLE_STEPS,
        "validation": image_count,
    }

    settings = case.settings(bench, "proxy") + [
        "data.path=builtin",
        f"data.validation={image_count}",
        f"proxy.steps={step_count}",
        f"search.trials={candidate_count}",
        f"search.samples={image_count}",
        f"search.sample_steps={SAMPLE_STEPS}",
        "search.baselines=[]",
        "search.repeats=0",
    ]
    run = bench.scratch / "proxies"
    ours = child.run(
        child.as_user(bench, "shape_mpi", "--stage", "search", "--run", run, *options(settings))
    )
    trials = child.run(child.as_user(bench, "shape", "trials", run, "--csv")).output
    seconds = [float(trial["seconds"]) for trial in csv.DictReader(trials.splitlines())]
    # A GPU's lanes have shared their time out already.
    total_seconds = sum(seconds) if on_gpu else max(seconds)

    def run_peer(mode: str) -> list[child.Finished]:
        shared = request | {"mode": mode, "barrier": tempfile.mkdtemp(dir=bench.scratch)}
        command = machine.tuned(child.peer("network"))
        with ThreadPoolExecutor(process_count) as pool:
            indices = range(process_count)
            return list(pool.map(lambda i: child.run(command, shared | {"index": i}), indices))

    peers = {mode: run_peer(mode) for mode in bench.peer_modes}
    peer_seconds = {mode: max(run.answer["calls"][0] for run in peers[mode]) for mode in peers}
    fastest = min(peers, key=lambda mode: peer_seconds[mode])
    peer_name = f"PyTorch, {describe_mode(bench, fastest)}, {candidate_count} at once"
    if bench.profile_directory:
        step = child.run(child.driver(bench, "network"), networks.request_for(bench, case, "train"))
        write_profile(bench, "proxies-shape", step.answer)
    return [
        Row(
            "Proxy candidates",
            str(case),
            "ms a candidate-step",
            1e3 * total_seconds / candidate_count / step_count,
            1e3 * peer_seconds[fastest] / candidate_count / step_count,
            peer_name,
            goal=3,
            note=f"the whole command takes {ours.seconds / candidate_count:.1f} s a candidate",
        ),
        Row(
            "Proxy candidates",
            f"{case}, peak host memory of all processes",
            "MB",
            ours.megabytes,
            sum(run.megabytes for run in peers[fastest]),
            peer_name,
            goal=1,
        ),
    ]
