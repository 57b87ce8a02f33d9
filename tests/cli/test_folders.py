"""`sprat run` over folders."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from models import difference, identity, model, node, npy, pb, port


def fill(files):
    """Writes a vector of one number into each file."""
    for name, value in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with Path(name).open("wb") as file:
            np.save(file, np.float32([value]))


def answers(done):
    """The first and last word of each line."""
    return [(line.split()[0], line.split()[-1]) for line in done.stdout.splitlines()]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir())


def test_files_run_in_natural_order_at_any_depth(sprat):
    fill({"in/frame10.npy": 10, "in/frame2.NPY": 2, "in/deep/er/a.npy": 1})
    pb("in/z.pb", [3])
    done = sprat.start("run", identity([1]), "-i", "in/")
    assert done.stdout.splitlines() == [
        "deep/er/a.npy  y  float32[1]  1",
        "frame2.NPY     y  float32[1]  2",
        "frame10.npy    y  float32[1]  10",
        "z.pb           y  float32[1]  3",
    ]
    assert (done.returncode, done.stderr) == (0, "sprat: 4 done, 0 failed, 0 skipped\n")


def test_what_is_hidden_or_unrelated_is_skipped_and_counted(sprat):
    fill({"in/a.npy": 1, "in/._a.npy": 2, "in/.git/b.npy": 3, "in/notes.txt": 4, "in/output_0.pb": 5})
    os.mkfifo("in/pipe.jpg")
    done = sprat.start("run", identity([1]), "-i", "in", "--verbose")
    assert (done.returncode, answers(done)) == (0, [("a.npy", "1")])
    assert "skipping in/.git: it is hidden" in done.stderr
    assert done.stderr.endswith("1 done, 0 failed, 5 skipped\n")


def test_links_are_followed_but_not_in_circles(sprat):
    fill({"in/a.npy": 1, "elsewhere/b.npy": 2})
    Path("in/more").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../in")
    assert answers(sprat.start("run", identity([1]), "-i", "in")) == [("a.npy", "1"), ("more/b.npy", "2")]


def test_bad_files_are_reported_and_the_rest_run(sprat):
    fill({"in/a.npy": 1, "in/c.jpg": 0, "in/z.npy": 2})
    Path("in/b.npy").touch()
    npy("in/d.npy", [1], "int8")
    Path("in/e.png").symlink_to("gone.png")
    done = sprat.start("run", identity([1]), "-i", "in", "-o", "out")
    assert (done.returncode, answers(done)) == (1, [("a.npy", "1"), ("z.npy", "2")])
    reasons = ["b.npy: the file is empty", "c.jpg: .*JPEG", "d.npy: .*int8", "e.png: No such file", "2 done, 4 failed"]
    for line, reason in zip(done.stderr.splitlines(), reasons, strict=True):
        assert re.match(f"sprat: {reason}", line)
    assert files_in("out") == ["a.npy.0_y.npy", "z.npy.0_y.npy"]


def test_outputs_are_named_after_inputs_and_may_lie_among_them(sprat):
    Path("in/sub").mkdir(parents=True)
    shades = {"a.jpg": 0, "a.png": 51, "sub/a.png": 255}
    for name, shade in shades.items():
        Image.new("L", (4, 4), shade).save(f"in/{name}")
    for _ in range(2):
        done = sprat.start("run", identity([1, 1, 1, 1]), "-i", "in", "-o", "in/sub/../out")
        assert done.stderr == "sprat: 3 done, 0 failed, 0 skipped\n"
    assert files_in("in/out") == [f"{name}.0_y.npy" for name in shades]
    assert [np.load(f"in/out/{name}.0_y.npy").item() for name in shades] == pytest.approx([0, 0.2, 1])


def test_no_input_is_overwritten(sprat):
    fill({"in/in/a.npy": 1, "in/a.npy.0_y.npy": 2})
    done = sprat.start("run", identity([1]), "-i", "in", "-o", ".")
    assert done.returncode == 1
    assert "in/a.npy: its output ./in/a.npy.0_y.npy would overwrite an input" in done.stderr
    assert np.load("in/a.npy.0_y.npy") == 2
    assert "a folder of their own" in sprat.fails(2, "run", "model.onnx", "-i", "in", "-o", "./in/")


def test_odd_names_stay_text(sprat):
    names = ["-two words.npy", "bad\udcff.npy", "größe.npy", "line\n\x1b[2J.npy"]
    fill({f"in/{name}": 1 for name in names})
    arguments = ["run", identity([1]), "-i", "in", "-o", "out"]
    shown = [line.split("  ")[0] for line in sprat.start(*arguments).stdout.splitlines()]
    assert shown == ["-two words.npy", r"bad\xff.npy", "größe.npy", r"line\x0a\x1b[2J.npy"]
    assert files_in("out") == [f"{name}.0_y.npy" for name in names]
    lines = sprat.start(*arguments, "--json").stdout.splitlines()
    assert [json.loads(line)["input"] for line in lines] == [name.replace("\udcff", "\ufffd") for name in names]


def test_folders_for_several_inputs_match_by_name(sprat):
    fill({"a/one.npy": 5, "a/sub/two.npy": 7, "b/sub/two.npy": 3, "a/lone.npy": 0, "a/twin.npy": 0, "b/twin.npy": 0})
    pb("b/one.pb", [2]), pb("b/twin.pb", [0])
    for inputs in (["-i", "b=b", "-i", "a=a"], ["-i", "a", "-i", "b"]):
        done = sprat.start("run", difference(), *inputs, "-o", "out")
        assert (done.returncode, answers(done)) == (1, [("one", "3"), ("sub/two", "4")])
        assert done.stderr.splitlines()[:2] == [
            "sprat: lone: b has no file of this name for input 'b'",
            "sprat: twin: b/twin.npy and b/twin.pb would both feed input 'b'; keep one",
        ]
    assert files_in("out") == ["one.0_y.npy", "sub/two.0_y.npy"]


def test_a_file_beside_a_folder_feeds_every_run(sprat):
    fill({"in/p.npy": 1, "in/q.npy": 2, "ten.npy": 10})
    done = sprat.start("run", difference(), "-i", "in", "-i", "a=ten.npy")
    assert answers(done) == [("p.npy", "9"), ("q.npy", "8")]


def test_one_folder_for_several_inputs_has_a_sub_folder_for_each_run(sprat):
    fill({"in/p/a.npy": 5, "in/p/b.npy": 2, "in/q/output_0.pb": 0, "in/q/other.npy": 0, "in/r/a.npy": 0})
    pb("in/q/input_0.pb", [9]), pb("in/q/input_1.pb", [1])
    done = sprat.start("run", difference(), "-i", "in", "-o", "out")
    assert answers(done) == [("p", "3"), ("q", "8")]
    assert done.stderr == "sprat: r: input 'b' is not given\nsprat: 2 done, 1 failed, 2 skipped\n"
    assert files_in("out") == ["p/0_y.npy", "q/0_y.npy"]
    assert answers(sprat.start("run", "model.onnx", "-i", "in/q")) == [(".", "8")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run -i in", "give each input a folder of its own, as NAME=FOLDER"),
        ("run -i a=in/a", "input 'b' is not given"),
        ("run -i a=in/a -i a=in/b", "input 'a' is given twice"),
        ("run -i in/a -i in/b -i in", "no input is left"),
        ("run -i in/a/x.npy -i notes", "notes: no .npy, .pb, JPEG or PNG files; 1 skipped"),
        ("run -i in/a -i in/b -o model.onnx/out", "model.onnx/out: Not a directory"),
        ("run -i in/a -i in/b --top 1 --labels /dev/null", "0 labels"),
        ("bench -i in/a", "only `sprat run` takes a folder"),
    ],
)
def test_what_would_fail_for_every_file_fails_once(sprat, arguments, words):
    fill({"in/a/x.npy": 1, "in/a/y.npy": 1, "in/b/x.npy": 2, "in/b/y.npy": 2, "notes/x.txt": 0})
    assert words in sprat.fails(1, *arguments.split(), difference())


def test_top_scores_and_json_have_a_line_for_each_file(sprat):
    Path("in").mkdir()
    npy("in/a.npy", [[1, 3]]), npy("in/b.npy", [[4, 2]]), npy("in/c.npy", [[1]])
    Path("labels.txt").write_text("cat\ndog\n")
    arguments = ["run", identity([1, 2]), "-i", "in", "--top", 1, "--labels", "labels.txt", "--time"]
    assert sprat.start(*arguments).stdout == "a.npy  3  1  dog\nb.npy  4  0  cat\n"
    first, second, third = map(json.loads, sprat.start(*arguments, "--json", "-o", "out").stdout.splitlines())
    assert first == {
        "input": "a.npy",
        "top": [[{"index": 1, "score": 3, "label": "dog"}]],
        "outputs": [{"name": "y", "type": "float32", "shape": [1, 2], "file": "out/a.npy.0_y.npy"}],
    }
    assert second["top"][0][0]["label"] == "cat"
    assert (third.keys(), third["input"]) == ({"input", "error"}, "c.npy")


def test_a_terminal_gets_a_progress_bar(sprat, monkeypatch):
    monkeypatch.setenv("LC_ALL", "a locale that is not installed")
    fill({"in/ä.npy": 1, "in/ö.npy": 2})
    screen, terminal = pty.openpty()
    arguments = [sprat.path, "run", identity([1]), "-i", "in"]
    done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=terminal, text=True, timeout=300)
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert answers(done) == [("ä.npy", "1"), ("ö.npy", "2")]
    assert re.search(rb"\[=+> +\] .* 1/2.*\r\x1b\[Ksprat: 2 done", shown)


def many_links(folder, count):
    Path(folder).mkdir()
    for number in range(count):
        Path(folder, f"{number}.npy").symlink_to("../x.npy")
    return folder


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_only_whole_files(sprat, interruption):
    npy("x.npy", range(10_000))
    name = "y" * 2000  # Fills the pipe, so that the command cannot finish before the signal.
    arguments = [sprat.path, "run", identity(["n"], output=name), "-i", many_links("in", 1000), "-o", "out"]
    heed = {"preexec_fn": lambda: signal.signal(interruption, signal.SIG_DFL)}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **heed) as process:
        process.stdout.readline()
        process.send_signal(interruption)
        count = 1 + len(process.stdout.readlines())
        assert (
            process.stderr.read() == f"sprat: {count} done, 0 failed, 0 skipped; interrupted with {1000 - count} left\n"
        )
    assert process.returncode == -interruption
    assert [np.load(file)[-1] for file in Path("out").iterdir()] == [9999] * count


def test_memory_does_not_grow_with_the_number_of_files(sprat):
    file = model([node("Relu", ["x"], ["y"])], [port("x", ["n"])], ["y"])
    npy("x.npy", range(50_000))

    def peak_kilobytes(count):
        """A child's peak begins at its parent's size, so a small Python starts the command."""
        script = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
        arguments = [sprat.path, "run", file, "-i", many_links(f"in{count}", count), "--threads=2"]
        lines = subprocess.check_output([sys.executable, "-c", script, *arguments], timeout=300).splitlines()
        assert len(lines) == count + 1
        return int(lines[-1])

    assert peak_kilobytes(2000) < peak_kilobytes(100) + 10_000  # Keeping each input would take 400,000.
