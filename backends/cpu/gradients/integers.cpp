// The gradient of a convolution's input in int32. Sums are unsigned, so that they wrap around.

#include "backends/cpu/gradients/gradients.hpp"
#include "backends/cpu/gradients/runs.hpp"

namespace sprat::cpu {
namespace {

class IntegerGradient {
 public:
  explicit IntegerGradient(const Convolved& conv)
      : conv_(conv), image_(conv.image()), x_plane_(conv.x_plane()), y_plane_(conv.y_plane()) {}

  size_t scratch_bytes() const {
    return TapRuns::scratch_bytes(image_, y_plane_) + Scratch::bytes_for<uint32_t>(y_plane_);
  }

  void run(Interval planes, Scratch scratch) const {
    const TapRuns runs(image_, {0, y_plane_}, scratch);
    auto* row = scratch.take<uint32_t>(y_plane_);
    const int64_t step = TapRuns::step(image_);
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      uint32_t* x = conv_.x.data<uint32_t>() + plane * x_plane_;
      std::fill_n(x, x_plane_, 0);
      for (int64_t tap = 0; tap < image_.taps(); ++tap) {
        sum_filters(plane, tap, row);
        for (const auto [in_plane, in_row, count] : runs[tap]) {
          for (int64_t i = 0; i < count; ++i) x[in_plane + i * step] += row[in_row + i];
        }
      }
    }
  }

 private:
  // What each pixel of y adds to a plane of x through one tap.
  void sum_filters(int64_t plane, int64_t tap, uint32_t* row) const {
    const int64_t channels = conv_.channels();
    const int64_t filters = conv_.filters();
    const int64_t pixels = y_plane_;
    const int64_t first_filter = plane / channels % conv_.groups * filters;
    const uint32_t* weights = conv_.weights.data<uint32_t>() + plane % channels * image_.taps() + tap;
    const uint32_t* y = conv_.y.data<uint32_t>() + plane / channels * filters * pixels;
    std::fill_n(row, pixels, 0);
    for (int64_t filter = first_filter; filter < first_filter + filters; ++filter, y += pixels) {
      const uint32_t weight = weights[filter * channels * image_.taps()];
      for (int64_t i = 0; i < pixels; ++i) row[i] += weight * y[i];
    }
  }

  Convolved conv_;
  WindowedImage image_;
  int64_t x_plane_;
  int64_t y_plane_;
};

}  // namespace

Task integer_input_gradient(const Convolved& conv) {
  const IntegerGradient gradient(conv);
  const double flops = conv.flops();
  const int64_t planes = conv.x.extents[0] * conv.x.extents[1];
  return {"integer input gradient", flops, gradient.scratch_bytes(), [=](const Workspace& workspace) {
            parallel(workspace.executor, flops / 4, planes,
                     [&](Interval own, int thread) { gradient.run(own, Scratch(workspace.scratch(thread))); });
          }};
}

}  // namespace sprat::cpu
