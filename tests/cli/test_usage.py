"""Help, the version, bad usage, and what the library exports."""

import re
import subprocess

import numpy as np
import pytest

from models import identity, model, node, npy, port


def test_version(sprat):
    assert re.fullmatch(r"sprat \d+\.\d+\.\d+\n", sprat("--version"))


@pytest.mark.parametrize("verb", ["run", "bench", "profile", "inspect"])
def test_help_has_an_example_of_each_verb(sprat, verb):
    assert f"\n  sprat {verb} " in sprat("--help")
    assert "MODEL" in sprat(verb, "--help")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "expected a verb"),
        ("fly", "fly"),
        ("run", "MODEL"),
        ("run m --colour", "--colour"),
        ("run m --device tpu", "expected cpu, cuda or cuda:N"),
        ("run m --device cuda:", "expected cpu, cuda or cuda:N"),
        ("run m --device cuda:-1", "expected cpu, cuda or cuda:N"),
        ("run m --device cuda:0,1", "expected cpu, cuda or cuda:N"),
        ("run m --device cuda:4294967296", "expected cpu, cuda or cuda:N"),
        ("bench m --precision f8", "bf16"),
        ("bench m --workspace -1", "--workspace"),
        ("profile m --layout nchw5", "nchw5 not in"),
        ("run m --threads -1", "--threads"),
        ("run m --threads 99999", "--threads"),
        ("run m -o out --format csv", "--format"),
        ("run m --top 0", "--top"),
        ("run m --labels labels.txt", "--top"),
        ("run m --size 0", "--size"),
        ("run m --size 1x2x3", "--size"),
        ("run m --size 60000", "--size"),
        ("run m --crop 1.5", "--crop"),
        ("run m --mean 1,2", "--mean"),
        ("run m --std 0", "--std"),
        ("run m --imagenet --mean 1", "--mean"),
        ("bench m --seconds nan", "--seconds"),
        ("bench m --callers 0", "--callers"),
        ("bench m --dim batch", "NAME=N"),
        ("bench m --dim batch=-1", "NAME=N"),
        ("bench m --dim batch=1,", "NAME=N"),
        ("bench m --dim n=1 --dim n=2", "twice"),
    ],
)
def test_bad_usage(sprat, arguments, words):
    assert words in sprat.fails(2, *arguments.split())


def test_what_is_built_is_accepted(sprat):
    flags = ["--device=cpu", "--precision=f32", "--layout=auto", "--threads=1", "--no-optimize", "--plain-arithmetic"]
    assert sprat("run", "-i", npy("x.npy", [4]), identity([1]), *flags) == "y  float32[1]  4\n"


def test_verbose_logs_to_standard_error(sprat):
    done = sprat.start("run", identity([1]), "-i", npy("x.npy", [4]), "--verbose")
    assert done.stdout == "y  float32[1]  4\n"
    assert done.stderr.startswith("sprat: ")


def test_a_full_disk_is_noticed(sprat):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run([sprat.path, "inspect", identity([1])], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "sprat: cannot write to standard output\n")


def test_the_library_exports_only_its_c_api(sprat):
    library = sprat.path.parents[1] / "lib/libsprat.so"
    names = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split()
    assert "sprat_model_run" in names
    assert [name for name in names if not name.startswith("sprat_")] == []


def test_the_embedding_example(sprat):
    nodes = [node("ReduceMean", ["image"], ["mean"], axes=[2, 3], keepdims=0), node("Mul", ["mean", "w"], ["logits"])]
    file = model(nodes, [port("image", [1, 3, 224, 224])], ["logits"], {"w": np.float32([1, 2, 9])})
    assert subprocess.check_output([sprat.path.with_name("classify"), file], text=True) == "class 2\n"
