"""Each problem as one call of PyTorch or torchvision. What a forward pass would have saved is made beforehand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torchvision import ops

from benchmark.operators.problems import Problem

Tensor = Any
Call = Callable[[], Tensor]

aten = torch.ops.aten


def window(problem: Problem) -> tuple[list[int], list[int], list[int]]:
    return problem.attributes["kernel_shape"], problem.attributes["strides"], problem.attributes["pads"][:2]


def deform_conv(problem: Problem, x: Tensor, w: Tensor, offset: Tensor, bias: Tensor, mask: Tensor) -> Call:
    _, strides, pads = window(problem)
    return partial(ops.deform_conv2d, x, offset, w, bias, strides, pads, mask=mask)


def roi_align(problem: Problem, x: Tensor, rois: Tensor, images: Tensor) -> Call:
    given = problem.attributes
    size, rois = (given["output_height"], given["output_width"]), torch.column_stack([images, rois])
    return partial(ops.roi_align, x, rois, size, given["spatial_scale"], given["sampling_ratio"], aligned=True)


def roi_pool(problem: Problem, x: Tensor, rois: Tensor) -> Call:
    return partial(ops.roi_pool, x, rois, problem.attributes["pooled_shape"], problem.attributes["spatial_scale"])


def conv_gradient(problem: Problem, dy: Tensor, x: Tensor = None, w: Tensor = None) -> Call:
    """PyTorch also takes the tensor whose gradient it makes, for its shape and layout."""
    layout = torch.contiguous_format if dy.is_contiguous() else torch.channels_last
    target = torch.empty(problem.constants["shape"].tolist(), memory_format=layout)
    wanted = [x is None, w is None, False]
    x, w = (target, w) if x is None else (x, target)
    given, index = problem.attributes, wanted.index(True)
    arguments = (dy, x, w, None, given["strides"], given["pads"][:2], [1, 1], False, [0, 0], given["group"], wanted)
    return lambda: aten.convolution_backward(*arguments)[index]


def max_pool_gradient(problem: Problem, x: Tensor, dy: Tensor) -> Call:
    """PyTorch is handed the maxima's places. sprat has to find them."""
    _, places = aten.max_pool2d_with_indices(x, *window(problem))
    return partial(aten.max_pool2d_with_indices_backward, dy, x, *window(problem), [1, 1], False, places)


def average_pool_gradient(problem: Problem, x: Tensor, dy: Tensor) -> Call:
    return partial(aten.avg_pool2d_backward, dy, x, *window(problem), False, False, None)


def unfold(problem: Problem, x: Tensor) -> Call:
    kernel, strides, pads = window(problem)
    sizes = [(size + 2 * p - k) // s + 1 for size, k, s, p in zip(x.shape[2:], kernel, strides, pads, strict=True)]
    shape = (*x.shape[:2], *kernel, *sizes)
    return lambda: torch.nn.functional.unfold(x, kernel, 1, pads, strides).view(shape)


CALLS: dict[str, Callable[..., Call]] = {
    "DeformConv": deform_conv,
    "RoiAlign": roi_align,
    "MaxRoiPool": roi_pool,
    "ConvGradInput": conv_gradient,
    "ConvGradWeight": conv_gradient,
    "MaxPoolGrad": max_pool_gradient,
    "AveragePoolGrad": average_pool_gradient,
    "Im2Col": unfold,
}


def prepare(problem: Problem, channels_last: bool) -> Call:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    tensors = {name: torch.from_numpy(array).clone(memory_format=layout) for name, array in problem.inputs.items()}
    return CALLS[problem.op_type](problem, **tensors)
