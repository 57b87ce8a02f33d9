// Makes a picture into the tensor that a model's input wants.
#pragma once

#include <optional>
#include <sprat/sprat.hpp>

#include "image/resize.hpp"

namespace sprat::command {

// Each value is (sample * white - mean) / deviation, for a sample from 0 to 1.
struct ImageOptions {
  std::optional<ImageSize> size;
  std::optional<double> crop;
  std::optional<float> white;  // By default 1 for a float input, and 255 for an integer one.
  Channels mean{0, 0, 0};      // In the tensor's order of channels.
  Channels deviation{1, 1, 1};
  bool bgr = false;
};

// The input's declared shape tells whether channels come first or last, and whether there are three or one.
Tensor image_to_tensor(const Image& image, const Port& port, const ImageOptions& options);

}  // namespace sprat::command
