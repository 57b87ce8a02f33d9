"""Models for the tests, and a Python of its own to run a script in."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import onnx.parser

import sprat


def onnx_text(graph, metadata=""):
    header = f'<ir_version: 10, opset_import: ["": 21]{metadata}>'
    return onnx.parser.parse_model(f"{header} graph {graph}").SerializeToString()


def model_of(graph, **options):
    return sprat.load(onnx_text(graph), **options)


SUM_AND_DIFFERENCE = """(float[batch, 2] a, float[batch, 2] b) => (float[batch, 2] sum, float[batch, 2] difference) {
    sum = Add(a, b)
    difference = Sub(a, b)
}"""

COUNTING = """(int64 trips) => (float total) <float start = {0}> {
    total = Loop(trips, "", start) <body = body (int64 i, bool go, float before) => (bool again, float after) {
        again = Identity(go)
        one = Constant<value = float {1}>()
        after = Add(before, one)
    }>
}"""
FOREVER = 2**62


def identity(dtype, rank):
    builder = sprat.Builder()
    builder.output("y", builder.node("Identity", builder.input("x", dtype, [None] * rank)))
    return builder.compile()


def layer():
    """Its builder and its weights. It is large enough for threads to share."""
    weights = np.random.default_rng(0).integers(-3, 4, (256, 256)).astype(np.float32)
    builder = sprat.Builder()
    builder.output("y", builder.node("MatMul", builder.input("x", np.float32, ["rows", 256]), weights, name="layer"))
    return builder, weights


def run_script(script):
    """What it prints. It has this module's names, and must end well."""
    source = "from small_models import *\n" + textwrap.dedent(script)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()
