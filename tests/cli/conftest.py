"""Runs the built command, as a user would, in a folder of the test's own."""

import os
import subprocess
from pathlib import Path

import pytest

COMMAND = Path(os.environ.get("SPRAT", Path(__file__).parents[2] / "build/bin/sprat")).resolve()


class Sprat:
    path = COMMAND

    def __call__(self, *arguments):
        """Standard output of a call that must succeed in silence."""
        done = self.start(*arguments)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    def fails(self, status, *arguments):
        """The one line of standard error of a call that must fail."""
        done = self.start(*arguments)
        assert done.returncode == status, done.stderr
        [message] = done.stderr.splitlines()
        return message

    def start(self, *arguments):
        return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300)


@pytest.fixture
def sprat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Sprat()


@pytest.fixture
def simulated_gpu(monkeypatch):
    module = COMMAND.parents[1] / "lib/libsprat_simulated_gpu.so"
    if not module.exists():
        pytest.skip("the simulated GPU was not built")
    monkeypatch.setenv("SPRAT_CUDA_MODULE", str(module))


@pytest.fixture(scope="session")
def typed_calls(tmp_path_factory):
    """The files of the models in which the C++ tests try each typed call of the builder."""
    folder = tmp_path_factory.mktemp("typed_calls")
    environment = os.environ | {"SPRAT_TEST_MODELS": str(folder)}
    subprocess.run([COMMAND.with_name("api_tests"), "[calls]"], env=environment, check=True, timeout=300)
    return sorted(folder.iterdir())
