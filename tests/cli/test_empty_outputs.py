"""A step whose output is empty does not run, but its arguments are checked all the same."""

import numpy as np
import pytest

from models import model, node, npy, port


def command(operator, inputs, **attributes):
    """One node, whose inputs have free sizes."""
    ports = [port(name, [None] * value.ndim, value.dtype) for name, value in inputs.items()]
    file = model([node(operator, list(inputs), ["y"], **attributes)], ports, ["y"])
    return ["run", file, *(f"--input={npy(f'{name}.npy', value, value.dtype)}" for name, value in inputs.items())]


def zeros(*shape):
    return np.zeros(shape, "float32")


def pool_gradient(rows):
    inputs = {"x": zeros(0, 4, 4, 1), "pooled": zeros(0, 2, 2, 1), "dy": zeros(0, 2, 2, 1)}
    inputs |= {"rows": np.array(rows), "columns": np.array([0, 2, 4])}
    return command("FractionalMaxPoolGrad", inputs, domain="ai.sprat.graphengine")


def test_the_sequences_of_a_fractional_pool(sprat):
    assert "float32[0, 4, 4, 1]" in sprat(*pool_gradient([0, 1, 4]))
    assert "does not rise strictly from 0 to 4" in sprat.fails(1, *pool_gradient([0, 5, 4]))


def region_pool(channels, lod):
    inputs = {"x": zeros(1, channels, 3, 3), "rois": zeros(0, 4), "lod": np.array(lod)}
    return command("psroi_pool", inputs, domain="ai.sprat.paddle", output_channels=1, pooled_height=1, pooled_width=2)


@pytest.mark.parametrize(
    ("channels", "lod", "words"), [(4, [0, 0], "must have [0, 1, 1, 2]"), (2, [0, 5], "an offset of the LoD is 5")]
)
def test_the_channels_and_the_lod_of_a_region_pool(sprat, channels, lod, words):
    assert "float32[0, 1, 1, 2]" in sprat(*region_pool(2, [0, 0]))
    assert words in sprat.fails(1, *region_pool(channels, lod))
