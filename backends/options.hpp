// What a user chooses when loading a model.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "ops/core/tensor.hpp"

namespace sprat {

namespace cpu {
class ThreadPool;
}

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
  // The type in which floats are multiplied, and in which a GPU also stores them. Sums are in f32.
  Element precision = Element::f32;

  // The first run at each size times the ways to do each step, and keeps the fastest.
  bool tune = false;
  size_t workspace_bytes = size_t{256} << 20;  // The most that one library call on a GPU may use.

  bool saveable = false;  // The model keeps its graph, so that it can be written as a compiled file.

  // Passes, kernels and features, by name.
  Names disabled;
  Names enabled;

  size_t memory_limit = 0;                // On all that runs hold together; 0 is none.
  std::shared_ptr<cpu::ThreadPool> pool;  // Null gives the model its own.
};

}  // namespace sprat
