"""Tunes a model at f16, saves each candidate's time as it comes, and checks the tuned model's answers."""

import sys
from pathlib import Path

import numpy as np

from gpu_check.library import Model, set_log_sink
from gpu_check.subjects import BATCHES, TOLERANCES, distance, subject


def main(models: str, name: str, batch: str) -> None:
    tuned = subject(Path(models), name)
    feed = tuned.feeds(np.random.default_rng(0))[BATCHES.index(int(batch))]
    answers = Model(tuned.file, "cpu").run(feed)
    model = Model(tuned.file, "cuda", "f16", tune=True)
    candidates = []
    with Path("candidates.txt").open("w", buffering=1) as file:
        print(model.device, file=file)

        def note(message: str) -> None:
            if message.startswith("tuning: "):
                candidates.append(message)
                print(message.removeprefix("tuning: "), file=file)

        set_log_sink(note)
        error = max(distance(model.run(feed), answers) for _ in range(2))
    print(f"{len(candidates)} candidates were timed; the error is {error:.1e}")
    sys.exit(error > TOLERANCES["f16"] * tuned.leeway)


if __name__ == "__main__":
    main(*sys.argv[1:])
