// Where the elements lie that each tap of a window reads in one channel.
#pragma once

#include "backends/cpu/image.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/gradients.hpp"
#include "ops/core/counted.hpp"

namespace sprat::cpu {

// For some consecutive output pixels, counted through the batch, which make a row. Pads are in no run.
class TapRuns {
 public:
  static size_t scratch_bytes(const WindowedImage& image, int64_t pixels);
  static int64_t step(const WindowedImage& image) { return image.across.stride * image.across.pitch; }

  TapRuns(const WindowedImage& image, Interval pixels, Scratch& scratch);

  std::span<const PlaneRun> operator[](int64_t tap) const { return {runs_ + starts_[tap], runs_ + starts_[tap + 1]}; }

 private:
  int64_t* starts_;
  PlaneRun* runs_;
};

// The runs of the first tap, for all of the first image's output.
CountedVector<PlaneRun> first_tap_runs(const WindowedImage& image);

// Adds up partial sums, of which one band's follow another's.
void add_bands(const GradientLeaves& leaves, Executor& executor, const float* sums, int64_t bands,
               std::span<float> total);

}  // namespace sprat::cpu
