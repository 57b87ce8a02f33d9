"""The work with PyTorch that goes on during the early stages: exporting the full-size models, and compiling its own."""

import time
from collections.abc import Iterable
from pathlib import Path

from gpu_check.children import Case, Child, script
from gpu_check.subjects import BATCHES, model_file

READY = "ready to be timed"
# Few threads, since many of these processes run beside the early stages. Freezing makes the weights constants.
SETTINGS = {"OMP_NUM_THREADS": "2", "TORCHINDUCTOR_COMPILE_THREADS": "2", "TORCHINDUCTOR_FREEZING": "1"}


class Background:
    def __init__(self, names: Iterable[str], models: Path, logs: Path, device: str, with_peers: bool) -> None:
        def start(name: str, *command: object) -> Child:
            return Child(Case(name, ["nice", *command], SETTINGS), logs)

        self._exports = {
            name: start(f"export {name}", *script("export", name, model_file(models, name))) for name in names
        }
        self._peers = {
            (name, batch): start(f"peer {name} {batch}", *script("peer", name, batch, device))
            for name in (self._exports if with_peers else [])
            for batch in BATCHES
        }

    def await_exports(self, deadline: float) -> None:
        """A case fails, naming the file, if its model could not be exported."""
        while time.monotonic() < deadline and any(child.is_running() for child in self._exports.values()):
            time.sleep(0.2)

    def peer_times(self, compiled_by: float, deadline: float) -> dict[tuple[str, int], str]:
        """Has each peer time itself in turn, once none is compiling. Its milliseconds, or why there are none."""

        def compiling() -> list[Child]:
            return [peer for peer in self._peers.values() if peer.is_running() and READY not in peer.output()]

        while time.monotonic() < compiled_by and compiling():
            time.sleep(0.2)
        late = compiling()
        for peer in late:
            peer.stop()
        for peer in self._peers.values():
            peer.finish(deadline)
        return {key: "not compiled in time" if peer in late else peer.last_line() for key, peer in self._peers.items()}

    def stop(self) -> None:
        for child in (*self._exports.values(), *self._peers.values()):
            child.stop()
