// A convolution's gradients one plane at a time, for depthwise filters and others too few to fill a matrix product.
//
// A plane of x is padded and split into a lattice for each phase of the strides. A plane of y is laid out on a lattice
// of the same size. Each tap is then one shift along a flat row, however short the lines are.

#include <map>
#include <numeric>

#include "backends/cpu/gradients/gradients.hpp"
#include "backends/cpu/gradients/runs.hpp"
#include "ops/reference.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t slack = GradientLeaves::slack;

Extents lattice_sizes(const Convolved& conv) {
  Extents sizes = spatial(conv.y.extents);
  for (int axis = 0; axis < sizes.rank(); ++axis)
    sizes[axis] += (conv.window.span(axis) - 1) / conv.window.strides[axis];
  return sizes;
}

// Where a plane of `view` lies on a lattice whose points are `strides` apart, and whose first is at minus `pads`.
CountedVector<PlaneRun> lattice_runs(const View& view, const Extents& sizes, const Extents& strides,
                                     const Extents& pads) {
  const Extents ones(sizes.rank(), 1);
  Extents lattice{1, 1};
  lattice.insert(lattice.end(), sizes.begin(), sizes.end());
  return first_tap_runs({view, {ones, strides, ones, pads, pads}, lattice});
}

struct Lattices {
  struct Phase {
    CountedVector<PlaneRun> x_runs;
    CountedVector<GradientLeaves::Term> taps;
  };

  Lattices(const Cpu& cpu, const Convolved& conv)
      : leaves(gradient_leaves(cpu.isa)),
        conv(conv),
        channels(conv.channels()),
        filters(conv.filters()),
        taps(count_of(conv.window.kernel)),
        x_step(TapRuns::step(conv.image())) {
    const Window& window = conv.window;
    const Strided lattice = Strided::dense(lattice_sizes(conv));
    y_runs = lattice_runs(conv.y, lattice.extents, Extents(window.rank(), 1), Extents(window.rank(), 0));
    std::map<Extents, Phase> by_pads;
    for_each_index(window.kernel, [&, next = int64_t{0}](const Extents& tap) mutable {
      Extents pads = window.pads_before;
      int64_t shift = 0;
      for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t distance = tap[axis] * window.dilations[axis];
        pads[axis] -= distance % window.strides[axis];
        shift += distance / window.strides[axis] * lattice.strides[axis];
      }
      by_pads[pads].taps.push_back({shift, next++});
      reach = std::max(reach, shift);
    });
    for (auto& [pads, phase] : by_pads) {
      phase.x_runs = lattice_runs(conv.x, lattice.extents, window.strides, pads);
      phases.push_back(std::move(phase));
    }
    size = lattice.count();
    pitch = round_up(reach + size + slack, 16);
  }

  static float* plane_of(const View& view, int64_t image, int64_t channel) {
    return view.data() + image * view.strides[0] + channel * view.strides[1];
  }

  // Lays out the planes of y that belong to a group, `pitch` apart. What lies between their lines is left as it is.
  void gather_y(int64_t image, int64_t group, float* to) const {
    for (int64_t filter = 0; filter < filters; ++filter) {
      leaves.gather(plane_of(conv.y, image, group * filters + filter), y_runs, conv.y.strides.back(),
                    to + filter * pitch);
    }
  }

  static float* zeros(Scratch& scratch, int64_t count) {
    auto* memory = scratch.take<float>(count);
    std::fill_n(memory, count, 0.0F);
    return memory;
  }

  const GradientLeaves& leaves;
  Convolved conv;
  int64_t channels;
  int64_t filters;
  int64_t taps;
  int64_t x_step;
  int64_t reach = 0;  // The largest shift.
  int64_t size = 0;
  int64_t pitch = 0;
  CountedVector<PlaneRun> y_runs;
  CountedVector<Phase> phases;  // Those that a tap reads.
};

class InputGradient : Lattices {
 public:
  InputGradient(const Cpu& cpu, const Convolved& conv) : Lattices(cpu, conv), x_plane_(conv.x_plane()) {
    std::erase_if(phases, [](const Phase& phase) { return phase.x_runs.empty(); });
    for (Phase& phase : phases) {
      for (const PlaneRun& run : phase.x_runs) covered_ += run.count;
      for (const auto [shift, tap] : std::exchange(phase.taps, {})) {
        for (int64_t filter = 0; filter < filters; ++filter) {
          phase.taps.push_back({filter * pitch - shift, filter * channels * taps + tap});
        }
      }
    }
  }

  size_t scratch_bytes() const { return Scratch::bytes_for<float>((filters + 1) * pitch); }
  int64_t parts() const { return conv.x.extents[0] * conv.x.extents[1]; }

  void run(Interval planes, Scratch scratch) const {
    float* y = zeros(scratch, filters * pitch) + reach;
    auto* sums = scratch.take<float>(pitch);
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      const int64_t channel = plane % channels;
      const int64_t group = plane / channels % conv.groups;
      if (channel == 0 || plane == planes.begin) gather_y(plane / conv.x.extents[1], group, y);
      const float* weights = conv.weights.data() + (group * filters * channels + channel) * taps;
      float* x = conv.x.data() + plane * x_plane_;
      if (covered_ < x_plane_) std::fill_n(x, x_plane_, 0.0F);
      for (const auto& [runs, terms] : phases) {
        const Interval used{runs.front().in_row, runs.back().in_row + runs.back().count};
        leaves.filter(y + used.begin, terms, weights, used.size(), sums + used.begin);
        leaves.scatter(sums, runs, x_step, x);
      }
    }
  }

 private:
  int64_t x_plane_;
  int64_t covered_ = 0;  // How much of a plane lies on the lattices.
};

class WeightGradient : Lattices {
 public:
  WeightGradient(const Cpu& cpu, const Convolved& conv)
      : Lattices(cpu, conv), shifts_(round_up(taps, GradientLeaves::shifts_at_once)) {
    for (int64_t phase = 0; phase < std::ssize(phases); ++phase) {
      for (const auto [shift, tap] : phases[phase].taps) shifts_[tap] = phase * pitch + shift;
    }
  }

  size_t scratch_bytes() const {
    return Scratch::bytes_for<float>((filters + std::ssize(phases)) * pitch +
                                     block_channels * filters * totals_pitch());
  }
  int64_t parts() const { return conv.x.extents[1]; }

  void run(Interval own, Scratch scratch) const {
    float* y = zeros(scratch, filters * pitch);
    float* x = zeros(scratch, std::ssize(phases) * pitch);
    const int64_t channel_totals = filters * totals_pitch();
    for (int64_t first = own.begin; first < own.end; first += block_channels) {
      const int64_t count = std::min(block_channels, own.end - first);
      Scratch rest = scratch;
      float* totals = zeros(rest, count * channel_totals);
      for (int64_t image = 0; image < conv.x.extents[0]; ++image) {
        for (int64_t i = 0; i < count; ++i) {
          add_plane(image, first + i, x, y, totals + i * channel_totals);
        }
      }
      for (int64_t i = 0; i < count; ++i) store(totals + i * channel_totals, first + i);
    }
  }

 private:
  static constexpr int64_t block_channels = 16;  // Their planes are read as one stream.

  void add_plane(int64_t image, int64_t channel, float* x, float* y, float* totals) const {
    gather_y(image, channel / channels, y);
    for (int64_t phase = 0; phase < std::ssize(phases); ++phase) {
      leaves.gather(plane_of(conv.x, image, channel), phases[phase].x_runs, x_step, x + phase * pitch);
    }
    for (int64_t filter = 0; filter < filters; ++filter) {
      leaves.correlate(y + filter * pitch, x, shifts_, size - reach, totals + filter * totals_pitch());
    }
  }

  int64_t totals_pitch() const { return std::ssize(shifts_) * GradientLeaves::most_lanes; }

  void store(const float* totals, int64_t channel) const {
    const int64_t all_filters = conv.groups * filters;
    float* to = conv.weights.data() + channel % channels * taps * all_filters + channel / channels * filters;
    for (int64_t filter = 0; filter < filters; ++filter) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float* lanes = totals + filter * totals_pitch() + tap * GradientLeaves::most_lanes;
        to[tap * all_filters + filter] = std::reduce(lanes, lanes + GradientLeaves::most_lanes);
      }
    }
  }

  CountedVector<int64_t> shifts_;  // For each tap, through the lattices of all phases.
};

template <class Gradient>
Task task_of(std::string name, const Cpu& cpu, const Convolved& conv) {
  const Gradient gradient(cpu, conv);
  const double flops = conv.flops();
  return {std::move(name), flops, gradient.scratch_bytes(), [=](const Workspace& workspace) {
            parallel(workspace.executor, flops / 8, gradient.parts(),
                     [&](Interval parts, int thread) { gradient.run(parts, Scratch(workspace.scratch(thread))); });
          }};
}

}  // namespace

bool suits_planes(const Convolved& conv) {
  constexpr int64_t most_filters = 8;
  // Long dilations and pads would make the lattices mostly zeros.
  double points = 1;
  const Extents sizes = lattice_sizes(conv);
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    points *= static_cast<double>(sizes[axis] * std::min(conv.window.kernel[axis], conv.window.strides[axis]));
  }
  return conv.filters() <= most_filters && points <= 4 * static_cast<double>(conv.x_plane() + conv.y_plane() + 256);
}

Task planewise_input_gradient(const Cpu& cpu, const Convolved& conv) {
  return task_of<InputGradient>("planewise input gradient", cpu, conv);
}

Task planewise_weight_gradient(const Cpu& cpu, const Convolved& conv) {
  return task_of<WeightGradient>("planewise weight gradient", cpu, conv);
}

}  // namespace sprat::cpu
