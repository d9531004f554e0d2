"""Sums a list of kernel launches by category and by kernel, and writes it as text."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from row import Bench

# The first pattern that matches a kernel's name gives its category.
CATEGORIES = {
    "GroupNorm": r"GroupNorm",
    "attention": r"(?i)flash|fmha|sdpa",
    "compiled by Inductor": r"^triton_",
    "convolution, weight gradient": r"wgrad",
    "convolution, input gradient": r"dgrad",
    "convolution, forward": r"fprop|convolve|conv2d|winograd",
    "matrix product": r"nvjet|gemm|gemv|cutlass|splitK",
    "cuDNN layout change": r"cudnn|nchwToNhwc|nhwcToNchw|AddPadding",
    "optimiser": r"update_weights|multi_tensor",
    "other SHAPE kernel": r"shape::kernels",
    "reduction": r"reduce_kernel",
    "copy, fill, concatenation": r"(?i)memcpy|memset|copy|CatArray|FillFunctor",
    "element-wise": r"elementwise",
}
Launches = Sequence[tuple[str, float]]  # each kernel's name and microseconds


def get_category(name: str) -> str:
    return next((key for key, pattern in CATEGORIES.items() if re.search(pattern, name)), "other")


def format_totals(
    launches: Launches, step_count: int, get_key: Callable[[str], str]
) -> Iterator[str]:
    durations = defaultdict(list)
    for name, microseconds in launches:
        durations[get_key(name)].append(microseconds / step_count)
    yield f"\n{'µs a step':>12} {'launches':>9}"
    for key in sorted(durations, key=lambda key: -sum(durations[key])):
        yield f"{sum(durations[key]):12.1f} {len(durations[key]) / step_count:9.1f}  {key}"


def write_profile(bench: Bench, name: str, answer: Mapping[str, Any]) -> None:
    """Writes NAME.txt from a driver's or a peer's answer, if `bench` asks for profiles."""
    if bench.profile_directory is None:
        return
    launches: Launches = answer["kernels"]
    if not launches:
        raise RuntimeError(f"the profiler recorded no kernel for {name}")
    step_count = answer.get("evaluations", 1)
    lines = [
        *format_totals(launches, step_count, lambda _: "all"),
        *format_totals(launches, step_count, get_category),
        *format_totals(launches, step_count, lambda kernel: kernel[:240]),
        "\nThe last step, in launch order:",
        *(
            f"{microseconds:12.1f}  {kernel[:160]}"
            for kernel, microseconds in launches[-(len(launches) // step_count) :]
        ),
    ]
    bench.profile_directory.mkdir(exist_ok=True)
    (bench.profile_directory / f"{name}.txt").write_text("\n".join(lines) + "\n")
