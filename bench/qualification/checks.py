"""The parts of a qualification that pass or fail. Each returns its figures, or raises."""

import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import child
from cases import options
from qualification.context import Context, Result

BACKBONES = {
    "unet": [],
    "adm": ["target.backbone=adm", "target.learned_variance=true"],
    "dit": ["target.backbone=dit", "target.learned_variance=true"],
}
# These use only the CPU, and take longer than all other tests together.
SLOW_CPU_TESTS = "Hessian.LanczosMatchesADenseSolverOnAWholeUNet"
# A CPU has no fast path in 16 bits, so it checks narrow networks.
NARROW_TARGET = ["target.channels=32", "target.dit.width=48", "target.dit.depth=2"]
# Relative to the distance that training moved. Gradients that are averaged twice, or not reduced,
# give 0.5 or more.
ALL_REDUCE_TOLERANCE = 0.02


def run_tests(context: Context) -> Result:
    environment = os.environ | ({"SHAPE_REQUIRE_GPU": "1"} if context.on_gpu else {})

    def run_suite(program: Path) -> tuple[int, int]:
        report = context.bench.scratch / f"{program.name}.json"
        process = subprocess.run(
            [
                program,
                f"--gtest_filter=-{SLOW_CPU_TESTS}",
                "--gtest_brief=1",
                f"--gtest_output=json:{report}",
            ],
            env=environment | {"OMP_NUM_THREADS": "2"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(f"{program.name} exited with {process.returncode}:\n{process.stdout}", flush=True)
        if process.returncode != 0:
            return process.returncode, 0
        suites = json.loads(report.read_text())["testsuites"]
        return 0, sum(t["result"] == "COMPLETED" for suite in suites for t in suite["testsuite"])

    programs = sorted((context.bench.build / "tests").iterdir())
    with ThreadPoolExecutor(max(context.bench.threads // 2, 2)) as pool:
        outcomes = dict(zip(programs, pool.map(run_suite, programs), strict=True))
    if failed := [program.name for program, (status, _) in outcomes.items() if status != 0]:
        raise RuntimeError(f"these suites failed: {', '.join(failed)}")
    test_count = sum(count for _, count in outcomes.values())
    return Result(f"{test_count} tests in {len(programs)} suites", {"test_count": test_count})


def check_startup(context: Context) -> Result:
    precisions = ["float32", "fp16"] + (["bf16"] if context.device.get("has_bf16", True) else [])

    def check(case: tuple[str, str]) -> float:
        backbone, precision = case
        settings = [*BACKBONES[backbone], f"precision={precision}", "threads=2"]
        settings += [] if context.on_gpu else NARROW_TARGET
        return float(context.ask_driver("startup", settings)["difference"])

    cases = [(backbone, precision) for backbone in BACKBONES for precision in precisions]
    with ThreadPoolExecutor(3 if context.on_gpu else 1) as pool:
        differences = dict(zip(cases, pool.map(check, cases), strict=True))
    worst = {p: max(differences[b, p] for b in BACKBONES) for p in precisions}
    return Result(
        "U-Net, ADM and DiT are within "
        + ", ".join(f"{value:.1e} in {precision}" for precision, value in worst.items()),
        {" ".join(case): value for case, value in differences.items()},
    )


def check_all_reduce(context: Context) -> Result:
    """Trains the default target on two ranks and on one, for longer than it takes to capture."""
    step_count = 6
    settings = context.get_settings(
        "data.path=builtin",
        "data.validation=8",
        "precision=float32",
        "target.schedules=linear",
        f"target.steps={step_count}",
        "target.batch=16" if context.on_gpu else "target.batch=2",
        "sample.steps=1",
        "sample.preview=2",
        "evaluate.scores=frechet",
        f"threads={max(context.bench.threads // 2, 1)}",
    )

    def get_command(run_name: str) -> list[str | Path]:
        run = context.bench.scratch / run_name
        return ["shape_mpi", "--stage", "target", "--run", run, *options(settings)]

    launch: list[str | Path] = ["mpirun", "--oversubscribe", "--bind-to", "none"]
    for rank in range(2):
        # NCCL accepts two ranks on one GPU only if it takes them for different hosts.
        variables = [f"NCCL_HOSTID=rank{rank}", "NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1"]
        launch += [":"] if rank else []
        launch += ["-n", "1", "env", *(variables if context.device.get("count") == 1 else [])]
        launch += get_command("two")
    log = context.run_logged(*launch)
    reducer = "NCCL" if context.on_gpu else "MPI"
    if f"gradient all-reduce: {reducer}" not in log:
        raise RuntimeError(f"the two ranks did not use {reducer}")
    context.run_logged(*get_command("one"))

    actual, expected = (
        str(max((context.bench.scratch / name).glob("target/*/*/checkpoint-*.h5")))
        for name in ("two", "one")
    )
    answer = context.ask_driver("compare", [], actual=actual, expected=expected)
    differences = {key: answer[key] for key in ("weights", "first_moment")}
    summary = (
        f"after {step_count} steps over {reducer}, two ranks differ from one by "
        f"{differences['weights']:.1e} in the update and {differences['first_moment']:.1e} in "
        "Adam's first moment"
    )
    if not all(value <= ALL_REDUCE_TOLERANCE for value in differences.values()):
        raise RuntimeError(f"{summary}, but the limit is {ALL_REDUCE_TOLERANCE}")
    return Result(summary, differences)


def get_short_run_settings(context: Context) -> list[str]:
    """The default proxy and target, with few steps."""
    sizes: dict[str, tuple[Any, Any]] = {  # on a GPU, and on a CPU
        "data.limit": (0, 2000),
        "data.validation": (2000, 16),
        "search.trials": (6, 3),
        "search.initial": (4, 2),
        "search.samples": (512, 8),
        "search.sample_steps": (30, 3),
        "proxy.steps": (300, 6),
        "proxy.batch": (128, 8),
        "target.steps": (1000, 6),
        "target.batch": (128, 2),
        "sample.steps": (50, 3),
        "sample.count": (512, 8),
        "sample.preview": (64, 4),
        "hessian.batch": (8, 1),
        "hessian.probe_steps": (4, 2),
        "hessian.max_products": (12, 3),
    }
    return context.get_settings(
        f"data.path={context.data}",
        "search.baselines=cosine",
        "search.repeats=0",
        "target.schedules=best",
        'evaluate.scores=["frechet", "sparsity"]',
        "hessian.eigenvalues=2",
        "hessian.batches=1",
        "hessian.probes=1",
        "transfer.candidates=0",
        *(f"{key}={values[0 if context.on_gpu else 1]}" for key, values in sizes.items()),
    )


def run_stages(context: Context) -> Result:
    run = context.bench.scratch / "run"
    arguments: list[str | Path] = ["--run", run, *options(get_short_run_settings(context))]

    # The stop is requested at the target's halfway checkpoint, or on a CPU at its first step.
    trigger = "target/*/*/" + ("checkpoint-*.h5" if context.on_gpu else "metrics.h5")
    command = child.as_user(context.bench, "shape_mpi", "--stage", "all", *arguments)
    with subprocess.Popen(command) as process:
        while not any(run.glob(trigger)):
            if process.poll() is not None:
                raise RuntimeError(f"shape_mpi exited with {process.returncode} before the stop")
            time.sleep(0.05)
        process.send_signal(signal.SIGUSR1)
    if process.returncode != 75:
        raise RuntimeError(f"shape_mpi exited with {process.returncode}; SIGUSR1 should give 75")
    if "resuming from step" not in context.run_logged("shape_mpi", "--stage", "all", *arguments):
        raise RuntimeError("the target did not resume from its checkpoint")

    [picture] = run.glob("target/*/*/samples.png")
    shutil.copy(picture, context.output_directory / "samples.png")
    results = json.loads(
        child.run(child.as_user(context.bench, "shape", "results", run, "--json")).output
    )

    # The transfer stage trains and measures three more targets, so those are narrow and short.
    transfer = ["transfer.candidates=3", "target.steps=4", "sample.steps=2", *NARROW_TARGET]
    narrow_run = context.bench.scratch / "transfer"
    shutil.copytree(run, narrow_run, ignore=shutil.ignore_patterns("target"))
    context.run_logged(
        "shape_mpi", "--stage", "transfer", *arguments[2:], "--run", narrow_run, *options(transfer)
    )
    return Result(
        f"every stage on {Path(context.data).name}, with a stop and a resume; see samples.png",
        {"results": results},
    )
