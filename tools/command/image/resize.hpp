// Antialiased bilinear resizing, as Pillow and torchvision do it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "image/image.hpp"

namespace sprat::command {

using Channels = std::array<float, 3>;

// Rows of pixels, with white as 1. Without `crop`, the whole picture is stretched. With it, the largest centred region
// of the target's proportions is taken, and that share of its sides is kept.
std::vector<Channels> resize(const Image& image, ImageSize target, std::optional<double> crop);

}  // namespace sprat::command
