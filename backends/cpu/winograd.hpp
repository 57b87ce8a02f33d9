// Convolution by Winograd's algorithm, which multiplies tiles of the input and the filters after transforming both.
//
// It mixes values that plain arithmetic keeps apart, so two guards keep it at f32's accuracy: one on the filters, and
// one on each tile of the input.
#pragma once

#include <mutex>

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/simd/winograd.hpp"

namespace sprat::cpu {

// What a task works on.
struct WinogradJob {
  const Cpu& cpu;
  View input;
  WindowedImage image;
  const Panels& plain;
  const Panels& transformed;
  Epilogue epilogue;
  std::vector<float> zeros = std::vector<float>(image.channels);
};

class Winograd {
 public:
  virtual ~Winograd() = default;

  // Than plain arithmetic, by the cost model.
  virtual bool seems_faster(const WindowedImage& image) const = 0;
  // Whether it can run on this image, and the filters are safe. The first call transforms them.
  bool is_safe(const WindowedImage& image);
  // In place of that, before each run of a task whose filters vary. It transforms them into `room` if they are safe,
  // and needs a float of scratch memory for each channel.
  bool take_filters(float* plain, float* room, const Workspace& workspace);
  virtual Task task(const View& input, const WindowedImage& image, Epilogue epilogue, int threads) const = 0;

  // Errors are relative to the largest value in a patch, so no window may be much fainter than that.
  static bool is_even(WinogradLeaves::Magnitudes patch) {
    constexpr float widest_range = 32;
    constexpr float far_from_overflow = 0x1p100F;
    return patch.largest <= widest_range * patch.least_probe && patch.largest < far_from_overflow;
  }

  // Rows an odd number of cache lines apart spread over all of the cache's sets.
  static int64_t odd_lines(int64_t floats) {
    return floats <= 96 ? round_up(floats, 16) : (divide_up(floats, 16) | 1) * 16;
  }

 protected:
  // Pairs or skipping zeros give as much, with no more memory. So does bf16, with columns enough to repay its rounding.
  double least_gain() const { return device_.precision == Element::bf16 && plain_.columns >= 128 ? 1.9 : 1.25; }
  // Transformed filters are several times as large, and usually come from memory.
  double filter_floats_a_cycle() const { return device_.cpu.isa == Isa::avx512 ? 2 : 1; }

  // `plain` is the ordinary packing of the filters. Each channel's `taps` become `transformed_taps`.
  Winograd(Device& device, const Panels& plain, int64_t taps, int64_t transformed_taps)
      : device_(device), plain_(plain), taps_(taps), transformed_(plain.at(nullptr)) {
    transformed_.depth = plain.depth / taps * transformed_taps;
  }

  double flops_of(const WindowedImage& image) const {
    return 2 * static_cast<double>(image.pixels() * plain_.depth * plain_.columns);
  }
  // Each tap is a run of this many floats.
  virtual void transform_panel(const float* from, int64_t run, float* to) const = 0;

  Device& device() const { return device_; }
  const Panels& plain() const { return plain_; }
  int64_t taps() const { return taps_; }
  const Panels& transformed() const { return transformed_; }

 private:
  // `loudness` has room for each channel.
  bool has_safe_filters(std::span<float> loudness) const;
  void transform_filters(float* room, Executor& executor);

  Device& device_;
  Panels plain_;
  int64_t taps_;
  Panels transformed_;  // Its depth is [points][slices or pieces][channels]. Without data if the filters are not safe.
  std::mutex mutex_;    // std::call_once may hang for good once its function has thrown.
  bool is_judged_ = false;
};

// For a convolution of one group: along one axis, and along two or three. Null if the window does not suit.
std::shared_ptr<Winograd> signal_winograd(Device& device, const Panels& plain, const Window& window);
std::shared_ptr<Winograd> image_winograd(Device& device, const Panels& plain, const Window& window);

}  // namespace sprat::cpu
