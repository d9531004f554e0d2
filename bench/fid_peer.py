"""FID between two folders of images, by torch-fidelity with its network channels-last."""

import json
import sys
import time

import torch
from peer_model import compiled, prepare
from torch_fidelity import metric_fid, utils


def main() -> None:
    request = json.load(sys.stdin)
    prepare(request)
    torch.backends.cudnn.allow_tf32 = False
    on_gpu = request["device"] == "cuda"
    batch = 250 if on_gpu else 4  # the fastest on a CPU, whose caches it fits
    network = utils.create_feature_extractor(
        "inception-v3-compat", ["2048"], on_gpu, feature_extractor_weights_path=request["weights"]
    )
    network.to(memory_format=torch.channels_last)
    network.forward = compiled(network.forward, request["mode"])
    with torch.no_grad():
        network(torch.zeros(batch, 3, 32, 32, dtype=torch.uint8, device=request["device"]))

    options = {"cuda": on_gpu, "batch_size": batch, "cache": False, "verbose": False}
    options |= {"input1": request["real"], "input2": request["generated"]}
    began = time.perf_counter()
    moments = [metric_fid.fid_input_id_to_statistics(i, network, "2048", **options) for i in (1, 2)]
    extracted = time.perf_counter()
    [fid] = metric_fid.fid_statistics_to_metric(*moments, False).values()
    ended = time.perf_counter()
    print(json.dumps({"seconds": ended - began, "distance_seconds": ended - extracted, "fid": fid}))


if __name__ == "__main__":
    main()
