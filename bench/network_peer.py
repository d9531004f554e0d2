"""Times PyTorch's training step, sampler or whole proxies."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from peer_model import Model, prepare
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

Request = dict[str, Any]


def time_call(call: Callable[[], object], model: Model) -> float:
    start = time.perf_counter()
    call()
    model.wait()
    return time.perf_counter() - start


def profile_kernels(call: Callable[[], object], model: Model) -> list[tuple[str, float]]:
    """As profile_kernels in driver.hpp."""
    on_gpu = model.device == "cuda"
    with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as trace:
        time_call(call, model)
    device_type = DeviceType.CUDA if on_gpu else DeviceType.CPU
    events = [event for event in trace.events() if event.device_type == device_type]
    events.sort(key=lambda event: event.time_range.start)
    return [(event.name, event.time_range.elapsed_us()) for event in events]


def count_flops(request: Request) -> int:
    """Of one step, with every convolution done directly."""
    model = Model(request | {"mode": "eager", "batch": 1, "graph": False})
    with FlopCounterMode(display=False) as counter:
        model.trainer()() if request["work"] == "train" else model.make_sampler()(1)
    return int(counter.get_total_flops() * request["batch"])


def measure_steps(request: Request) -> Request:
    model = Model(request)
    start = time.perf_counter()
    run_steps: Callable[[int], object]
    if request["work"] == "train":
        step = model.trainer()

        def run_steps(step_count: int) -> None:
            for _ in range(step_count):
                step()

    elif request["sampler"] == "ancestral":
        run_steps = model.make_sampler()
    else:
        from peer_samplers import Sampler

        run_steps = Sampler(model, request["sampler"])

    def call() -> None:
        run_steps(request["steps"])

    time_call(call, model)
    result: Request = {"warm_up": time.perf_counter() - start, "calls": []}
    if model.device == "cuda":  # as time_calls in driver.hpp
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    while sum(result["calls"]) < request["seconds"] or len(result["calls"]) < 3:
        result["calls"].append(time_call(call, model))
    result["evaluations"] = getattr(run_steps, "evaluations", request["steps"])
    if request["profile"]:
        result["kernels"] = profile_kernels(call, model)
    return result


def score_proxy(model: Model, sample: Callable[[int], torch.Tensor], request: Request) -> None:
    """The work of SHAPE's scores, with placeholders for the real images' statistics."""
    widths = [model.shape[0], 32, 48, 64]
    weights = [
        torch.randn(b, a, 3, 3, device=model.device)
        for a, b in zip(widths, widths[1:], strict=False)
    ]
    rows = []
    for _ in range(request["samples"] // model.batch):
        h, means = sample(request["sample_steps"]), []
        for layer, weight in enumerate(weights):
            h = torch.conv2d(h, weight, None, 2 if layer else 1, 1).relu_()
            means.append(h.mean((2, 3)))
        rows.append(torch.cat(means, 1))
    torch.linalg.eigvalsh(torch.cat(rows).double().T.cov().cpu())
    for _ in range(2 * request["validation"] // model.batch):
        sample(1)


def wait_for_processes(directory: Path, process_count: int, index: int) -> None:
    (directory / str(index)).touch()
    while len(list(directory.iterdir())) < process_count:
        time.sleep(0.01)


def measure_proxies(request: Request) -> Request:
    """Trains `lanes` proxies side by side, each on its own stream, and then scores each."""
    steps = [Model(request).trainer() for _ in range(request["lanes"])]
    scored = Model(request | {"work": "sample", "batch": request["sample_batch"]})
    sample = scored.make_sampler()

    def run(step_count: int) -> None:
        for _ in range(step_count):
            for step in steps:
                step()
        for _ in steps:
            score_proxy(scored, sample, request)

    time_call(lambda: run(1), scored)
    wait_for_processes(Path(request["barrier"]), request["processes"], request["index"])
    return {"calls": [time_call(lambda: run(request["steps"]), scored)]}


def main() -> None:
    request = json.load(sys.stdin)
    prepare(request)
    if request.get("compile_only"):
        model = Model(request | {"graph": False})
        model.trainer()() if request["work"] == "train" else model.make_sampler()(1)
        return
    result = measure_proxies(request) if request["work"] == "proxy" else measure_steps(request)
    if request["device"] == "cuda":
        result["device_megabytes"] = torch.cuda.max_memory_reserved() / 1e6
    if request["work"] != "proxy":
        result["flops"] = count_flops(request)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
