// Pools of up to three spatial axes, channels last, and of blocked images.

#include "ops/windows/pool.hpp"

#include "backends/cpu/blocked/channels.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"

namespace sprat::cpu {
namespace {

// A window is folded through its planes and down its rows, and then along them, so neighbouring windows share the first
// half of the work.
class Pooler {
 public:
  Pooler(Isa isa, const Pool& pool, const View& input, const View& output)
      : image_(input, pool.window, output.extents),
        input_(input),
        output_(output),
        kind_(pool.kind),
        fold_(lanewise_leaves(isa).fold_together.at(
            static_cast<size_t>(kind_ == Pool::Kind::max ? Fold::max : Fold::sum))) {
    const Window given = pool.window.resolved(input.extents);
    std::ranges::copy(given.pads_after, pads_after_.end() - given.rank());
    pixel_pitch_ =
        output.permuted(channels_last(output.rank())).reshaped({image_.pixels(), image_.channels}).value().strides[0];
  }

  int64_t lines() const { return image_.batch * image_.deep.output * image_.down.output; }
  double cycles() const { return static_cast<double>(image_.pixels() * (image_.channels + 64) * image_.taps()) / 8; }
  size_t scratch_bytes() const {
    return Scratch::bytes_for<float>(line_floats()) + Scratch::bytes_for<float*>(most_taps());
  }

  void pool_line(int64_t line, Scratch scratch) const {
    const Slide& deep = image_.deep;
    const Slide& down = image_.down;
    const Slide& across = image_.across;
    auto* folded = scratch.take<float>(line_floats());
    auto* taps = scratch.take<const float*>(most_taps());
    const int64_t y = line % down.output;
    const int64_t z = line / down.output % deep.output;
    const float* image = input_.data() + line / down.output / deep.output * image_.image_pitch;
    const Interval planes = deep.taps_inside(z);
    const Interval rows = down.taps_inside(y);
    int64_t lines = 0;
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        taps[lines++] = image + deep.position(z, plane) * deep.pitch + down.position(y, row) * down.pitch;
      }
    }
    // Without gaps between pixels, the whole line is one run.
    const bool contiguous = across.pitch == image_.channels;
    for (int64_t x = 0; x < (contiguous ? 1 : across.input); ++x) {
      fold_(taps, lines, contiguous ? line_floats() : image_.channels, 1, folded + x * image_.channels);
      for (const float*& tap : std::span(taps, lines)) tap += across.pitch;
    }
    const int64_t row_count = counted(deep, z, pads_after_[0]) * counted(down, y, pads_after_[1]);
    for (int64_t x = 0; x < across.output; ++x) {
      const Interval columns = across.taps_inside(x);
      for (int64_t tap = columns.begin; tap < columns.end; ++tap) {
        taps[tap - columns.begin] = folded + across.position(x, tap) * image_.channels;
      }
      const float scale =
          kind_ == Pool::Kind::max
              ? 1
              : 1 / static_cast<float>(std::max<int64_t>(row_count * counted(across, x, pads_after_[2]), 1));
      fold_(taps, columns.size(), image_.channels, scale, output_.data() + (line * across.output + x) * pixel_pitch_);
    }
  }

 private:
  int64_t line_floats() const { return image_.across.input * image_.channels; }
  int64_t most_taps() const {
    const auto most = [](const Slide& slide) { return std::min(slide.taps, slide.input); };
    return std::max(most(image_.deep) * most(image_.down), most(image_.across));
  }
  // The taps that an average divides by.
  int64_t counted(const Slide& slide, int64_t at, int64_t pad_after) const {
    const bool with_pads = kind_ == Pool::Kind::average_with_pads;
    return (with_pads ? slide.taps_within(at, {-slide.pad, slide.input + pad_after}) : slide.taps_inside(at)).size();
  }

  WindowedImage image_;
  View input_;
  View output_;
  Pool::Kind kind_;
  decltype(LanewiseLeaves::fold_together)::value_type fold_;
  std::array<int64_t, 3> pads_after_{};
  int64_t pixel_pitch_;
};

// The window's last axis has one tap, so the innermost axis of the input can serve as channels.
bool pools_blocks(const Window& window, const View& input) {
  return window.rank() == 3 && window.kernel[2] == 1 && window.strides[2] == 1 && window.pads_before[2] == 0 &&
         window.pads_after[2] == 0 && input.count() > 0 && input.strides[1] >= input.strides[2] &&
         fits(input, all_axes(5), Fit::lanes);
}

Pooler arrange(Binder& binder, Isa isa, Pool pool) {
  const bool is_blocked = pools_blocks(pool.window, binder.input(0));
  const int rank = binder.output_extents().rank();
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
    const Pooler pooler = arrange(binder, isa, op);
    binder.add({.kernel = "pool", .scratch_bytes = pooler.scratch_bytes(), .run = [=](const Workspace& workspace) {
                  parallel(workspace.executor, pooler.cycles(), pooler.lines(), [&](Interval lines, int thread) {
                    for (int64_t line = lines.begin; line < lines.end; ++line) {
                      pooler.pool_line(line, Scratch(workspace.scratch(thread)));
                    }
                  });
                }});
  }};
}

const Registered<Kernel> kernels{{"cpu-pool", pool_kernel}};

}  // namespace sprat::cpu
