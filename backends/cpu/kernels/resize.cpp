// Resizing of signals, images and volumes, channels last: whole lines are blended first, then the pixels along them.

#include "ops/sampling/resize.hpp"

#include <cstring>

#include "backends/cpu/blocked/channels.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"

namespace sprat::cpu {
namespace {

// One axis's taps, as the leaves want them.
struct Resampler {
  Resampler(Isa isa, Taps taps)
      : width(taps.width),
        sources(std::move(taps.sources)),
        weights(taps.weights.begin(), taps.weights.end()),
        blend(lanewise_leaves(isa).blend) {}

  bool only_picks() const {
    return width == 1 && std::ranges::all_of(weights, [](float weight) { return weight == 1; });
  }

  // Makes output `at` from inputs of `length` floats that lie `pitch` apart.
  void resample(int64_t at, const float* inputs, int64_t pitch, int64_t length, const float** rows, float* to) const {
    for (int64_t tap = 0; tap < width; ++tap) rows[tap] = inputs + sources[at * width + tap] * pitch;
    blend(rows, &weights[at * width], width, length, to);
  }

  // Makes a whole line of single floats.
  void resample_plane_line(const float* line, float* to) const {
    if (width == 1) return resample_floats<1>(line, to);
    width == 2 ? resample_floats<2>(line, to) : resample_floats<0>(line, to);
  }

  // A `Width` of 0 stands for any.
  template <int Width>
  void resample_floats(const float* line, float* to) const {
    const int64_t taps = Width > 0 ? Width : width;
    const float* weight = weights.data();
    for (const int64_t *source = sources.data(), *end = source + sources.size(); source < end; source += taps) {
      float sum = *weight++ * line[*source];
      for (int64_t tap = 1; tap < taps; ++tap) sum += *weight++ * line[source[tap]];
      *to++ = sum;
    }
  }

  int64_t width;
  CountedVector<int64_t> sources;
  CountedVector<float> weights;
  decltype(LanewiseLeaves::blend) blend;
};

// The tensors are [images, channels, height, width]. Each line of the input is contiguous.
Task resize_task(const View& input, const View& output, const Resampler& down, const Resampler& across) {
  const int64_t channels = input.extents[1];
  const int64_t line_floats = input.extents[3] * channels;
  const int64_t most_taps = std::max(down.width, across.width);
  const size_t scratch_bytes = Scratch::bytes_for<float>(line_floats) + Scratch::bytes_for<float*>(most_taps);
  const double cycles =
      static_cast<double>(output.count() / channels * (channels + (channels == 1 ? 4 : 32)) * across.width) / 4;
  const bool picks_lines = down.only_picks();
  const bool picks_pixels = across.only_picks();

  return {"resize", 0, scratch_bytes, [=](const Workspace& workspace) {
            const int64_t height = output.extents[2];
            const auto resize_line = [&](int64_t image, int64_t y, Scratch scratch) {
              auto* blended = scratch.take<float>(line_floats);
              auto* rows = scratch.take<const float*>(most_taps);
              const float* lines = input.data() + image * input.strides[0];
              if (!picks_lines) down.resample(y, lines, input.strides[2], line_floats, rows, blended);
              const float* line = picks_lines ? lines + down.sources[y] * input.strides[2] : blended;
              float* to = output.data() + image * output.strides[0] + y * output.strides[2];
              if (channels == 1) return across.resample_plane_line(line, to);
              for (int64_t x = 0; x < output.extents[3]; ++x, to += output.strides[3]) {
                if (picks_pixels) {
                  std::memcpy(to, line + across.sources[x] * channels, channels * sizeof(float));
                } else {
                  across.resample(x, line, channels, channels, rows, to);
                }
              }
            };
            parallel(workspace.executor, cycles, output.extents[0] * height, [&](Interval lines, int thread) {
              for (int64_t line = lines.begin; line < lines.end; ++line) {
                resize_line(line / height, line % height, Scratch(workspace.scratch(thread)));
              }
            });
          }};
}

// All spatial axes but the last become the height. With `planes`, each channel is an image of its own.
View as_image(const View& view, bool planes) {
  const Extents& sizes = view.extents;
  const int64_t height = count_of(Extents(sizes.begin() + 2, sizes.end() - 1));
  const int64_t channels = planes ? 1 : sizes[1];
  return view.as(view.reshaped({sizes[0] * sizes[1] / channels, channels, height, sizes.back()}).value());
}

// The taps of two axes that are flattened into one.
Taps flattened(const Taps& outer, const Taps& inner, int64_t inner_size) {
  Taps both{.width = outer.width * inner.width};
  for (int64_t a = 0; a < std::ssize(outer.sources); a += outer.width) {
    for (int64_t b = 0; b < std::ssize(inner.sources); b += inner.width) {
      for (int64_t tap = 0; tap < both.width; ++tap) {
        const int64_t i = a + tap / inner.width;
        const int64_t j = b + tap % inner.width;
        both.sources.push_back(outer.sources[i] * inner_size + inner.sources[j]);
        both.weights.push_back(outer.weights[i] * inner.weights[j]);
      }
    }
  }
  return both;
}

void bind_resize(Binder& binder, Isa isa, const Resize& op) {
  const int rank = binder.output_extents().rank();
  std::vector<Taps> taps;
  taps.reserve(rank);
  for (int axis = 0; axis < rank; ++axis) taps.push_back(op.taps(binder.facts(), axis));
  const auto keeps = [&](int axis) { return taps[axis].is_identity(binder.facts()[0].dim(axis).value()); };
  const bool extrapolates = std::ranges::any_of(taps, [](const Taps& axis) { return !axis.outside.empty(); });
  // The last axis holds the lanes of a blocked image, or the channels of one that is channels last in the model itself.
  const bool ends_in_lanes = rank > 3 && keeps(rank - 1) &&
                             (rank == 4 ? !keeps(1) : keeps(1) && fits(binder.input(0), all_axes(rank), Fit::lanes));
  if (extrapolates || !keeps(0) || !(keeps(1) || ends_in_lanes)) return reference_step(op).bind(binder);
  if (ends_in_lanes) {
    const View input = planes_as_images(binder.input(0, all_axes(rank), Fit::dense));
    return binder.add(resize_task(input, planes_as_images(binder.output(all_axes(rank), Fit::dense)),
                                  Resampler(isa, std::move(taps[rank - 3])),
                                  Resampler(isa, std::move(taps[rank - 2]))));
  }
  const bool planes = binder.output_extents()[1] < 8;  // So few channels do not fill a vector.
  const Extents order = planes ? all_axes(rank) : channels_last(rank);
  const View input = binder.input(0, order, Fit::dense);
  const View output = binder.output(order, planes || rank == 5 ? Fit::rows : Fit::lanes);
  if (rank == 5) taps[2] = flattened(taps[2], taps[3], input.extents[3]);
  const Resampler down(isa, rank > 3 ? std::move(taps[2]) : Taps{.sources = {0}, .weights = {1}});
  binder.add(
      resize_task(as_image(input, planes), as_image(output, planes), down, Resampler(isa, std::move(taps.back()))));
}

Offer resize_kernel(const Problem& problem, Device& device) {
  const auto* resize = problem.as_f32<Resize>();
  if (resize == nullptr || problem.epilogue) return {};
  if (problem.inputs[0].rank() < 3 || problem.inputs[0].rank() > 5) return Decline{"not one to three spatial axes"};
  return Step{[isa = device.cpu.isa, op = *resize](Binder& binder) { bind_resize(binder, isa, op); }};
}

const Registered<Kernel> kernels{{"cpu-resize", resize_kernel}};

}  // namespace
}  // namespace sprat::cpu
