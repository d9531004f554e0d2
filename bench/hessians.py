"""The Hessian that a run's `hessian` stage analysed, in PyTorch."""

import json
import subprocess
import tomllib
from pathlib import Path

import h5py
import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch.nn.attention import SDPBackend, sdpa_kernel
from unets import UNet


class Problem(torch.nn.Module):
    """The stage's weights and first batch. Called with anything, it gives the network's output."""

    def __init__(self, build: Path, target: Path, device: str = "cpu") -> None:
        super().__init__()
        with h5py.File(target / "hessian.h5") as file:
            settings, step, schedule = (file.attrs[key] for key in ("settings", "step", "schedule"))
        request = {"ask": "batch", "settings": settings.splitlines(), "schedule": schedule}
        answer = subprocess.check_output(
            build / "tests/model_probe", input=json.dumps(request).encode()
        )
        self.x, self.timesteps, self.noise = (
            torch.tensor(array["values"], device=device).view(array["shape"])
            for array in json.loads(answer)
        )
        self.unet = UNet(self.x.shape[1], tomllib.loads(settings)["target"])
        self.unet.load_checkpoint(target / f"checkpoint-{step:09}.h5")
        self.to(device).eval()
        self.products = 0

    def forward(self, _: object = None) -> torch.Tensor:
        with sdpa_kernel(SDPBackend.MATH):  # the fused kernels have no second derivative
            return self.unet(self.x, self.timesteps)

    def operator(self) -> LinearOperator:
        """It builds the gradient's graph once, for all products."""
        weights = list(self.parameters())
        loss = torch.nn.functional.mse_loss(self(), self.noise)
        gradient = torch.autograd.grad(loss, weights, create_graph=True)
        sizes = [weight.numel() for weight in weights]

        def times(vector: np.ndarray) -> np.ndarray:
            self.products += 1
            pieces = torch.from_numpy(vector).to(self.x).flatten().split(sizes)
            direction = [
                piece.view(weight.shape) for piece, weight in zip(pieces, weights, strict=True)
            ]
            product = torch.autograd.grad(gradient, weights, direction, retain_graph=True)
            return torch.cat([piece.flatten() for piece in product]).cpu().numpy()

        return LinearOperator((sum(sizes), sum(sizes)), times, dtype=np.float32)

    def by_scipy(self, count: int, tolerance: float) -> np.ndarray:
        operator = self.operator()
        start = np.random.default_rng(0).standard_normal(operator.shape[0], np.float32)
        values = eigsh(operator, count, tol=tolerance, v0=start, return_eigenvectors=False)
        return values[np.argsort(-abs(values))]

    def by_pyhessian(self, count: int, tolerance: float) -> np.ndarray:
        from pyhessian import hessian

        solver = hessian(self, torch.nn.MSELoss(), (self.x, self.noise), cuda=self.x.is_cuda)
        return np.array(solver.eigenvalues(maxIter=100, tol=tolerance, top_n=count)[0])
