"""diffusers' schedulers round the peer's network, and a plain loop for Langevin's sampler."""

import torch
from diffusers import DDIMScheduler, DPMSolverMultistepScheduler, HeunDiscreteScheduler
from peer_model import Model, compiled

SCHEDULERS = {
    "ddim": DDIMScheduler,
    "heun": HeunDiscreteScheduler,
    "dpm-solver": DPMSolverMultistepScheduler,
}
STEPS_A_LEVEL = 5


class Sampler:
    """All compile the same graph, so the first fills PyTorch's cache for the others."""

    def __init__(self, model: Model, name: str) -> None:
        self.model, self.network = model, compiled(model.network, model.mode)
        self.scheduler = None if name == "langevin" else SCHEDULERS[name]()
        self.evaluations = 0

    @torch.no_grad()
    def __call__(self, steps: int) -> torch.Tensor:
        self.evaluations = 0
        x = torch.randn(self.model.batch, *self.model.shape, device=self.model.device)
        if self.scheduler is None:
            return self.langevin(x, steps)
        self.scheduler.set_timesteps(steps)
        x = x * self.scheduler.init_noise_sigma
        for timestep in self.scheduler.timesteps:
            noise = self.noise_in(self.scheduler.scale_model_input(x, timestep), float(timestep))
            x = self.scheduler.step(noise, timestep, x).prev_sample
        return x

    def noise_in(self, x: torch.Tensor, timestep: float) -> torch.Tensor:
        self.evaluations += 1
        return self.network(x.contiguous(), torch.full((1,), timestep, device=x.device)).clone()

    def langevin(self, x: torch.Tensor, steps: int, rate: float = 0.1) -> torch.Tensor:
        sigmas = (1 / self.model.alpha_bar - 1).sqrt().tolist()
        levels = (steps - 1) // STEPS_A_LEVEL + 1
        x = x * sigmas[-1]
        for step in range(steps):
            timestep = 999 * (levels - step // STEPS_A_LEVEL) // levels
            sigma = sigmas[timestep]
            noise = self.noise_in(x / (1 + sigma**2) ** 0.5, float(timestep))
            x = x.sub(noise, alpha=rate * sigma)
            x.add_(torch.randn_like(x), alpha=sigma * (2 * rate) ** 0.5)
        return x
