"""Uses one library as its documentation does, on whatever `import onnxruntime` gives, and times it.

Each workload imports its library, and returns a function that loads the models and returns the job.
"""

import json
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Results = dict[str, Any]  # Arrays of floats must be close, and all else equal.
Job = Callable[[], Results]


def rapidocr(inputs: Path) -> Callable[[], Job]:
    from rapidocr import RapidOCR

    def load() -> Job:
        engine = RapidOCR(params={"Global.log_level": "error"})

        def job() -> Results:
            pages = [engine(file) for file in sorted(inputs.glob("*.png"))]
            return {
                "texts": [page.txts for page in pages],
                "boxes": [page.boxes.tolist() for page in pages],
                "scores": np.concatenate([page.scores for page in pages]),
            }

        return job

    return load


def silero_vad(inputs: Path) -> Callable[[], Job]:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    speech = torch.from_numpy(np.load(inputs / "speech.npy"))

    def load() -> Job:
        model = load_silero_vad(onnx=True)
        return lambda: {
            "timestamps": get_speech_timestamps(speech, model),
            "probabilities": model.audio_forward(speech, 16000).numpy(),
        }

    return load


def piper(inputs: Path) -> Callable[[], Job]:
    from piper import PiperVoice, SynthesisConfig

    text = " ".join(json.loads((inputs / "sentences.json").read_text())[:3])
    noiseless = SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def load() -> Job:
        voice = PiperVoice.load(inputs / "voice.onnx")
        return lambda: {"audio": np.concatenate([part.audio_float_array for part in voice.synthesize(text, noiseless)])}

    return load


def fastembed(inputs: Path) -> Callable[[], Job]:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    sentences = json.loads((inputs / "sentences.json").read_text()) * 10
    TextEmbedding.add_custom_model("minilm", PoolingType.MEAN, True, ModelSource(hf="minilm"), dim=384)

    def load() -> Job:
        model = TextEmbedding("minilm", specific_model_path=str(inputs / "minilm"), local_files_only=True)
        return lambda: {"embeddings": np.stack(list(model.embed(sentences)))}

    return load


WORKLOADS = {workload.__name__: workload for workload in (rapidocr, silero_vad, piper, fastembed)}


def main(name: str, inputs: str, report: str) -> None:
    load = WORKLOADS[name](Path(inputs))
    import onnxruntime  # Like the library's own import, it is not timed.

    start = time.perf_counter()
    job = load()
    results = job()
    first = time.perf_counter()
    job()
    times = {"first": first - start, "again": time.perf_counter() - first}
    Path(report).write_bytes(pickle.dumps((onnxruntime.InferenceSession.__module__, times, results)))


if __name__ == "__main__":
    main(*sys.argv[1:])
