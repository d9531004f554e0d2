"""Finds the eigenvalues that a `hessian` stage found, with scipy or PyHessian."""

import json
import sys
import time
from pathlib import Path

import torch
from hessians import Problem


def main() -> None:
    request = json.load(sys.stdin)
    torch.set_num_threads(request["threads"])
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    problem = Problem(Path(request["build"]), Path(request["target"]), request["device"])
    if request["channels_last"]:
        problem.to(memory_format=torch.channels_last)
    began = time.perf_counter()
    solve = problem.by_scipy if request["solver"] == "scipy" else problem.by_pyhessian
    values = solve(request["count"], request["tolerance"])
    seconds = time.perf_counter() - began
    print(json.dumps({"seconds": seconds, "values": values.tolist(), "products": problem.products}))


if __name__ == "__main__":
    main()
