"""A training step and a sampling step from inside, against eager and compiled PyTorch."""

from dataclasses import asdict
from statistics import median
from typing import Any

import child
import machine
from cases import TARGET, Case, describe_mode, get_sampling_case, network_cases
from kernel_profile import write_profile
from row import Bench, Row

DIT_S2 = {"backbone": "dit", "dit.width": 384, "dit.depth": 12, "dit.heads": 6, "dit.patch": 2}
ADM_64 = TARGET | {"backbone": "adm", "channels": 192, "blocks": 3, "attention_levels": [1, 2, 3]}
# The fewest steps in which each does all that it can do.
SAMPLER_STEPS = {"ancestral": 2, "ddim": 2, "heun": 3, "langevin": 6, "dpm-solver": 3}


def request_for(bench: Bench, case: Case, work: str, sampler: str = "ancestral") -> dict[str, Any]:
    steps = 1 if work == "train" else SAMPLER_STEPS[sampler]
    return asdict(case) | {
        "work": work,
        "sampler": sampler,
        "settings": [*case.settings(bench), f"sample.sampler={sampler}"],
        "device": bench.device,
        "threads": bench.threads,
        "steps": 21 if bench.device == "cuda" else steps,  # whole levels of Langevin's
        "seconds": 2,
        "diffusers": work == "sample" and bench.has_diffusers,
        "profile": bench.profile_directory is not None,
    }


def megabytes(run: child.Finished) -> float:
    return float(run.answer.get("device_megabytes", run.megabytes))


def modelled(milliseconds: float, parameters: int) -> list[Row]:
    """A ring sums float32 gradients under the backward pass, but for the last bucket of 16 MiB."""
    rows = []
    for link, bytes_a_second in (("NVLink at 200 GB/s", 200e9), ("a network at 25 GB/s", 25e9)):
        whole, last = (1e3 * 2 * 7 / 8 * size / bytes_a_second for size in (4 * parameters, 2**24))
        step = max(milliseconds + last, milliseconds / 3 + whole)
        rows.append(Row("Training, MODELLED", f"8 GPUs of 16 images, {link}", "ms a step", step))
    return rows


def compare(
    bench: Bench, case: Case, work: str, title: str, sampler: str = "ancestral"
) -> list[Row]:
    request = request_for(bench, case, work, sampler)
    ours = child.run(child.driver(bench, "network"), request)
    peers = {
        mode: child.run(machine.tuned(child.peer("network")), request | {"mode": mode})
        for mode in bench.peer_modes
    }

    def milliseconds(run: child.Finished) -> float:
        """A step of sampling is one call of the network, and the sampler's work round it."""
        return float(1e3 * median(run.answer["calls"]) / run.answer["evaluations"])

    library = "diffusers" if request["diffusers"] else "PyTorch"
    fastest = min(peers, key=lambda mode: milliseconds(peers[mode]))
    share = peers[fastest].answer["flops"] / (milliseconds(ours) / 1e3) / machine.peak_flops(bench)
    for side, run in (("shape", ours), ("peer", peers[fastest])):
        write_profile(bench, f"{title.lower()}-{side}", run.answer)
    rows = [
        Row(
            title,
            str(case),
            "ms a step",
            milliseconds(ours),
            milliseconds(peer),
            f"{library}, {describe_mode(bench, mode)}",
            goal=2 if bench.device == "cuda" else 1.5 if mode == "eager" else 1,
            share=share,
            note=f"warm-up {ours.answer['warm_up']:.1f} s against {peer.answer['warm_up']:.1f} s; "
            f"the limit is {machine.peak_flops(bench) / 1e9:,.0f} GFLOP/s",
        )
        for mode, peer in peers.items()
    ]
    rows.append(
        Row(
            title,
            f"{case}, peak memory",
            "MB",
            megabytes(ours),
            megabytes(peers[fastest]),
            f"{library}, {describe_mode(bench, fastest)}",
            goal=1,
        )
    )
    if work == "train" and bench.device == "cuda" and case.batch == 16:
        rows += modelled(milliseconds(ours), ours.answer["parameters"])
    return rows


def backbone_cases(bench: Bench) -> list[Case]:
    """On a GPU they count as wide, because compiling their peers takes minutes of an allocation."""
    on_gpu = bench.device == "cuda"
    if on_gpu and not bench.wide:
        return []
    learned = {"learned_variance": True}
    return [
        Case("DiT-S/2", DIT_S2 | learned, batch=128 if on_gpu else 8, channels=4),
        Case("ADM-64", ADM_64 | learned, batch=32 if on_gpu else 2, size=64),
    ]


def training(bench: Bench) -> list[Row]:
    cases = network_cases(bench) + backbone_cases(bench)
    return [row for case in cases for row in compare(bench, case, "train", "Training")]


def sampling(bench: Bench) -> list[Row]:
    cases = [get_sampling_case(bench, case) for case in network_cases(bench)]
    rows = [row for case in cases for row in compare(bench, case, "sample", "Sampling")]
    for sampler in list(SAMPLER_STEPS)[1:] if bench.has_diffusers else []:
        rows += compare(bench, cases[0], "sample", f"Sampling, {sampler}", sampler)
    return rows
