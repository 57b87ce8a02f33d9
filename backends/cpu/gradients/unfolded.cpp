// A convolution's gradients as matrix products, in which each tap of each channel has a row of output pixels. Only a
// block of those rows exists at a time, so images are read and written with their channels first.

#include <bit>
#include <numeric>

#include "backends/cpu/copy.hpp"
#include "backends/cpu/gradients/gradients.hpp"
#include "backends/cpu/gradients/runs.hpp"
#include "backends/cpu/multiply.hpp"
#include "backends/cpu/winograd.hpp"

namespace sprat::cpu {
namespace {

// [batch, filters, pixels]
std::optional<Strided> as_pixels(const Strided& y) {
  return y.reshaped({y.extents[0], y.extents[1], count_of(spatial(y.extents))});
}

// What both gradients know. A block has whole channels, and `least_rows` if there are as many.
struct Unfolding {
  Unfolding(const Cpu& cpu, const Convolved& conv, int64_t least_rows)
      : cpu(cpu),
        leaves(gradient_leaves(cpu.isa)),
        image(conv.image()),
        x(conv.x),
        y(conv.y.as(as_pixels(conv.y).value())),
        groups(conv.groups),
        channels(conv.channels()),
        filters(conv.filters()),
        taps(image.taps()),
        plane(conv.y_plane()),
        block_channels(std::min(channels, round_up(divide_up(least_rows, taps), has_channels_last(x) ? 16 : 1))),
        flops(conv.flops()) {}

  float* x_at(int64_t group, int64_t channel) const { return x.data() + (group * channels + channel) * x.strides[1]; }
  const std::byte* y_at(int64_t group, int64_t filter, int64_t pixel) const {
    return reinterpret_cast<const std::byte*>(y.data() + pixel / plane * y.strides[0] +
                                              (group * filters + filter) * y.strides[1] + pixel % plane * y.strides[2]);
  }
  // How many of these pixels lie in the same image as the first.
  int64_t in_one_image(Interval pixels) const { return std::min(pixels.size(), plane - pixels.begin % plane); }
  int64_t block_rows() const { return block_channels * taps; }
  int64_t block_floats(int64_t pixels) const {
    return block_rows() * Winograd::odd_lines(pixels) + GradientLeaves::most_lanes;
  }

  // For a block of rows of up to this many pixels, and its product with `right`.
  size_t block_bytes(int64_t pixels, const Panels& right) const {
    return Scratch::bytes_for<float>(right.floats()) + TapRuns::scratch_bytes(image, pixels) +
           Scratch::bytes_for<float>(block_floats(pixels)) + Scratch::bytes_for<float*>(block_rows()) +
           multiply_scratch_bytes(right, block_rows());
  }

  const Cpu& cpu;
  const GradientLeaves& leaves;
  WindowedImage image;
  View x;
  View y;
  int64_t groups;
  int64_t channels;
  int64_t filters;
  int64_t taps;
  int64_t plane;
  int64_t block_channels;
  double flops;
};

// The transposed weights times y give the rows, which are then added to where their taps point.
class InputGradient : Unfolding {
 public:
  InputGradient(const Cpu& cpu, Binder& binder, const Convolved& conv)
      : Unfolding(cpu, conv, 48),
        x_plane_(conv.x_plane()),
        weights_pitch_(Winograd::odd_lines(filters)),
        weights_(binder.floats({groups, channels * taps, weights_pitch_})),
        shape_(Panels::shaped(cpu, filters, block_pixels(cpu, filters))),
        bands_(plane >= least_band ? image.batch : divide_up(image.batch, divide_up(2 * least_band, plane))) {
    const Strided given = conv.weights.reshaped({groups, filters, channels * taps}).value();
    binder.copy(conv.weights.as(given.permuted({0, 2, 1})), weights_.as(weights_.sliced(2, 0, filters)));
  }

  Task task(int threads) const {
    // With too few images to go round, threads share the channels.
    const int64_t parts = bands_ * groups;
    const int64_t wanted = parts >= 4 * int64_t{threads} ? 1 : threads / std::gcd(parts, threads);
    const int64_t shares = std::min(divide_up(channels, block_channels), wanted);
    return {"unfolded input gradient", flops, block_bytes(shape_.columns, shape_),
            [shares, self = *this](const Workspace& workspace) { self.run(workspace, shares); }};
  }

 private:
  static constexpr int64_t least_band = 160;  // Smaller images share their panels.

  // As many as fill a third of L2, in steps that whole vectors divide.
  static int64_t block_pixels(const Cpu& cpu, int64_t filters) {
    constexpr int64_t grain = 96;
    const int64_t fitting = cpu.l2_bytes / 3 / static_cast<int64_t>(sizeof(float)) / filters;
    return std::clamp<int64_t>(fitting / grain, 1, 8) * grain;
  }

  void run(const Workspace& workspace, int64_t shares) const {
    parallel(workspace.executor, flops / 32, bands_ * groups * shares, [&](Interval parts, int thread) {
      for (int64_t part = parts.begin; part < parts.end; ++part) {
        spread_band(share_of(image.batch, part / shares / groups, bands_), part / shares % groups,
                    share_of(channels, part % shares, shares, block_channels), Scratch(workspace.scratch(thread)));
      }
    });
  }

  void spread_band(Interval images, int64_t group, Interval own, Scratch scratch) const {
    const bool in_place = image.is_pointwise() && images.size() == 1;
    for (int64_t n = images.begin; n < images.end && !in_place; ++n) {
      std::fill_n(x_at(group, own.begin) + n * image.image_pitch, own.size() * x_plane_, 0.0F);
    }
    const int64_t pixels = images.size() * plane;
    const int64_t blocks = divide_up(divide_up(pixels, shape_.width), shape_.columns / shape_.width);
    for (int64_t block = 0; block < blocks; ++block) {
      spread(share_of(pixels, block, blocks, shape_.width).shifted(images.begin * plane), group, own, in_place,
             scratch);
    }
  }

  void spread(Interval pixels, int64_t group, Interval own, bool in_place, Scratch scratch) const {
    const Panels right = packed(pixels, group, scratch.take<float>(shape_.floats()));
    const TapRuns runs(image, pixels, scratch);
    const int64_t pitch = Winograd::odd_lines(shape_.columns);
    auto* rows = scratch.take<float>(block_floats(shape_.columns));
    auto* starts = scratch.take<const float*>(block_rows());
    for (int64_t first = own.begin; first < own.end; first += block_channels) {
      const int64_t count = std::min(block_channels, own.end - first) * taps;
      const float* weights = weights_.data() + (group * channels + first) * taps * weights_pitch_;
      const Finish finish =
          in_place ? Finish{x_at(group, first) + runs[0].front().in_plane, x_plane_} : Finish{rows, pitch};
      multiply(cpu, rows_of(weights, weights_pitch_, count, filters, starts), right, {0, right.count()}, finish,
               scratch.rest());
      for (int64_t row = 0; row < count && !in_place; ++row) {
        leaves.scatter_add(rows + row * pitch, runs[row % taps], TapRuns::step(image), x_at(group, first + row / taps));
      }
    }
  }

  Panels packed(Interval pixels, int64_t group, float* memory) const {
    constexpr int64_t streams = 16;  // As many planes as the processor prefetches at once.
    Panels right = shape_.at(memory);
    right.columns = pixels.size();
    if (right.columns % right.lanes != 0) std::fill(right.panel(right.count() - 1), memory + right.floats(), 0.0F);
    for (int64_t filter = 0; filter < filters; filter += streams) {
      for (int64_t column = 0, count = 0; column < right.columns; column += count) {
        const int64_t index = column / right.width;
        const int64_t pitch = right.width_of(index);
        count = in_one_image(Interval{column, right.columns_of({index, index + 1}).end}.shifted(pixels.begin));
        auto* to = reinterpret_cast<std::byte*>(right.panel(index) + filter * pitch + column % right.width);
        copy_plane({y_at(group, filter, pixels.begin + column), y.strides[1], y.strides[2], to, pitch, 1,
                    std::min(streams, filters - filter), count},
                   sizeof(float));
      }
    }
    return right;
  }

  int64_t x_plane_;
  int64_t weights_pitch_;
  View weights_;  // [groups, channels x taps, filters]
  Panels shape_;  // Of the widest block of y.
  int64_t bands_;
};

// The rows times the transpose of y. Sums have three levels, so that long ones stay accurate: a block of pixels, a band
// of blocks, and the bands. None depends on the threads.
class WeightGradient : Unfolding {
 public:
  WeightGradient(const Cpu& cpu, Binder& binder, const Convolved& conv)
      : Unfolding(cpu, conv, 96),
        output_(conv.weights),
        shape_(Panels::shaped(cpu, std::min((filters <= 128 ? 2 : 1) * block_pixels, image.pixels()), filters)),
        bands_(band_count(image.pixels(), output_.count())),
        sums_(bands_ > 1 ? binder.floats({bands_ * output_.count()}) : output_) {}

  Task task(int threads) const {
    const int64_t shares = std::min(divide_up(threads, bands_ * groups), shares_rows() ? channels : shape_.count());
    return {"unfolded weight gradient", flops, block_bytes(shape_.depth, shape_),
            [shares, self = *this](const Workspace& workspace) { self.run(workspace, shares); }};
  }

 private:
  static constexpr int64_t block_pixels = 256;
  // Where channels are last, this many pixels are copied at a time, so that memory is read in order.
  static constexpr int64_t streamed_pixels = 8;

  // Adding up the bands must cost little time and memory.
  static int64_t band_count(int64_t pixels, int64_t weights) {
    const int64_t most = std::min(pixels / (4 * block_pixels), (int64_t{1} << 20) / weights);
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(most, 1, 64))));
  }

  // Threads that share a band each prepare all of the smaller operand.
  bool shares_rows() const { return channels * taps > filters; }

  void run(const Workspace& workspace, int64_t shares) const {
    parallel(workspace.executor, flops / 32, bands_ * groups * shares, [&](Interval parts, int thread) {
      for (int64_t part = parts.begin; part < parts.end; ++part) {
        const Interval own = shares_rows() ? share_of(channels, part % shares, shares) : Interval{0, channels};
        const Interval panels =
            shares_rows() ? Interval{0, shape_.count()} : share_of(shape_.count(), part % shares, shares);
        sum_band(part / shares / groups, part / shares % groups, own, panels, Scratch(workspace.scratch(thread)));
      }
    });
    if (bands_ > 1) {
      add_bands(leaves, workspace.executor, sums_.data(), bands_,
                {output_.data(), static_cast<size_t>(output_.count())});
    }
  }

  void sum_band(int64_t band, int64_t group, Interval own, Interval panels, Scratch scratch) const {
    const Interval pixels = share_of(image.pixels(), band, bands_);
    const int64_t blocks = divide_up(pixels.size(), shape_.depth);
    Finish finish{sums_.data() + band * output_.count() + group * filters, groups * filters};
    for (int64_t block = 0; block < blocks; ++block) {
      add_block(share_of(pixels.size(), block, blocks).shifted(pixels.begin), group, own, panels, finish, scratch);
      finish.addend = finish.target;
      finish.addend_pitch = finish.pitch;
    }
  }

  void add_block(Interval pixels, int64_t group, Interval own, Interval panels, const Finish& finish,
                 Scratch scratch) const {
    Panels right = shape_.at(scratch.take<float>(shape_.floats()));
    right.depth = pixels.size();
    for (int64_t pixel = pixels.begin, count = 0; pixel < pixels.end; pixel += count) {
      count = in_one_image({pixel, y.strides[1] == 1 ? std::min(pixel + streamed_pixels, pixels.end) : pixels.end});
      right.fill(Interval{0, count}.shifted(pixel - pixels.begin), panels, y_at(group, 0, pixel), y.strides[2],
                 y.strides[1]);
    }
    const TapRuns runs(image, pixels, scratch);
    const int64_t pitch = Winograd::odd_lines(shape_.depth);
    auto* rows = scratch.take<float>(block_floats(shape_.depth));
    auto* starts = scratch.take<const float*>(block_rows());
    // A row keeps its tap, and so its pads, for all channels.
    if (!image.is_pointwise()) std::fill_n(rows, block_rows() * pitch, 0.0F);
    const bool in_place = image.is_pointwise() && runs[0].size() == 1 && TapRuns::step(image) == 1;
    for (int64_t first = own.begin; first < own.end; first += block_channels) {
      const int64_t count = std::min(block_channels, own.end - first) * taps;
      const RowTable left =
          in_place ? rows_of(x_at(group, first) + runs[0].front().in_plane, x.strides[1], count, pixels.size(), starts)
                   : rows_of(rows, pitch, count, pixels.size(), starts);
      if (!in_place) gather(x_at(group, first), count / taps, runs, rows, pitch);
      multiply(cpu, left, right, panels, finish.at(first * taps, 0), scratch.rest());
    }
  }

  // Makes the rows of `count` channels from `first` on.
  void gather(const float* first, int64_t count, const TapRuns& runs, float* rows, int64_t pitch) const {
    const int64_t step = TapRuns::step(image);
    if (!has_channels_last(x)) {
      for (int64_t row = 0; row < count * taps; ++row)
        leaves.gather(first + row / taps * x.strides[1], runs[row % taps], step, rows + row * pitch);
      return;
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (const PlaneRun& run : runs[tap]) {
        for (int64_t i = 0; i < run.count; i += streamed_pixels) {
          copy_plane({reinterpret_cast<const std::byte*>(first + run.in_plane + i * step), 1, step,
                      reinterpret_cast<std::byte*>(rows + tap * pitch + run.in_row + i), taps * pitch, 1, count,
                      std::min(streamed_pixels, run.count - i)},
                     sizeof(float));
        }
      }
    }
  }

  View output_;
  Panels shape_;  // Of the deepest block of y.
  int64_t bands_;
  View sums_;
};

}  // namespace

Task unfolded_input_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv) {
  return InputGradient(cpu, binder, conv).task(binder.threads());
}

Task unfolded_weight_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv) {
  return WeightGradient(cpu, binder, conv).task(binder.threads());
}

View with_even_pixels(Binder& binder, int input) {
  View y = binder.input(input);
  const std::optional<Strided> pixels = as_pixels(y);
  if (pixels && (pixels->strides[1] == 1 || pixels->strides[2] == 1)) return y;
  return binder.input(input, all_axes(y.rank()), Fit::dense);
}

}  // namespace sprat::cpu
