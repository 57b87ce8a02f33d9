// Resizing, in the order in which the input lies. The innermost axis that changes runs along a line of pixels, and what
// lies inside it are channels. Whole lines are blended first, then the pixels along them.

#include "ops/sampling/resize.hpp"

#include <cstring>

#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/lanewise.hpp"
#include "backends/cpu/simd/lines.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t least_vector_channels = 8;
constexpr int most_resized_axes = 3;

// One axis's taps, for blending runs of floats.
struct Resampler {
  Resampler(Isa isa, Taps taps)
      : width(taps.width),
        sources(std::move(taps.sources)),
        weights(taps.weights.begin(), taps.weights.end()),
        only_picks(width == 1 && std::ranges::all_of(weights, [](float weight) { return weight == 1; })),
        blend(lanewise_leaves(isa).blend) {}

  // Makes output `at` from inputs of `length` floats each.
  void resample(int64_t at, const float* inputs, int64_t length, const float** rows, float* to) const {
    if (only_picks) {
      std::memcpy(to, inputs + sources[at] * length, length * sizeof(float));
      return;
    }
    for (int64_t tap = 0; tap < width; ++tap) rows[tap] = inputs + sources[at * width + tap] * length;
    blend(rows, &weights[at * width], width, length, to);
  }

  int64_t width;
  CountedVector<int64_t> sources;
  CountedVector<float> weights;
  bool only_picks;
  decltype(LanewiseLeaves::blend) blend;
};

// The taps of each float of a line, for pixels that do not fill a vector.
class LineResampler {
 public:
  LineResampler(Isa isa, const Resampler& across, int64_t channels, int64_t line_floats)
      : leaves_(line_leaves(isa)), taps_(across.width), count_(std::ssize(across.sources) / taps_ * channels) {
    const int64_t lanes = leaves_.lanes;
    int64_t widest = 0;
    for (int64_t first = 0; first < count_; first += lanes) {
      for (int64_t tap = 0; tap < taps_; ++tap) {
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const int64_t output = std::min(first + lane, count_ - 1);
          const int64_t at = output / channels * taps_ + tap;
          sources_.push_back(static_cast<int32_t>(across.sources[at] * channels + output % channels));
          if (!across.only_picks) weights_.push_back(across.weights[at]);
        }
        const auto [least, most] = std::ranges::minmax(std::span(sources_).last(lanes));
        starts_.push_back(least);
        widest = std::max<int64_t>(widest, most - least + 1);
      }
    }
    const int64_t floats_read = round_up(widest, lanes);
    if (floats_read <= std::min(2 * lanes, line_floats)) vectors_read_ = static_cast<int>(floats_read / lanes);
    for (int32_t& start : starts_) start = std::min(start, static_cast<int32_t>(line_floats - vectors_read_ * lanes));
    for (int64_t i = 0; i < std::ssize(sources_); ++i) sources_[i] -= starts_[i / lanes];
  }

  void resample(const float* line, float* to) const {
    leaves_.blend(
        {starts_.data(), sources_.data(), weights_.empty() ? nullptr : weights_.data(), taps_, count_, vectors_read_},
        line, to);
  }

 private:
  const LineLeaves& leaves_;
  int64_t taps_;
  int64_t count_;
  int vectors_read_ = 0;
  CountedVector<int32_t> starts_;
  CountedVector<int32_t> sources_;
  CountedVector<float> weights_;
};

// The tensors are [images, lines, pixels, channels], and the input is dense.
Task resize_task(Isa isa, const View& input, const View& output, const Resampler& down, const Resampler& across) {
  const int64_t height = output.extents[1];
  const int64_t width = output.extents[2];
  const int64_t line_pitch = output.strides[1];
  const int64_t pixel_pitch = output.strides[2];
  const int64_t channels = input.extents[3];
  const int64_t line_floats = input.extents[2] * channels;
  const int64_t most_taps = std::max(down.width, across.width);
  std::optional<LineResampler> along;
  if (channels < least_vector_channels && std::in_range<int32_t>(line_floats)) {
    along.emplace(isa, across, channels, line_floats);
  }
  const auto resize_lines = [=](Interval lines, Scratch scratch) {
    auto* blended = scratch.take<float>(line_floats);
    auto* rows = scratch.take<const float*>(most_taps);
    for (int64_t index = lines.begin / height; index * height < lines.end; ++index) {
      const float* image = input.data() + index * input.strides[0];
      float* result = output.data() + index * output.strides[0];
      const Interval own = lines.shifted(-index * height);
      for (int64_t y = std::max<int64_t>(own.begin, 0); y < std::min(own.end, height); ++y) {
        if (!down.only_picks) down.resample(y, image, line_floats, rows, blended);
        const float* line = down.only_picks ? image + down.sources[y] * line_floats : blended;
        float* to = result + y * line_pitch;
        if (along) {
          along->resample(line, to);
        } else {
          for (int64_t x = 0; x < width; ++x) across.resample(x, line, channels, rows, to + x * pixel_pitch);
        }
      }
    }
  };
  const auto cycles = static_cast<double>(output.count() / channels * (channels + (along ? 0 : 32)) * across.width) / 4;
  return {"resize", 0, Scratch::bytes_for<float>(line_floats) + Scratch::bytes_for<float*>(most_taps),
          [=](const Workspace& workspace) {
            parallel(workspace.executor, cycles, output.extents[0] * height,
                     [&](Interval lines, int thread) { resize_lines(lines, Scratch(workspace.scratch(thread))); });
          }};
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

// An image stays in planes, or in blocks, if it lies so and its lines fill vectors. So does one with few channels.
Extents order_for(const View& input, const Extents& resized) {
  const int rank = input.rank();
  if (rank < 3 || resized.front() < 2) return order_of(input);
  const bool has_long_lines = resized.back() < rank - 1 || input.extents.back() >= 32;
  const bool is_planar = input.extents[1] < least_vector_channels || (input.strides[1] != 1 && has_long_lines);
  return is_planar ? all_axes(rank) : channels_last(rank);
}

void bind_resize(Binder& binder, Isa isa, const Resize& op) {
  const View given = binder.input(0);
  const int rank = given.rank();
  std::vector<Taps> taps;
  Extents resized;
  for (int axis = 0; axis < rank; ++axis) {
    if (!taps.emplace_back(op.taps(binder.facts(), axis)).is_identity(given.extents[axis])) resized.push_back(axis);
  }
  if (resized.empty()) resized.push_back(rank - 1);
  const bool extrapolates = std::ranges::any_of(taps, [](const Taps& axis) { return !axis.outside.empty(); });
  if (extrapolates || resized.rank() > most_resized_axes) return reference_step(op).bind(binder);

  // What leaves the model must lie in planes, and is transposed while it is still small.
  const bool leaves_enlarged = binder.is_exported() && count_of(binder.output_extents()) >= 4 * given.count();
  const Extents order = leaves_enlarged ? all_axes(rank) : order_for(given, resized);
  const auto is_resized = [&](int64_t axis) { return contains(resized, axis); };
  const auto first = static_cast<int>(std::ranges::find_if(order, is_resized) - order.begin());
  const auto last = static_cast<int>(order.rend() - std::find_if(order.rbegin(), order.rend(), is_resized)) - 1;
  const auto as_lines = [&](const View& view) {
    const Strided ordered = view.permuted(order);
    const auto count = [&](int begin, int end) { return count_of(between(ordered.extents, begin, end)); };
    return view.as(
        ordered.reshaped({count(0, first), count(first, last), count(last, last + 1), count(last + 1, rank)}).value());
  };
  Taps down{.sources = {0}, .weights = {1}};
  for (const int64_t axis : between(order, first, last)) down = flattened(down, taps[axis], given.extents[axis]);
  const View input = as_lines(binder.input(0, order, Fit::dense));
  const bool may_have_gaps = last == rank - 1 || (last == rank - 2 && input.extents[3] >= least_vector_channels);
  binder.add(resize_task(isa, input, as_lines(binder.output(order, may_have_gaps ? Fit::rows : Fit::dense)),
                         Resampler(isa, std::move(down)), Resampler(isa, std::move(taps[order[last]]))));
}

Offer resize_kernel(const Problem& problem, Device& device) {
  const auto* resize = problem.as_f32<Resize>();
  if (resize == nullptr || problem.epilogue) return {};
  if (problem.inputs[0].rank() == 0) return Decline{"a scalar"};
  return Step{[isa = device.cpu.isa, op = *resize](Binder& binder) { bind_resize(binder, isa, op); }};
}

const Registered<Kernel> kernels{{"cpu-resize", resize_kernel}};

}  // namespace
}  // namespace sprat::cpu
