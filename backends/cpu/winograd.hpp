// 3x3 convolution by Winograd's algorithm, which takes a quarter of the multiplications.
//
// It mixes values that plain arithmetic keeps apart, so two guards keep it at f32's accuracy: one on the filters, and
// one on each tile of the input.
#pragma once

#include <mutex>

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/panels.hpp"
#include "ops/conv.hpp"

namespace sprat::cpu {

class Winograd {
 public:
  static bool can_run(const Conv& conv);

  // `plain` is the ordinary packing of the filters.
  Winograd(Device& device, const Panels& plain) : device_(device), plain_(plain) {}

  // Than plain arithmetic, by the cost model.
  bool seems_faster(const WindowedImage& image) const;
  // Whether it can run on this image, and the filters are safe. The first call transforms them.
  bool is_safe(const WindowedImage& image);
  Task task(const View& input, const WindowedImage& image, Epilogue epilogue, int threads) const;

 private:
  void transform_filters();

  Device& device_;
  Panels plain_;
  std::once_flag once_;
  Panels transformed_;  // Its depth is [36 points][channels]. Without data if the filters are not safe.
};

}  // namespace sprat::cpu
