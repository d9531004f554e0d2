"""The parts of a qualification that measure time and memory."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from statistics import median

import child
from cases import get_sampling_case, network_cases
from kernel_profile import write_profile
from qualification.context import Context, Result
from row import Row
from rows import networks, proxies
from run import figure

# The GPU memory that the manual promises is enough, in MB.
TRAINING_MEMORY_LIMIT = 16_000
HESSIAN_MEMORY_LIMIT = 40_000


def compile_peers(context: Context) -> Result:
    """Fills PyTorch's compilation cache for the timed parts, all at once, as each takes minutes."""
    bench = context.bench
    requests = [
        networks.request_for(bench, sized, work) | {"mode": mode, "compile_only": True}
        for case in (network_cases(bench)[0], proxies.get_case(bench))
        for work, sized in (("train", case), ("sample", get_sampling_case(bench, case)))
        for mode in bench.peer_modes
        if mode != "eager"
    ]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda request: child.run(child.peer("network"), request), requests))
    return Result(f"{len(runs)} graphs compiled", {"seconds": [run.seconds for run in runs]})


def summarise_rows(rows: list[Row]) -> Result:
    time, memory = rows[0], rows[-1]
    return Result(
        f"{figure(time.ours)} {time.unit} against {figure(time.peer)}: {figure(time.ratio, 'x')} "
        f"({time.peer_name}); {memory.case.split(', peak ')[-1]} {figure(memory.ours)} MB against "
        f"{figure(memory.peer)}",
        {"rows": [asdict(row) | {"ratio": row.ratio} for row in rows]},
    )


def require_memory(context: Context, result: Result, megabytes: float, limit: int) -> Result:
    if context.on_gpu and megabytes > limit:
        raise RuntimeError(f"{result.summary}, but the limit on memory is {limit:,} MB")
    return result


def time_training(context: Context) -> Result:
    rows = networks.training(context.bench)
    return require_memory(context, summarise_rows(rows), rows[-1].ours, TRAINING_MEMORY_LIMIT)


def time_sampling(context: Context) -> Result:
    return summarise_rows(networks.sampling(context.bench))


def time_proxies(context: Context) -> Result:
    return summarise_rows(proxies.measure(context.bench))


def time_hessian(context: Context) -> Result:
    # Lanczos allocates its whole basis at the start, so a few products reach its peak memory.
    settings = ["hessian.probes=0", "hessian.max_products=20"]
    if not context.on_gpu:
        settings += ["hessian.batch=2", "hessian.eigenvalues=2", "hessian.max_products=2"]
    answer = context.ask_driver("hessian", settings)
    write_profile(context.bench, "hessian-shape", answer)
    milliseconds, megabytes = 1e3 * median(answer["calls"]), answer.get("device_megabytes", 0)
    result = Result(
        f"{figure(milliseconds)} ms a product of {128 if context.on_gpu else 2} examples"
        + (f"; Lanczos peaks at {figure(megabytes)} MB" if context.on_gpu else ""),
        {"product_milliseconds": milliseconds, "device_megabytes": megabytes},
    )
    return require_memory(context, result, megabytes, HESSIAN_MEMORY_LIMIT)


def time_scoring(context: Context) -> Result:
    image_count = 1000 if context.on_gpu else 8
    weights = context.bench.scratch / "random-inception.pth"
    answer = context.ask_driver("scoring", [], weights=str(weights), count=image_count)
    write_profile(context.bench, "scoring-shape", answer)
    if not isinstance(answer["value"], float):
        raise RuntimeError("the FID is not finite")
    seconds = median(answer["calls"])
    return Result(
        f"{figure(seconds)} s for the FID of {image_count:,} images, with random Inception weights",
        {"seconds": seconds, "image_count": image_count},
    )
