"""Times a full-size model with its inputs and outputs on the device, and saves the time of each step."""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from gpu_check.library import DEVICES, Model, Output, view_at
from gpu_check.networks import median_ms
from gpu_check.small_models.builder import Feed
from gpu_check.subjects import TOLERANCES, distance, full_size_feed, model_file


def time_in_place(model: Model, feed: Feed, device: str) -> float:
    """On PyTorch's tensors and stream. The answers must be those of a run from the CPU's memory."""
    answers = model.run(feed)
    inputs = {name: torch.tensor(values, device=device) for name, values in feed.items()}
    outputs = [torch.full(answer.shape, np.nan, device=device) for answer in answers]
    stream = torch.get_device_module(device).Stream()
    run = model.bound(
        {name: view_at(tensor.data_ptr(), feed[name], device) for name, tensor in inputs.items()},
        [Output(tensor.data_ptr(), tensor.nbytes, DEVICES[device]) for tensor in outputs],
        stream.cuda_stream if device == "cuda" else 0,
    )
    milliseconds = median_ms(run, device)
    error = distance([tensor.cpu().numpy() for tensor in outputs], answers)
    if error > TOLERANCES["f16"]:
        sys.exit(f"outputs on the device differ by {error:.1e} from those in the CPU's memory")
    return milliseconds


def main(models: str, name: str, batch: str, device: str, peer: str) -> None:
    file, precision = model_file(Path(models), name), "f16" if device == "cuda" else "f32"
    feed = full_size_feed(name, int(batch), np.random.default_rng(0))
    model = Model(file, device, precision)
    plain = time_in_place(model, feed, device)
    steps = [model.profile(feed) for _ in range(3)][-1]
    Path("profile.json").write_text(json.dumps({"device": model.device, "steps": steps}, indent=1))
    launches = sum(step["device"] == "cuda" and step["operation"] != "Download" for step in steps)
    times = f"sprat {plain:.3f} ms in {launches} launches"
    print(f"{times}; torch.compile {peer}")  # In case the rest fails.
    overlapped = time_in_place(Model(file, device, precision, enabled="early-launch,branches"), feed, device)
    print(f"{times}, {overlapped:.3f} ms overlapped; torch.compile {peer}")


if __name__ == "__main__":
    main(*sys.argv[1:])
