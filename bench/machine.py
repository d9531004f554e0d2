"""What the machine can do, and how PyTorch is run on it."""

import platform
import re
import time
from functools import cache
from pathlib import Path

from child import Command
from row import Bench


def describe(bench: Bench) -> str:
    import torch

    if bench.device == "cuda":
        name = torch.cuda.get_device_name()
    else:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        name = f"{bench.threads} threads of {model[1] if model else platform.machine()}"
    return f"{name}; PyTorch {torch.__version__}"


def tuned(command: Command) -> Command:
    """With glibc keeping freed memory, as SHAPE has it do; tcmalloc would give the same gain."""
    return [
        "env",
        "MALLOC_MMAP_MAX_=0",
        f"MALLOC_TRIM_THRESHOLD_={2**31 - 1}",
        f"MALLOC_TOP_PAD_={2**26}",
        *command,
    ]


@cache
def peak_flops(bench: Bench) -> float:
    """The best rate of one large product in bf16 on a GPU, or of one convolution on a CPU."""
    import torch

    torch.set_num_threads(bench.threads)
    on_gpu = bench.device == "cuda"
    if on_gpu:
        a = b = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    else:
        a, b = (torch.randn(shape).to_mkldnn() for shape in ((16, 256, 34, 34), (256, 256, 3, 3)))
    best = float("inf")
    for _ in range(8):
        began = time.perf_counter()
        (a @ b)[0, 0].item() if on_gpu else torch.conv2d(a, b)
        best = min(best, time.perf_counter() - began)
    return (2 * 8192**3 if on_gpu else 2 * 16 * 32 * 32 * 256 * 256 * 9) / best
