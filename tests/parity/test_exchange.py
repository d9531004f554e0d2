"""Export and import against diffusers itself, betas files against NumPy, and the examples."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from diffusers import DDIMPipeline, DDPMPipeline, DDPMScheduler, UNet2DModel
from PIL import Image
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).parents[2]
TINY = ROOT / "tests/stored/tiny.toml"
WEIGHTS = "unet/diffusion_pytorch_model.safetensors"
SEED, SAMPLING = 42, 5


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


@pytest.fixture(scope="module")
def shape(build):
    def run(*arguments, program="shape"):
        command = [build / "bin" / program, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run


@pytest.fixture(scope="module")
def stage(shape):
    return lambda name, run, *rest: shape("--stage", name, "--run", run, *rest, program="shape_mpi")


def sampling_noise(step, shape):
    """What base/random.hpp gives the sampler: Philox4x32-10, then Box and Muller's transform."""
    count, channels, height, width = shape
    image, block = np.indices((count, channels * height * width // 4), np.uint64)
    a, b, c, d = block, image, np.full_like(block, step), np.zeros_like(block)
    low = 0xFFFFFFFF
    for turn in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        key0, key1 = (SEED + turn * 0x9E3779B9) & low, (SAMPLING + turn * 0xBB67AE85) & low
        a, b, c, d = second >> 32 ^ b ^ key0, second & low, first >> 32 ^ d ^ key1, first & low
    u = ((np.stack([a, b, c, d], -1) >> 9) + 0.5) / 2**23
    pairs = np.sqrt(-2 * np.log(u[..., ::2])) * np.exp(2j * np.pi * u[..., 1::2])
    normals = np.ascontiguousarray(pairs).view(float).reshape(count, height, width, channels)
    return torch.tensor(normals, dtype=torch.float32).permute(0, 3, 1, 2)


def assert_same_images(monkeypatch, pipeline, samples, steps, **options):
    with h5py.File(samples) as file:
        ours = file["images"][:].astype(float)
    turns = iter(range(steps + 1))
    for module in ("pipelines.ddpm.pipeline_ddpm", "pipelines.ddim.pipeline_ddim"):
        target = f"diffusers.{module}.randn_tensor"
        monkeypatch.setattr(target, lambda shape, **_: sampling_noise(next(turns), shape))
    target = "diffusers.schedulers.scheduling_ddpm.randn_tensor"
    monkeypatch.setattr(target, lambda shape, **_: sampling_noise(next(turns), shape))
    theirs = pipeline(len(ours), num_inference_steps=steps, output_type="np", **options).images
    assert ((ours > 0) & (ours < 255)).mean() > 0.2, "clipped pixels would agree anyway"
    # Half a level of grey is our rounding to bytes.
    assert np.abs(255 * theirs - ours).max() < 0.55


@pytest.fixture(scope="module")
def trained(stage, tmp_path_factory):
    """A run on oblong images, under betas from a file that has since gone."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "images").mkdir()
    for i, pixels in enumerate(np.random.default_rng(0).integers(64, 192, (20, 8, 12, 3), "u1")):
        Image.fromarray(pixels).save(folder / f"images/{i}.png")
    np.save(folder / "mine.npy", np.geomspace(1e-3, 0.3, 40))
    settings = sets(
        f"data.path={folder / 'images'}",
        "data.resolution=0",
        "diffusion.timesteps=40",
        f"target.schedules={folder / 'mine.npy'}",
        "target.multipliers=[2, 1]",
        "target.attention_levels=[1]",
        "target.head_channels=4",
        "target.steps=30",
        "target.learning_rate=3e-3",
    )
    stage("target", folder / "run", "--config", TINY, *settings)
    (folder / "mine.npy").unlink()
    return folder / "run"


def test_an_export_has_each_averaged_weight_and_no_other(shape, trained, tmp_path):
    shape("export", trained, "--diffusers", tmp_path)
    unet, report = UNet2DModel.from_pretrained(tmp_path / "unet", output_loading_info=True)
    assert not any(report.values()), report
    assert unet.config.sample_size == [8, 12]
    with h5py.File(next(trained.glob("target/*/*/model.h5"))) as model:
        assert set(model["ema"]) == set(unet.state_dict())
        for name, values in unet.state_dict().items():
            assert np.array_equal(values, model["ema"][name])


@pytest.mark.parametrize(
    ("sampler", "variance", "steps"),
    [("ancestral", "small", 7), ("ancestral", "large", 40), ("ddim", "small", 8)],
)
def test_an_export_gives_our_images_from_the_same_noise(
    shape, stage, trained, tmp_path, monkeypatch, sampler, variance, steps
):
    choice = (f"sample.sampler={sampler}", f"sample.variance={variance}", f"sample.steps={steps}")
    stage("sample", trained, *sets(*choice))
    shape("export", trained, "--diffusers", tmp_path)
    kind = DDIMPipeline if sampler == "ddim" else DDPMPipeline
    options = {"use_clipped_model_output": True} if sampler == "ddim" else {}
    samples = next(trained.glob("target/*/*/samples.h5"))
    assert_same_images(monkeypatch, kind.from_pretrained(tmp_path), samples, steps, **options)


@pytest.mark.parametrize("method", ["zero-terminal-snr", "laplace+x0-prediction"])
def test_other_methods_export_to_our_images(shape, stage, tmp_path, monkeypatch, method):
    run, out = tmp_path / "run", tmp_path / "out"
    choice = (f"target.schedules={method}", "target.steps=30", "target.learning_rate=3e-3")
    stage("target", run, "--config", TINY, *sets(*choice, "sample.steps=10"))
    stage("sample", run)
    shape("export", run, "--diffusers", out)
    samples = next(run.glob("target/*/*/samples.h5"))
    assert_same_images(monkeypatch, DDPMPipeline.from_pretrained(out), samples, 10)


def test_float_data_export_to_our_samples_in_their_units(shape, stage, tmp_path, monkeypatch):
    run, out = tmp_path / "run", tmp_path / "out"
    fields = np.random.default_rng(0).normal([0, 300, -5, 1], [1, 20, 0.1, 3], (30, 8, 8, 4))
    np.save(tmp_path / "fields.npy", fields.astype("f4"))
    choice = (f"data.path={tmp_path / 'fields.npy'}", "data.resolution=0", "sample.steps=10")
    stage("target", run, "--config", TINY, *sets(*choice, "target.schedules=v-prediction"))
    stage("sample", run)
    shape("export", run, "--diffusers", out)
    with h5py.File(next(run.glob("target/*/*/samples.h5"))) as file:
        ours = file["images"][:]

    unet = UNet2DModel.from_pretrained(out, subfolder="unet")
    scheduler = DDPMScheduler.from_pretrained(out, subfolder="scheduler")
    scheduler.set_timesteps(10)
    turns = iter(range(1, 11))
    target = "diffusers.schedulers.scheduling_ddpm.randn_tensor"
    monkeypatch.setattr(target, lambda shape, **_: sampling_noise(next(turns), shape))
    x = sampling_noise(0, (len(ours), 4, 8, 8))
    for timestep in scheduler.timesteps:
        x = scheduler.step(unet(x, timestep).sample.detach(), timestep, x).prev_sample
    units = json.loads((out / "units.json").read_text())
    np.testing.assert_allclose(units["deviation"], [1, 20, 0.1, 3], rtol=0.1)
    assert x.abs().max() > 1.5
    standardised = (ours - units["mean"]) / units["deviation"]
    np.testing.assert_allclose(standardised, x.permute(0, 2, 3, 1), atol=1e-3)


def test_betas_files_agree_with_numpy(shape, trained, tmp_path):
    betas = np.geomspace(1e-3, 0.3, 40)
    for name in ("out.npy", "out.json"):
        shape("export", trained, "--betas", tmp_path / name)
    assert np.array_equal(np.load(tmp_path / "out.npy"), betas)
    assert json.loads((tmp_path / "out.json").read_text()) == betas.tolist()
    with (tmp_path / "single.npy").open("wb") as file:
        np.lib.format.write_array(file, betas.astype("f4"), version=(2, 0))
    described = json.loads(shape("schedule", tmp_path / "single.npy", "--json"))
    assert described["betas"] == betas.astype("f4").tolist()


def save_pipeline(folder, dtype=torch.float32, **scheduler):
    torch.manual_seed(0)
    unet = UNet2DModel(
        sample_size=8,
        block_out_channels=(8, 16),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=None,
        norm_num_groups=4,
        dropout=0.25,
        norm_eps=1e-6,
        downsample_padding=0,
        flip_sin_to_cos=False,
        freq_shift=1,
    )
    unet.conv_in.bias.data[:2] = torch.tensor([3e-7, -6e-8])  # subnormal in float16
    pipeline = DDPMPipeline(unet.to(dtype), DDPMScheduler(**scheduler))
    pipeline.save_pretrained(folder)
    return pipeline


@pytest.mark.parametrize(
    ("dtype", "scheduler"),
    [
        (torch.float32, {"variance_type": "fixed_large"}),
        (torch.float16, {"beta_schedule": "squaredcos_cap_v2"}),
        (torch.bfloat16, {"beta_schedule": "scaled_linear", "beta_start": 1e-3}),
        (torch.float32, {"beta_schedule": "sigmoid", "num_train_timesteps": 50}),
        (torch.float32, {"trained_betas": [0.1, 0.5, 0.3], "num_train_timesteps": 3}),
    ],
)
def test_import_then_export_is_lossless(shape, tmp_path, dtype, scheduler):
    before = save_pipeline(tmp_path / "in", dtype, **scheduler)
    shape("import", tmp_path / "in", "--run", tmp_path / "run")
    shape("export", tmp_path / "run", "--diffusers", tmp_path / "out")
    after = DDPMPipeline.from_pretrained(tmp_path / "out")
    weights = before.unet.float().state_dict()
    torch.testing.assert_close(load_file(tmp_path / "out" / WEIGHTS), weights, rtol=0, atol=0)
    # diffusers computes its named schedules in float32.
    torch.testing.assert_close(after.scheduler.betas, before.scheduler.betas, rtol=1e-6, atol=0)
    assert after.scheduler.config.variance_type == before.scheduler.config.variance_type
    config = json.loads((tmp_path / "in/unet/config.json").read_text()) | {"attention_head_dim": 16}
    for key, value in config.items():
        assert key.startswith("_") or after.unet.config[key] == value, key


def test_an_old_pipeline_is_sampled_scored_and_analysed(shape, stage, tmp_path, monkeypatch):
    betas = {"num_train_timesteps": 20, "beta_end": 0.05, "timestep_spacing": "trailing"}
    pipeline = save_pipeline(tmp_path / "old", **betas)
    weights = load_file(tmp_path / "old" / WEIGHTS)
    renamed = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}
    for now, then in renamed.items():
        weights = {name.replace(now, then): values.clone() for name, values in weights.items()}
    save_file(weights, tmp_path / "old" / WEIGHTS)

    run = tmp_path / "run"
    shape("import", tmp_path / "old", "--run", run, "--config", TINY)
    stage("sample", run, *sets("target.schedules=imported-old", "sample.steps=5"))
    for name in ("target", "evaluate", "hessian"):
        stage(name, run)
    pipeline.unet.eval()
    assert_same_images(monkeypatch, pipeline, run / "target/imported-old/seed-42/samples.h5", 5)
    results = json.loads(shape("results", run, "--json"))
    assert results["scores"]["imported-old"]["frechet_train"]["mean"] > 0
    assert results["hessian"][0]["own"]["imported-old"]["kappa"]["mean"] >= 1


def test_the_example_trainer_resumes_and_the_example_reader_reads(shape, stage, tmp_path):
    trainer = [sys.executable, str(ROOT / "examples/train_with_diffusers.py"), "--samples", "8"]
    one_trial = ("search.trials=1", "search.baselines=[]", "search.repeats=0", "proxy.steps=20")
    settings = sets(f"search.command={json.dumps(trainer)}", *one_trial)
    run = tmp_path / "run"
    stage("search", run, "--config", ROOT / "examples/own_trainer.toml", *settings)
    folder = run / "trials/0000/seed-42"
    undisturbed = (folder / "stdout.log").read_text().splitlines()

    (folder / "checkpoint.pt").unlink()
    command = [*trainer, folder / "trial.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as stopped:
        stopped.stdout.readline()
        stopped.send_signal(signal.SIGTERM)
    assert stopped.returncode == 1
    resumed = subprocess.check_output(command, text=True).splitlines()
    assert resumed[0] != undisturbed[0]
    assert float(resumed[-1]) == pytest.approx(float(undisturbed[-1]), rel=1e-4)

    read = subprocess.check_output([sys.executable, ROOT / "examples/read_run.py", run], text=True)
    assert f"trial 0: done, score {float(undisturbed[-1]):.4g}" in read

    shape("export", run, "--diffusers", tmp_path / "out")
    scheduler = DDPMScheduler.from_pretrained(tmp_path / "out", subfolder="scheduler")
    betas = json.loads((folder / "trial.json").read_text())["betas"]
    assert torch.equal(scheduler.betas, torch.tensor(betas))
