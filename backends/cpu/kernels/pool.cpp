// Pools of up to three spatial axes: channels last, in planes, and of blocked images.

#include "ops/windows/pool.hpp"

#include <cmath>

#include "backends/cpu/blocked/channels.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "backends/cpu/simd/lines.hpp"
#include "backends/cpu/sweep.hpp"
#include "ops/core/counted.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cpu {
namespace {

// The floats from the first window's start to the last one's end.
int64_t reach_of(const Slide& slide) { return slide.position(slide.output - 1, slide.taps - 1) + slide.pad + 1; }

// A window is folded through its planes and down its rows, and then along them, so neighbouring windows share the first
// half of the work. Vectors hold channels or, if there is only one, neighbouring windows.
class Pooler final : public Sweep {
 public:
  Pooler(Isa isa, const Pool& pool, const View& input, const View& output)
      : image_(input, pool.window, output.extents),
        input_(input),
        output_(output),
        kind_(pool.kind),
        fold_(lanewise_leaves(isa).fold_together.at(
            static_cast<size_t>(kind_ == Pool::Kind::max ? Fold::max : Fold::sum))),
        line_leaves_(line_leaves(isa)) {
    const Window given = pool.window.resolved(input.extents);
    std::array<int64_t, 3> pads_after{};
    std::ranges::copy(given.pads_after, pads_after.end() - given.rank());
    scales_ = {scales_of(image_.deep, pads_after[0]), scales_of(image_.down, pads_after[1]),
               scales_of(image_.across, pads_after[2])};
    pixel_pitch_ =
        output.permuted(channels_last(output.rank())).reshaped({image_.pixels(), image_.channels}).value().strides[0];
    const Slide& across = image_.across;
    const int64_t padded = std::max(reach_of(across), across.pad + across.input);
    if (image_.channels == 1 && pixel_pitch_ == 1 && std::max(padded, across.stride) <= 2 * across.input &&
        across.input < (1 << 24)) {
      padded_floats_ = padded + line_leaves_.lanes * across.stride;
    }
    source = matrix_of(input, channels_last(input.rank()), image_.channels);
    target = matrix_of(output, channels_last(output.rank()), image_.channels);
    grain = across.output;
    cycles =
        static_cast<double>(image_.pixels() * (image_.channels + (padded_floats_ > 0 ? 0 : 64)) * image_.taps()) / 8;
  }

  size_t scratch_bytes() const {
    return Scratch::bytes_for<float>(folded_floats()) + Scratch::bytes_for<float*>(most_taps());
  }

  Interval reads(Interval pixels) const override { return image_.reads(pixels); }

  void run(Interval pixels, Ends ends, std::byte* memory) const override {
    const Slide& across = image_.across;
    const float* images = ends.source != nullptr ? ends.source : input_.data();
    float* results = ends.target != nullptr ? ends.target : output_.data();
    Scratch scratch(memory);
    auto* folded = scratch.take<float>(folded_floats());
    auto* taps = scratch.take<const float*>(most_taps());
    const bool is_max = kind_ == Pool::Kind::max;
    const LineWindows windows{across.taps, across.stride, across.dilation, across.output,
                              is_max ? nullptr : scales_[2].data()};
    std::fill_n(folded, padded_floats_, is_max ? -INFINITY : 0);
    for (int64_t line = pixels.begin / grain; line < pixels.end / grain; ++line) {
      float* to = results + line * across.output * pixel_pitch_;
      fold_lines(images, line, taps, folded + (padded_floats_ > 0 ? across.pad : 0));
      padded_floats_ > 0 ? line_leaves_.pool(windows, folded, to) : fold_pixels(folded, taps, to);
    }
  }

 private:
  int64_t folded_floats() const { return std::max(image_.across.input * image_.channels, padded_floats_); }
  int64_t most_taps() const {
    const auto most = [](const Slide& slide) { return std::min(slide.taps, slide.input); };
    return std::max(most(image_.deep) * most(image_.down), most(image_.across));
  }

  // For each window, one over the taps that an average divides by.
  CountedVector<float> scales_of(const Slide& slide, int64_t pad_after) const {
    const bool with_pads = kind_ == Pool::Kind::average_with_pads;
    const Interval counted = with_pads ? Interval{-slide.pad, slide.input + pad_after} : Interval{0, slide.input};
    CountedVector<float> scales(slide.output, 1);
    for (int64_t at = 0; at < slide.output && kind_ != Pool::Kind::max; ++at) {
      scales[at] /= static_cast<float>(std::max<int64_t>(slide.taps_within(at, counted).size(), 1));
    }
    return scales;
  }

  // Folds the input's lines under one line of the output.
  void fold_lines(const float* images, int64_t line, const float** taps, float* folded) const {
    const Slide& deep = image_.deep;
    const Slide& down = image_.down;
    const Slide& across = image_.across;
    const int64_t y = line % down.output;
    const int64_t z = line / down.output % deep.output;
    const float* image = images + line / down.output / deep.output * image_.image_pitch;
    const Interval planes = deep.taps_inside(z);
    const Interval rows = down.taps_inside(y);
    int64_t count = 0;
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        taps[count++] = image + deep.position(z, plane) * deep.pitch + down.position(y, row) * down.pitch;
      }
    }
    const float scale = scales_[0][z] * scales_[1][y];
    if (across.pitch == image_.channels) return fold_(taps, count, across.input * image_.channels, scale, folded);
    for (int64_t x = 0; x < across.input; ++x) {
      fold_(taps, count, image_.channels, scale, folded + x * image_.channels);
      for (const float*& tap : std::span(taps, count)) tap += across.pitch;
    }
  }

  void fold_pixels(const float* folded, const float** taps, float* to) const {
    const Slide& across = image_.across;
    for (int64_t x = 0; x < across.output; ++x) {
      const Interval columns = across.taps_inside(x);
      for (int64_t tap = columns.begin; tap < columns.end; ++tap) {
        taps[tap - columns.begin] = folded + across.position(x, tap) * image_.channels;
      }
      fold_(taps, columns.size(), image_.channels, scales_[2][x], to + x * pixel_pitch_);
    }
  }

  WindowedImage image_;
  View input_;
  View output_;
  Pool::Kind kind_;
  decltype(LanewiseLeaves::fold_together)::value_type fold_;
  const LineLeaves& line_leaves_;
  std::array<CountedVector<float>, 3> scales_;
  int64_t pixel_pitch_;
  int64_t padded_floats_ = 0;  // Of a folded line with its pads, if vectors hold neighbouring windows.
};

// The window's last axis has one tap, so the innermost axis of the input can serve as channels.
bool pools_blocks(const Window& window, const View& input) {
  return window.rank() == 3 && window.kernel[2] == 1 && window.strides[2] == 1 && window.pads_before[2] == 0 &&
         window.pads_after[2] == 0 && input.count() > 0 && input.strides[1] >= input.strides[2] &&
         fits(input, all_axes(5), Fit::lanes);
}

// Few channels do not fill a vector, and planes with long lines are not worth a transposition.
bool pools_planes(const View& input) {
  return input.count() > 0 && (input.extents[1] < 8 || (input.strides.back() == 1 && input.extents.back() >= 32));
}

// Each plane of a dense tensor, as an image of one channel.
View as_planes(const View& dense) {
  return dense.as(dense.reshaped(joined({dense.extents[0] * dense.extents[1], 1}, spatial(dense.extents))).value());
}

Pooler arrange(Binder& binder, Isa isa, Pool pool) {
  const bool is_blocked = pools_blocks(pool.window, binder.input(0));
  const int rank = binder.output_extents().rank();
  if (!is_blocked && pools_planes(binder.input(0))) {
    const View input = binder.input(0, all_axes(rank), Fit::dense);
    return {isa, pool, as_planes(input), as_planes(binder.output(all_axes(rank), Fit::dense))};
  }
  const Extents order = is_blocked ? all_axes(rank) : channels_last(rank);
  const View input = binder.input(0, order, is_blocked ? Fit::dense : Fit::lanes);
  if (!is_blocked) return {isa, pool, input, binder.output(order, Fit::rows)};
  Window& window = pool.window;
  for (Extents* list : {&window.kernel, &window.strides, &window.dilations, &window.pads_before, &window.pads_after})
    list->pop_back();
  return {isa, pool, planes_as_images(input), planes_as_images(binder.output(order, Fit::dense))};
}

}  // namespace

Offer pool_kernel(const Problem& problem, Device& device) {
  const auto* pool = problem.as_f32<Pool>();
  if (pool == nullptr || problem.epilogue) return {};
  if (pool->window.rank() > 3) return Decline{"more than three spatial axes"};
  return Step{[isa = device.cpu.isa, op = *pool](Binder& binder) {
    const auto pooler = std::make_shared<Pooler>(arrange(binder, isa, op));
    binder.add(sweep_task({.kernel = "pool", .scratch_bytes = pooler->scratch_bytes()}, pooler));
  }};
}

const Registered<Kernel> kernels{{"cpu-pool", pool_kernel}};

}  // namespace sprat::cpu
