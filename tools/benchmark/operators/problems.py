"""The operators that are timed, at the sizes of layers in real networks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from benchmark.case import Arrays

BATCH = 16  # Of the gradients, which only training needs.


@dataclass(frozen=True)
class Problem:
    """One node. Its inputs are `inputs` and then `constants`, which hold only shapes."""

    op_type: str
    attributes: dict[str, Any]
    inputs: Arrays
    constants: Arrays = field(default_factory=dict)
    domain: str = ""
    has_channels_last: bool = False  # Whether PyTorch has a second kernel, for that layout.


@dataclass(frozen=True)
class Window:
    """A square one, padded by half its size."""

    kernel: int
    stride: int = 1

    @property
    def pad(self) -> int:
        return (self.kernel - 1) // 2

    def output_size(self, size: int) -> int:
        return (size + 2 * self.pad - self.kernel) // self.stride + 1

    def steps(self) -> dict[str, Any]:
        return {"strides": [self.stride] * 2, "pads": [self.pad] * 4}

    def attributes(self) -> dict[str, Any]:
        return {"kernel_shape": [self.kernel] * 2, **self.steps()}


def normal(**shapes: tuple[int, ...]) -> Arrays:
    random = np.random.default_rng(0)
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def proposals(count: int, height: float, width: float, sides: tuple[int, int]) -> np.ndarray:
    """Boxes in an image, as rows of (x1, y1, x2, y2). The logarithm of a side is uniform."""
    random, limit = np.random.default_rng(0), np.array([width - 1, height - 1])
    extent = np.minimum(np.exp(random.uniform(np.log(sides[0]), np.log(sides[1]), (count, 2))), limit)
    start = random.uniform(0, limit - extent)
    return np.hstack([start, start + extent]).astype(np.float32)


def deform_conv(channels: int, filters: int, height: int, width: int) -> Problem:
    inputs = normal(
        x=(1, channels, height, width),
        w=(filters, channels, 3, 3),
        offset=(1, 18, height, width),
        bias=(filters,),
        mask=(1, 9, height, width),
    )
    inputs["mask"] = 1 / (1 + np.exp(-inputs["mask"]))
    return Problem("DeformConv", Window(3).attributes(), inputs)


@dataclass(frozen=True)
class Features:
    """A map with one position for each `stride` pixels, and the sides in pixels of the boxes that read it."""

    channels: int
    height: int
    width: int
    stride: int
    sides: tuple[int, int]

    def with_boxes(self, count: int) -> Arrays:
        rois = proposals(count, self.height * self.stride, self.width * self.stride, self.sides)
        return normal(x=(1, self.channels, self.height, self.width)) | {"rois": rois}


def roi_align(features: Features, count: int, size: int, samples: int) -> Problem:
    attributes = {
        "output_height": size,
        "output_width": size,
        "sampling_ratio": samples,
        "spatial_scale": 1 / features.stride,
    }
    return Problem("RoiAlign", attributes, features.with_boxes(count) | {"images": np.zeros(count, np.int64)})


def roi_pool(features: Features, count: int, size: int) -> Problem:
    inputs = features.with_boxes(count)
    inputs["rois"] = np.pad(inputs["rois"], [(0, 0), (1, 0)])  # The image's index comes first.
    return Problem("MaxRoiPool", {"pooled_shape": [size, size], "spatial_scale": 1 / features.stride}, inputs)


def conv_gradient(of: str, channels: int, filters: int, size: int, window: Window, group: int = 1) -> Problem:
    x, w = (BATCH, channels, size, size), (filters, channels // group, window.kernel, window.kernel)
    dy = (BATCH, filters, window.output_size(size), window.output_size(size))
    inputs, shape = (normal(dy=dy, w=w), x) if of == "Input" else (normal(x=x, dy=dy), w)
    attributes = window.steps() | {"group": group}
    return Problem(f"ConvGrad{of}", attributes, inputs, {"shape": np.array(shape)}, "ai.sprat", has_channels_last=True)


def pool_gradient(kind: str, channels: int, size: int, window: Window) -> Problem:
    pooled = window.output_size(size)
    inputs = normal(x=(BATCH, channels, size, size), dy=(BATCH, channels, pooled, pooled))
    return Problem(f"{kind}PoolGrad", window.attributes(), inputs, domain="ai.sprat", has_channels_last=True)


def unfold(batch: int, channels: int, size: int, window: Window) -> Problem:
    return Problem("Im2Col", window.attributes(), normal(x=(batch, channels, size, size)), domain="ai.sprat")


FPN_LEVEL_3 = Features(256, 100, 152, 8, (80, 320))
RESNET_C4 = Features(1024, 38, 50, 16, (32, 512))
VGG_CONV5 = Features(512, 38, 50, 16, (32, 512))

# ResNet-50's layers, and then MobileNetV2's: channels, filters, the input's size, the window and the groups.
CONVOLUTIONS = {
    "3x3_64x56": (64, 64, 56, Window(3), 1),
    "3x3_256x14": (256, 256, 14, Window(3), 1),
    "1x1_64x56": (64, 256, 56, Window(1), 1),
    "1x1_1024x14": (1024, 256, 14, Window(1), 1),
    "strided_3x3_128x56": (128, 128, 56, Window(3, 2), 1),
    "strided_1x1_512x28": (512, 1024, 28, Window(1, 2), 1),
    "depthwise_144x56": (144, 144, 56, Window(3), 144),
    "depthwise_strided_576x14": (576, 576, 14, Window(3, 2), 576),
}

# A name ends with the channels and the height of the image that the forward operator reads.
PROBLEMS: dict[str, Callable[[], Problem]] = {
    # DCNv2 in stages 3 to 5 of a detector's ResNet-50.
    "deform_conv_128x100": partial(deform_conv, 128, 128, 100, 152),
    "deform_conv_256x50": partial(deform_conv, 256, 256, 50, 76),
    "deform_conv_512x25": partial(deform_conv, 512, 512, 25, 38),
    # The box and mask heads of Mask R-CNN with a feature pyramid, and Faster R-CNN without one.
    "roi_align_box_256x100": partial(roi_align, FPN_LEVEL_3, 512, 7, 2),
    "roi_align_mask_256x100": partial(roi_align, FPN_LEVEL_3, 100, 14, 2),
    "roi_align_adaptive_1024x38": partial(roi_align, RESNET_C4, 128, 7, 0),
    "roi_pool_512x38": partial(roi_pool, VGG_CONV5, 300, 7),
    "roi_pool_1024x38": partial(roi_pool, RESNET_C4, 32, 14),
    **{
        f"conv_grad_{of.lower()}_{name}": partial(conv_gradient, of, *layer)
        for of in ("Input", "Weight")
        for name, layer in CONVOLUTIONS.items()
    },
    "max_pool_grad_3x3_64x112": partial(pool_gradient, "Max", 64, 112, Window(3, 2)),  # ResNet's stem.
    "max_pool_grad_2x2_512x28": partial(pool_gradient, "Max", 512, 28, Window(2, 2)),  # VGG.
    "average_pool_grad_2x2_256x56": partial(pool_gradient, "Average", 256, 56, Window(2, 2)),  # ResNet-D's shortcut.
    "average_pool_grad_3x3_288x35": partial(pool_gradient, "Average", 288, 35, Window(3)),  # Inception-v3.
    # The patches of ResNet's convolutions.
    "unfold_7x7_3x224": partial(unfold, 1, 3, 224, Window(7, 2)),
    "unfold_3x3_64x56": partial(unfold, 1, 64, 56, Window(3)),
    "unfold_3x3_256x14": partial(unfold, 8, 256, 14, Window(3)),
}
