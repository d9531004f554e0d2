"""Training and sampling in PyTorch, as an expert would write them."""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import torch
from plain_dit import PlainDiT
from plain_unet import PlainUNet

CHANNELS_LAST = torch.channels_last


def prepare(request: Mapping[str, Any]) -> None:
    torch.set_num_threads(request["threads"])
    torch.backends.cudnn.benchmark = True
    # Freezing lets oneDNN keep its own layout of the weights.
    torch._inductor.config.freezing = request["device"] == "cpu"


def compiled(function: Callable[..., torch.Tensor], mode: str) -> Callable[..., torch.Tensor]:
    return function if mode == "eager" else torch.compile(function, mode=mode, dynamic=False)


class Model:
    """The network and its data, both on the device.

    On a GPU it computes in bf16, and replays each whole step as one CUDA graph on its own stream.
    """

    def __init__(self, request: Mapping[str, Any]) -> None:
        self.device, self.mode, self.batch = request["device"], request["mode"], request["batch"]
        self.shape = (request["channels"], request["size"], request["size"])
        self.backbone: torch.nn.Module
        if request.get("diffusers"):
            from unets import UNet

            self.backbone = UNet(self.shape[0], request["network"])
        elif request["network"].get("backbone") == "dit":
            self.backbone = PlainDiT(self.shape[0], request["network"])
        else:
            self.backbone = PlainUNet(self.shape[0], request["network"])
        self.backbone.to(self.device, memory_format=CHANNELS_LAST)
        self.images = torch.randint(256, (512, *self.shape), dtype=torch.uint8, device=self.device)
        self.alpha_bar = (1 - torch.linspace(1e-4, 0.02, 1000, device=self.device)).cumprod(0)
        self.stream = torch.cuda.Stream() if self.device == "cuda" else None
        self.uses_graph = self.stream is not None and request.get("graph", True)
        if request["work"] == "sample":
            self.backbone.eval().requires_grad_(False)
            if self.device == "cuda":
                self.backbone.bfloat16()

    def capture_graph(self, step: Callable[[], None]) -> Callable[[], None]:
        """Returns what replays `step`, which must work in place on the same tensors."""
        if not self.uses_graph:
            return step
        self.wait()
        with torch.cuda.stream(self.stream):
            for _ in range(3):
                step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            step()

        def replay() -> None:
            with torch.cuda.stream(self.stream):
                graph.replay()

        # The graph holds only the addresses of the tensors that `step` owns.
        self.captured_step = step
        return replay

    def network(self, x: torch.Tensor, timesteps: torch.Tensor) -> torch.Tensor:
        on_gpu = self.device == "cuda"
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu, cache_enabled=False):
            return self.backbone(x.contiguous(memory_format=CHANNELS_LAST), timesteps).float()

    def loss(
        self, pixels: torch.Tensor, timesteps: torch.Tensor, noise: torch.Tensor
    ) -> torch.Tensor:
        alpha_bar = self.alpha_bar[timesteps].view(-1, 1, 1, 1)
        noisy = alpha_bar.sqrt() * (pixels / 127.5 - 1) + (1 - alpha_bar).sqrt() * noise
        output = self.network(noisy, timesteps)
        if output.shape == noise.shape:
            return torch.nn.functional.mse_loss(output, noise)

        # The hybrid loss: a step's KL divergence trains the variance alone.
        guess, choice = output.chunk(2, 1)
        errors = (guess - noise).square()
        before = self.alpha_bar[(timesteps - 1).clamp(min=0)].view(-1, 1, 1, 1)
        log_ratio = (choice + 1) / 2 * ((1 - alpha_bar) / (1 - before)).log()
        spread = 1 + errors.detach() * (before / alpha_bar - 1) / (1 - before)
        return (errors + (spread * (-log_ratio).exp() + log_ratio - 1) / (2 * math.log(2))).mean()

    def draw(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        pixels = self.images[torch.randint(len(self.images), (self.batch,), device=self.device)]
        mirrored = torch.rand(self.batch, 1, 1, 1, device=self.device) < 0.5
        timesteps = torch.randint(1000, (self.batch,), device=self.device)
        return (
            pixels.flip(3).where(mirrored, pixels),
            timesteps,
            torch.randn(pixels.shape, device=self.device),
        )

    def trainer(self) -> Callable[[], None]:
        weights = list(self.backbone.parameters())
        average = [weight.detach().clone() for weight in weights]
        optimiser = torch.optim.Adam(weights, 2e-4, fused=True, capturable=self.uses_graph)
        loss = compiled(self.loss, self.mode)

        def step() -> None:
            loss(*self.draw()).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            with torch.no_grad():
                torch._foreach_lerp_(average, weights, 1e-4)

        return self.capture_graph(step)

    def ancestral_step(
        self, x: torch.Tensor, timesteps: torch.Tensor, noise: torch.Tensor
    ) -> torch.Tensor:
        now, then = self.alpha_bar[timesteps].unbind()
        clean = ((x - (1 - now).sqrt() * self.network(x, timesteps[:1])) / now.sqrt()).clamp(-1, 1)
        beta = 1 - now / then
        mean = (then.sqrt() * beta * clean + (1 - beta).sqrt() * (1 - then) * x) / (1 - now)
        return mean + (beta * (1 - then) / (1 - now)).sqrt() * noise

    def make_sampler(self) -> Callable[[int], torch.Tensor]:
        """Returns the ancestral sampler, as a function of the number of steps."""
        step_back = compiled(self.ancestral_step, self.mode)
        x = torch.randn(self.batch, *self.shape, device=self.device)
        pair = torch.tensor([999, 998], device=self.device)

        @torch.no_grad()
        def step() -> None:
            x.copy_(step_back(x, pair, torch.randn_like(x)))

        replay = self.capture_graph(step)

        def sample(step_count: int) -> torch.Tensor:
            with torch.cuda.stream(self.stream) if self.stream else nullcontext():
                timesteps = torch.linspace(999, 0, step_count + 1, device=self.device).long()
                x.normal_()
                for index in range(step_count):
                    pair.copy_(timesteps[index : index + 2])
                    replay()
                images = x.clone()
            self.wait()
            return images

        return sample

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()
