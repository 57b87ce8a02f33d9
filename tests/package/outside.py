"""What the tests of the archive and of the wheel share: both are used far from the checkout."""

import os
import re
import subprocess
from pathlib import Path

from package.carry import output_of

CHECKOUT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("SPRAT", CHECKOUT / "build/bin/sprat")).resolve().parents[1]
SYSTEM_PATH = "/usr/bin:/bin"
# What glibc 2.28 and GCC 8 have.
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 25), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
SYSTEM_LIBRARY = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so\.\d")

# oneDNN runs the convolution, and RE2 the match.
MODEL = """<ir_version: 9, opset_import: ["": 20]>
service (float[1, 2, 1, 1, 2] x, string[1] word) => (float[1, 2, 1, 1, 1] y, bool[1] matched)
<float[2, 1, 1, 1, 2] w = {1, 10, 1, 10}> {
  y = Conv<group = 2>(x, w)
  matched = RegexFullMatch<pattern = "[a-z]+">(word)
}"""


def shell(line, folder, **variables):
    """Nothing of the conda environment reaches it."""
    environment = {"PATH": SYSTEM_PATH, **variables}
    done = subprocess.run(["sh", "-ec", line], cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_that_an_old_system_will_do(binaries):
    carried = {"libsprat.so.0", *(binary.name for binary in binaries)}
    for binary in binaries:
        for family, version in re.findall(r"Name: ([A-Z]+)_([\d.]+) +Flags", output_of("readelf", "-VW", binary)):
            assert family not in NEWEST or tuple(map(int, version.split("."))) <= NEWEST[family], (binary, version)
        for name in set(output_of("patchelf", "--print-needed", binary).split()) - carried:
            of_cuda = binary.name == "libsprat_cuda.so" and name.startswith(("libcu", "libnv"))
            assert SYSTEM_LIBRARY.fullmatch(name) or of_cuda, binary


def check_that_rpaths_are_relative(binaries):
    for binary in binaries:
        assert all(way.startswith("$ORIGIN") for way in output_of("patchelf", "--print-rpath", binary).split(":"))
