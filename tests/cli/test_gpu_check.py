"""How the GPU check judges its cases. CI runs the whole check apart from these."""

import json
import tarfile
import time

import numpy as np
import pytest

from gpu_check.children import Case, run_case, run_cases
from gpu_check.results import Result, Results, Verdict
from gpu_check.subjects import distance


def shell(name, line):
    return Case(name, ["sh", "-c", line])


def test_a_crash_or_an_error_costs_only_its_own_case(tmp_path):
    cases = [shell("a", "kill -SEGV $$"), shell("b", "echo why; exit 1"), shell("c", "exit 4"), shell("d/e", "echo ok")]
    results = run_cases("stage", cases, tmp_path, time.monotonic() + 600, together=True)
    assert {result.case: (result.verdict, result.detail) for result in results} == {
        "a": ("failed", "crashed: Segmentation fault"),
        "b": ("failed", "why"),
        "c": ("skipped", ""),
        "d/e": ("passed", "ok"),
    }


@pytest.mark.parametrize(
    ("left", "patience", "verdict"), [(600, 0.1, "failed"), (0.1, 600, "unfinished"), (0, 1, "unfinished")]
)
def test_a_case_without_end_is_stopped(tmp_path, left, patience, verdict):
    assert run_case("stage", shell("hang", "sleep 900"), tmp_path, time.monotonic() + left, patience).verdict == verdict


def test_results_are_written_as_they_come(tmp_path):
    results = Results(tmp_path / "results")
    for verdict, status in (Verdict.PASSED, 0), (Verdict.SKIPPED, 0), (Verdict.UNFINISHED, 3), (Verdict.FAILED, 1):
        results.add(Result("stage", "case", verdict))
        assert json.loads((results.folder / "results.jsonl").read_text().splitlines()[-1])["verdict"] == verdict
        assert results.exit_status() == status
    with tarfile.open(results.archive()) as archive:
        assert set(archive.getnames()) == {"results", "results/results.jsonl", "results/summary.txt"}


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(SystemExit, match="holds other files"):
        Results(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize(("second", "error"), [([3, 5], 0.2), ([3, np.nan], np.inf), ([[3, 4]], np.inf)])
def test_the_worst_output_counts(second, error):
    answer = np.array([3.0, 4.0])
    assert distance([answer, np.array(second)], [answer, answer]) == pytest.approx(error)
