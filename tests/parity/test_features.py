"""Feature networks and distances against torch-fidelity, pytorch-fid, Pillow and transformers."""

import itertools
from collections import OrderedDict

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from pytorch_fid.fid_score import calculate_frechet_distance
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.interpolate_compat_tensorflow import interpolate_bilinear_2d_like_tensorflow1x
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric
from torch_fidelity.metric_prc import prc_features_to_metric
from torchvision import transforms
from transformers import Dinov2Config, Dinov2Model

SIZES = [(32, 32), (28, 45), (224, 299), (333, 500), (256, 256), (1, 1)]


class Ours:
    """The probe, with tensors for arguments and results."""

    def __init__(self, probe, folder):
        self.probe = probe
        self.files = (str(folder / f"array{i}-") for i in itertools.count())

    def ask(self, ask, **request):
        for key, value in request.items():
            if torch.is_tensor(value):
                request[key] = {"file": next(self.files), "shape": list(value.shape)}
                value.numpy().tofile(request[key]["file"])
            elif not isinstance(value, int):
                request[key] = str(value)
        return self.probe("features", {"ask": ask, "output": next(self.files), **request})

    @staticmethod
    def load(array):
        return torch.from_numpy(np.fromfile(array["file"], np.float32)).view(array["shape"])

    def resize(self, network, pictures, size):
        return self.load(self.ask("resize", network=network, pictures=pictures, size=size))

    def extract(self, network, weights, pictures, **more):
        answer = self.ask("extract", network=network, weights=weights, pictures=pictures, **more)
        return [self.load(table) for table in answer["tables"]]


@pytest.fixture(scope="module")
def ours(probe, tmp_path_factory):
    return Ours(probe, tmp_path_factory.mktemp("arrays"))


def pictures(count, height=32, width=32, seed=0, grain=0.1):
    """Blotches with grain, and some pixels at either end of the range."""
    torch.manual_seed(seed)
    smooth = torch.nn.functional.interpolate(
        torch.randn(count, 3, 4, 4), (height, width), mode="bicubic"
    )
    values = 0.5 + 0.3 * smooth + grain * torch.randn_like(smooth)
    return (255 * values.clamp(0, 1)).byte().permute(0, 2, 3, 1).contiguous()


def worst_error(ours, theirs):
    return ((ours - theirs).norm(dim=1) / theirs.norm(dim=1)).max().item()


@pytest.mark.parametrize("size", SIZES)
def test_resizing_matches_tensorflow_and_pillow(ours, size):
    batch = pictures(1, *size, grain=0.5)
    bilinear = interpolate_bilinear_2d_like_tensorflow1x(
        batch.permute(0, 3, 1, 2).float(), (299, 299), align_corners=False
    )
    assert (ours.resize("inception", batch, 299) - bilinear).abs().max() < 1e-4
    bicubic = Image.fromarray(batch[0].numpy()).resize((224, 224), Image.Resampling.BICUBIC)
    assert np.array_equal(ours.resize("dinov2", batch, 224)[0].permute(1, 2, 0), bicubic)


@pytest.fixture(scope="module")
def inception(ours, tmp_path_factory):
    """torch-fidelity's network, and its weights in a file laid out like the published one.

    They are random, but BatchNorm has seen pictures, so every layer is alive.
    """
    weights = tmp_path_factory.mktemp("inception") / "weights.pth"
    ours.ask("write_weights", network="inception", weights=weights)
    network = FeatureExtractorInceptionV3("inception", ["2048"], str(weights))
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.bias += 0.5
    network.train()(pictures(6, seed=9).permute(0, 3, 1, 2))
    torch.save(dict(network.state_dict()), weights, _use_new_zipfile_serialization=False)
    return network.eval(), weights


def inception_features(network, batch):
    spatial = []
    with network.Mixed_6d.branch1x1.register_forward_hook(
        lambda _module, _input, output: spatial.append(output[:, :7].permute(0, 2, 3, 1).flatten(1))
    ):
        pooled = [network(part.permute(0, 3, 1, 2))[0] for part in batch.split(4)]
    return torch.cat(pooled), torch.cat(spatial)


def fidelity_frechet(a, b):
    statistics = [fid_features_to_statistics(table.double()) for table in (a, b)]
    return fid_statistics_to_metric(*statistics, verbose=False)["frechet_inception_distance"]


def fidelity_kernel(a, b):
    size = min(len(a), len(b), 1000)
    kid = kid_features_to_metric(a.double(), b.double(), kid_subset_size=size, verbose=False)
    return kid["kernel_inception_distance_mean"], kid["kernel_inception_distance_std"]


def test_inception_features_and_their_scores_match_torch_fidelity(ours, inception):
    network, weights = inception
    batch = torch.cat([pictures(20), pictures(20, seed=1, grain=0.12)])
    tables = ours.extract("inception", weights, batch)
    for table, theirs in zip(tables, inception_features(network, batch), strict=True):
        assert worst_error(table, theirs) < 1e-4
        scores = ours.ask("distances", real=table[:20], generated=table[20:])
        real, generated = theirs.split(20)
        assert scores["frechet"] == pytest.approx(fidelity_frechet(real, generated), rel=1e-4)
        assert scores["kernel"] == pytest.approx(fidelity_kernel(real, generated)[0], abs=1e-6)
        coverage = prc_features_to_metric(generated, real, verbose=False)
        assert scores["precision"] == pytest.approx(coverage["precision"])
        assert scores["recall"] == pytest.approx(coverage["recall"])


def test_inception_reads_a_state_dict_with_views_and_parameters(ours, inception, tmp_path):
    network, _ = inception
    state = network.state_dict(keep_vars=True)
    assert isinstance(state, OrderedDict) and state._metadata
    for key, value in state.items():
        if value.dim() == 4:
            state[key] = value.permute(2, 3, 1, 0).contiguous().permute(3, 2, 0, 1)
    torch.save(state, tmp_path / "views.pth", _use_new_zipfile_serialization=False)
    batch = pictures(2, 320, 90)
    pooled, _ = ours.extract("inception", tmp_path / "views.pth", batch)
    assert worst_error(pooled, inception_features(network, batch)[0]) < 1e-4


def test_distances_between_large_tables_match_torch_fidelity_and_pytorch_fid(ours):
    torch.manual_seed(0)
    mixing = torch.randn(12, 96) / 3
    real = (torch.randn(3000, 12) @ mixing).relu()
    generated = ((0.8 * torch.randn(2500, 12) + 0.3) @ mixing).relu()
    scores = ours.ask("distances", real=real, generated=generated)

    moments = [m for t in (real.double(), generated.double()) for m in (t.mean(0), t.T.cov())]
    assert scores["frechet"] == pytest.approx(fidelity_frechet(real, generated), rel=1e-9)
    assert scores["frechet"] == pytest.approx(calculate_frechet_distance(*moments), rel=1e-9)
    # The subsets differ, so the means of 100 agree to a few standard errors.
    mean, deviation = fidelity_kernel(real, generated)
    assert scores["kernel"] == pytest.approx(mean, abs=0.5 * deviation)
    assert scores["kernel_deviation"] == pytest.approx(deviation, rel=0.3)
    coverage = prc_features_to_metric(generated, real, verbose=False)
    assert scores["precision"] == pytest.approx(coverage["precision"], abs=1e-6)
    assert scores["recall"] == pytest.approx(coverage["recall"], abs=1e-6)


def dinov2_features(network, batch, side=224):
    prepare = transforms.Compose(
        [
            transforms.Resize((side, side), transforms.InterpolationMode.BICUBIC),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    inputs = [prepare(Image.fromarray(p.squeeze(2).numpy()).convert("RGB")) for p in batch]
    with torch.inference_mode():
        return network(torch.stack(inputs)).pooler_output


def test_dinov2_matches_transformers_with_the_published_weights(ours):
    weights = hf_hub_download("facebook/dinov2-small", "model.safetensors")
    network = Dinov2Model.from_pretrained("facebook/dinov2-small")
    for batch in pictures(6), pictures(2, 250, 300), pictures(2, 28, 28)[..., :1]:
        (table,) = ours.extract("dinov2", weights, batch)
        assert worst_error(table, dinov2_features(network, batch)) < 1e-4
    (table,) = ours.extract("dinov2", weights, pictures(3), grid=7)
    assert worst_error(table, dinov2_features(network, pictures(3), 98)) < 1e-4


def test_dinov2_takes_its_size_from_the_file(ours, tmp_path):
    weights = tmp_path / "model.safetensors"
    ours.ask("write_weights", network="dinov2", weights=weights)
    config = Dinov2Config(
        hidden_size=128, num_hidden_layers=2, num_attention_heads=2, mlp_ratio=2, image_size=70
    )
    network = Dinov2Model.from_pretrained(tmp_path, config=config)
    (table,) = ours.extract("dinov2", weights, pictures(3))
    assert worst_error(table, dinov2_features(network, pictures(3))) < 1e-5
