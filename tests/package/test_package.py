"""Uses the archive of `make package` as another project would: far from the checkout, with the system's own tools."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from outside import (
    BUILD,
    CHECKOUT,
    MODEL,
    SYSTEM_PATH,
    check_that_an_old_system_will_do,
    check_that_rpaths_are_relative,
    shell,
)
from package import licenses
from package.carry import RUNTIME, exports, output_of


def need(*programs, libraries=""):
    if missing := [program for program in programs if not shutil.which(program, path=SYSTEM_PATH)]:
        pytest.skip(f"the system has no {', '.join(missing)}")
    if libraries and subprocess.run(["pkg-config", "--exists", libraries], env={"PATH": SYSTEM_PATH}).returncode:
        pytest.skip(f"the system lacks the headers of one of: {libraries}")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    version = output_of(BUILD / "bin/sprat", "--version").split()[1]
    [archive] = BUILD.glob(f"sprat-{version}-*.tar.gz")
    output_of("tar", "-xf", archive, "-C", folder)
    return (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "moved with spaces")


@pytest.fixture(scope="module")
def binaries(tree):
    return [tree / "bin/sprat", *(file for file in tree.glob("lib/**/*.so*") if not file.is_symlink())]


@pytest.fixture(scope="module")
def project(tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside") / "project"
    shutil.copytree(Path(__file__).with_name("consumer"), folder)
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    shell(f"'{tree}/bin/sprat' compile model.onnx -o model.sprat", folder)
    return folder


def test_cmake_builds_a_service_with_its_own_protobuf_and_re2(tree, project):
    need("g++", "cmake", "make", "protoc", "pkg-config", libraries="protobuf re2")
    shell(f"cmake -B build -DCMAKE_PREFIX_PATH='{tree}' && cmake --build build -j 2", project, CXX="g++")
    for model in "model.onnx", "model.sprat":
        reply = shell(f"build/service {model} 'x: [1, 2, 3, 4] word: \"sprat\"'", project)
        assert reply == "y: 21 y: 43 model_matched: true service_matched: true\n"
    assert re.match("refused: .*'x'", shell("build/service model.onnx 'x: [1, 2]'", project))


def test_pkg_config_builds_a_c_program(tree, project):
    need("gcc", "pkg-config")
    # pkg-config escapes spaces, for a shell to read again.
    build = 'eval "gcc -std=c99 -Wall -Werror plain.c $(pkg-config --cflags --libs sprat) -o plain"'
    shell(build, project, PKG_CONFIG_PATH=tree / "lib/pkgconfig")
    assert shell("./plain model.onnx && ./plain model.sprat", project) == "21 43\n21 43\n"


@pytest.mark.parametrize(("wanted", "found"), [("", 1), ("0.0", 0), ("99", 0)])
def test_cmake_checks_the_version(tree, tmp_path, wanted, found):
    need("cmake", "make")
    lines = f"project(p NONE)\nfind_package(sprat {wanted} QUIET)\nmessage(STATUS found=${{sprat_FOUND}})"
    (tmp_path / "CMakeLists.txt").write_text(lines)
    assert f"found={found}" in shell(f"cmake -B build -DCMAKE_PREFIX_PATH='{tree}'", tmp_path)


def test_the_command_runs_through_a_link(tree, project, tmp_path):
    (tmp_path / "sprat").symlink_to(tree / "bin/sprat")
    np.save(tmp_path / "x.npy", np.float32([1, 2, 3, 4]).reshape(1, 2, 1, 1, 2))
    onnx.save_tensor(onnx.helper.make_tensor("word", onnx.TensorProto.STRING, [1], [b"a"]), tmp_path / "word.pb")
    shell(f"./sprat run {project}/model.onnx -i x.npy -i word.pb -o out", tmp_path)
    assert np.load(tmp_path / "out/0_y.npy").ravel().tolist() == [21, 43]
    assert "onednn" in shell(f"./sprat profile {project}/model.onnx -i x.npy -i word.pb", tmp_path).lower()


def test_the_compiler_lines_of_the_docs_work(tree, tmp_path):
    need("g++", "gcc", "pkg-config")
    for name, target in ("examples", CHECKOUT / "examples"), ("runtime", CHECKOUT / "runtime"), ("build", BUILD):
        (tmp_path / name).symlink_to(target)
    (tmp_path / "prefix").symlink_to(tree)
    pages = "".join(page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")])
    lines = set(re.findall(r"^    (g(?:cc|\+\+) .*\bexamples/.*)", pages, re.MULTILINE))
    assert lines
    for line in lines:
        shell(f"{line} -o program", tmp_path, PKG_CONFIG_PATH=tmp_path / "prefix/lib/pkgconfig")
        assert not re.search("not found|undefined", shell("ldd -r program 2>&1", tmp_path))


def test_libraries_export_no_name_that_a_host_may_have(binaries):
    shared_with_the_host = set().union(*(exports(Path(sys.prefix, "lib", name)) for name in RUNTIME))
    for library in binaries[1:]:
        assert library.name.startswith("libsprat")
        foreign = {name for name in exports(library) if not name.startswith("sprat_")}
        assert foreign <= (shared_with_the_host if library.parent.name == "sprat" else set()), library


def test_binaries_need_only_an_old_system(binaries):
    check_that_an_old_system_will_do(binaries)


def test_nothing_points_at_the_build_machine(tree, binaries):
    check_that_rpaths_are_relative(binaries)
    for file in [*tree.glob("lib/cmake/*/*"), *tree.glob("lib/pkgconfig/*"), *tree.glob("share/*/*completions*/*")]:
        assert not any(str(path) in file.read_text() for path in (CHECKOUT, BUILD, sys.prefix)), file


def test_the_cuda_module_is_carried_if_it_was_built(tree):
    built = (BUILD / "lib/libsprat_cuda.so").exists()
    assert (tree / "lib/libsprat_cuda.so").exists() == built
    assert (tree / "share/doc/sprat/licenses/cuda-runtime").exists() == built


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("bash", "bash-completion/completions/sprat"),
        ("zsh", "zsh/site-functions/_sprat"),
        ("fish", "fish/vendor_completions.d/sprat.fish"),
    ],
)
def test_completion_is_where_each_shell_looks(tree, name, file):
    assert (tree / "share" / file).read_text() == shell(f"bin/sprat completion {name}", tree)


def test_each_library_of_the_environment_has_its_licence(tree):
    section = (CHECKOUT / "environment.yml").read_text().partition("# Libraries")[2].partition("\n  # ")[0]
    libraries = set(re.findall(r"- ([\w-]+)", section.replace("boost-devel", "boost-headers"))) - {"catch2"}
    assert "onednn" in libraries
    assert [name for name in libraries if not any(tree.glob(f"share/doc/sprat/licenses/{name}/*"))] == []


def test_a_missing_licence_stops_the_packaging(tmp_path):
    command = [sys.executable, licenses.__file__, tmp_path, tmp_path / "licenses"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "found no licence of" in done.stderr and "onednn" in done.stderr
    assert not (tmp_path / "licenses").exists()
