// What a user chooses when loading a model.
#pragma once

#include <set>
#include <string>

#include "ops/core/tensor.hpp"

namespace sprat {

using Names = std::set<std::string, std::less<>>;

// How images lie in the CPU's memory between steps.
enum class ImageLayout : uint8_t { automatic, nchw, nhwc, nchw4, nc1hwc0 };

struct Options {
  int threads = 0;  // 0 takes every core that the process may use.
  bool optimize = true;
  // Forbids the algorithms, such as Winograd's, that round otherwise than a plain sum of products.
  bool plain_arithmetic = false;
  ImageLayout layout = ImageLayout::automatic;

  Place place = Place::cpu;
  int gpu = 0;  // As CUDA numbers them.
  // The type in which a GPU stores floats and multiplies them. Sums are in f32.
  Element precision = Element::f32;

  // The first run at each size times the ways to do each step, and keeps the fastest.
  bool tune = false;
  size_t workspace_bytes = size_t{256} << 20;  // The most that one library call on a GPU may use.

  // Passes, kernels and features, by name.
  Names disabled;
  Names enabled;
};

}  // namespace sprat
