// Col2Im, channels first. A band of the image stays in the cache while each tap's columns are added to it.

#include "backends/cpu/image.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/taps.hpp"
#include "ops/windows/unfold.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t band_floats = 16384;

// The same windows, as seen from a part of the axis.
Slide over(Slide slide, Interval part) {
  slide.input = part.size();
  slide.pad += part.begin;
  return slide;
}

class Folder {
 public:
  Folder(Isa isa, const Window& window, const View& columns, const View& output)
      : add_spread_(tap_leaves(isa).add_spread),
        image_(output, window, window.output_shape({Element::f32, Shape(output.extents)}, 1).extents()),
        columns_(columns),
        output_(output),
        bands_a_slice_(divide_up(image_.down.input, divide_up(band_floats, image_.across.input))) {}

  void run(const Workspace& workspace) const {
    const auto cycles = static_cast<double>(columns_.count() + output_.count()) / 2;
    const int64_t slices = image_.batch * image_.channels * image_.deep.input;
    parallel(workspace.executor, cycles, slices * bands_a_slice_, [&](Interval bands, int) {
      for (int64_t band = bands.begin; band < bands.end; ++band) {
        fill_band(band / bands_a_slice_, share_of(image_.down.input, band % bands_a_slice_, bands_a_slice_));
      }
    });
  }

 private:
  void fill_band(int64_t slice, Interval lines) const {
    const int64_t plane = slice / image_.deep.input;
    const int64_t z = slice % image_.deep.input;
    const Slide deep = over(image_.deep, {z, z + 1});
    const Slide down = over(image_.down, lines);
    const Slide& across = image_.across;
    float* band = output_.data() + (slice * image_.down.input + lines.begin) * across.input;
    std::fill_n(band, lines.size() * across.input, 0.0F);
    const float* source = columns_.data() + plane / image_.channels * columns_.strides[0] +
                          plane % image_.channels * image_.taps() * columns_.strides[1];
    for (int64_t tap_z = 0; tap_z < deep.taps; ++tap_z, source += down.taps * across.taps * columns_.strides[1]) {
      const Interval windows = deep.outputs_inside(tap_z);
      if (windows.size() > 0) add_taps(source + windows.begin * down.output * across.output, down, band);
    }
  }

  void add_taps(const float* source, const Slide& down, float* band) const {
    const Slide& across = image_.across;
    for (int64_t tap_y = 0; tap_y < down.taps; ++tap_y) {
      const Interval rows = down.outputs_inside(tap_y);
      for (int64_t tap_x = 0; tap_x < across.taps; ++tap_x, source += columns_.strides[1]) {
        const Interval run = across.outputs_inside(tap_x);
        if (rows.size() == 0 || run.size() == 0) continue;
        add_spread_(
            {.source = source + rows.begin * across.output + run.begin,
             .source_pitch = across.output,
             .target = band + down.position(rows.begin, tap_y) * across.input + across.position(run.begin, tap_x),
             .target_pitch = down.stride * across.input,
             .step = across.stride,
             .rows = rows.size(),
             .columns = run.size()});
      }
    }
  }

  decltype(TapLeaves::add_spread) add_spread_;
  WindowedImage image_;
  View columns_;
  View output_;
  int64_t bands_a_slice_;
};

// Where the windows tile the image, nothing is summed: each pixel is one tap of one window.
bool tiles(const Window& window, const Extents& image) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t taps = window.kernel[axis];
    const bool has_pads = window.pads_before[axis] != 0 || window.pads_after[axis] != 0;
    if (has_pads || window.span(axis) != taps || window.strides[axis] != taps || image[axis] % taps != 0) return false;
  }
  return true;
}

void bind_col2im(Binder& binder, Isa isa, const Col2Im& op) {
  const View columns = binder.input(0, all_axes(3), Fit::lanes);
  const View output = binder.output(all_axes(binder.output_extents().rank()), Fit::dense);
  const Window window = op.resolved(binder.facts());
  if (tiles(window, spatial(output.extents))) {
    const Strided taps = Unfold{window}.view_of(output);
    return binder.copy(columns.as(columns.reshaped(taps.extents).value()), output.as(taps));
  }
  const Folder folder(isa, window, columns, output);
  binder.add({.kernel = "col2im", .run = [folder](const Workspace& workspace) { folder.run(workspace); }});
}

Offer col2im_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<Col2Im>();
  if (op == nullptr || problem.epilogue) return {};
  if (op->window.rank() > 3) return Decline{"more than three spatial axes"};
  return Step{[isa = device.cpu.isa, op = *op](Binder& binder) { bind_col2im(binder, isa, op); }};
}

const Registered<Kernel> kernels{{"cpu-col2im", col2im_kernel}};

}  // namespace
}  // namespace sprat::cpu
