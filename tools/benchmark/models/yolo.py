"""A detector in the manner of YOLOv8n, which none of the packages here provides."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import Conv2dNormActivation


def conv(source: int, target: int, size: int = 1, stride: int = 1) -> nn.Module:
    return Conv2dNormActivation(source, target, size, stride, activation_layer=nn.SiLU)


class Csp(nn.Module):
    """Splits the channels, runs a chain of bottlenecks on one half and joins every stage."""

    def __init__(self, source: int, target: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = target // 2, residual
        self.split, self.join = conv(source, target), conv((2 + depth) * half, target)
        self.chain = nn.ModuleList(nn.Sequential(conv(half, half, 3), conv(half, half, 3)) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.split(x).chunk(2, 1))
        for link in self.chain:
            parts.append(parts[-1] + link(parts[-1]) if self.residual else link(parts[-1]))
        return self.join(torch.cat(parts, 1))


class Sppf(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow, self.join = conv(width, width // 2), conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.narrow(x)]
        for _ in range(3):
            parts.append(F.max_pool2d(parts[-1], 5, 1, 2))
        return self.join(torch.cat(parts, 1))


class Yolo(nn.Module):
    """An anchor-free detector for 640x640 images, of 8.7 GFLOP: 8400 boxes and their 80 scores."""

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> nn.Module:
            return nn.Sequential(conv(width // 2, width, 3, 2), Csp(width, width, depth, residual=True))

        def head(source: int, width: int) -> nn.Module:
            return nn.Sequential(conv(source, width, 3), conv(width, width, 3), nn.Conv2d(width, width, 1))

        self.to8 = nn.Sequential(conv(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.to16, self.to32 = stage(128, 2), nn.Sequential(stage(256, 1), Sppf(256))
        self.up16, self.up8, self.down16, self.down32 = Csp(384, 128), Csp(192, 64), Csp(192, 128), Csp(384, 256)
        self.halve8, self.halve16 = conv(64, 64, 3, 2), conv(128, 128, 3, 2)
        self.heads = nn.ModuleList(nn.ModuleList([head(c, 64), head(c, 80)]) for c in (64, 128, 256))
        cells = [(x + 0.5, y + 0.5, s) for s in (8, 16, 32) for y, x in np.ndindex(640 // s, 640 // s)]
        self.centres, self.strides = torch.tensor(cells).T.split(2)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        p32 = self.to32(p16 := self.to16(p8 := self.to8(image)))
        p16 = self.up16(torch.cat([F.interpolate(p32, scale_factor=2), p16], 1))
        p8 = self.up8(torch.cat([F.interpolate(p16, scale_factor=2), p8], 1))
        p16 = self.down16(torch.cat([self.halve8(p8), p16], 1))
        p32 = self.down32(torch.cat([self.halve16(p16), p32], 1))
        scales = zip(self.heads, (p8, p16, p32), strict=True)
        levels = [torch.cat([head(p) for head in pair], 1).flatten(2) for pair, p in scales]
        bins, scores = torch.cat(levels, 2).split([64, 80], 1)
        odds = bins.view(-1, 4, 16, 8400).transpose(1, 2).softmax(1)
        before, after = F.conv2d(odds, torch.arange(16.0).view(1, 16, 1, 1)).view(-1, 4, 8400).chunk(2, 1)
        return torch.cat([self.centres - before, self.centres + after], 1) * self.strides, scores.sigmoid()
