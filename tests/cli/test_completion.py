"""`sprat completion`, in each real shell."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

# What is typed before Tab, and the word that the last one becomes.
LINES = {
    "prof": "profile",
    "--vers": "--version",
    "run mod": "model.onnx",
    "run model.onnx --soft": "--softmax",
    "bench --se": "--seconds",
    "run model.onnx --device cu": "cuda",
    "run model.onnx --precision=b": "--precision=bf16",
    "run model.onnx -i two": "two words.npy",
    "run model.onnx -i x=mod": "x=model.onnx",
    "quantize model.onnx --mode dy": "dynamic",
    "quantize --data mod": "model.onnx",
    "completion z": "zsh",
    # Nothing is offered for a number, nor is another verb's flag.
    "run model.onnx --threads mod": "mod",
    "inspect --soft": "--soft",
}
ZSH = "autoload compinit; compinit -u -D"
SETUPS = {
    "bash": ("bash --norc -i", "source _sprat"),
    "zsh, sourced": ("zsh -f -i", f"{ZSH}; source ./_sprat"),
    "zsh, installed": ("zsh -f -i", f"fpath=($PWD $fpath); {ZSH}"),
}


def prepare(sprat, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    Path("_sprat").write_text(sprat("completion", shell))
    Path("model.onnx").touch(), Path("two words.npy").touch()


def type_into(command, keys):
    """Runs an interactive shell on a terminal of its own, until it exits."""
    screen, terminal = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path.cwd()), "TERM": "xterm"}
    os.write(screen, keys.encode())
    with Path("screen").open("wb") as log, subprocess.Popen(["cat"], stdin=screen, stdout=log, stderr=log):
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        try:
            subprocess.run(["setsid", "-cw", *command.split()], env=environment, timeout=60, **streams)
        finally:
            os.close(screen), os.close(terminal)


@pytest.mark.parametrize(("command", "setup"), SETUPS.values(), ids=SETUPS)
def test_tab_completes(sprat, command, setup):
    prepare(sprat, command.split()[0])
    record = 'sprat() { echo "${@: -1}" >> words; }'
    type_into(command, "\n".join([setup, record, *(f"sprat {line}\t" for line in LINES), "exit\n"]))
    assert Path("words").read_text().splitlines() == list(LINES.values())


def test_fish_completes(sprat):
    prepare(sprat, "fish")
    for line, word in LINES.items():
        script = f"function sprat; end; source _sprat; complete -C 'sprat {line}'"
        offers = subprocess.check_output(["fish", "--no-config", "-c", script], text=True, timeout=60).splitlines()
        assert [offer.split("\t")[0] for offer in offers[:1]] == ([] if line.endswith(f" {word}") else [word]), line


def test_an_unknown_shell(sprat):
    assert "bash" in sprat.fails(2, "completion", "csh")
