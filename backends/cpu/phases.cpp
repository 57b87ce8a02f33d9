#include "backends/cpu/phases.hpp"

#include <numeric>

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/multiply.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/core/counted.hpp"
#include "ops/movement/movement.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::cpu {
namespace {

// The taps that reach the positions of the unpadded output which leave one remainder by the strides. They are listed
// from the last, so that they read the input forwards.
struct Taps {
  Extents last;
  Extents counts;
  PackedMatrices weights;  // Without a buffer if there are no taps.
};

int64_t tap_step(const Window& window, int axis) {
  return window.strides[axis] / std::gcd(window.strides[axis], window.dilations[axis]);
}

// For each phase, without their weights.
std::vector<Taps> taps_by_phase(const Window& window) {
  std::vector<Taps> phases;
  for_each_index(window.strides, [&](const Extents& remainders) {
    Taps& taps = phases.emplace_back();
    for (int axis = 0; axis < window.rank(); ++axis) {
      int64_t tap = window.kernel[axis] - 1;
      while (tap >= 0 && tap * window.dilations[axis] % window.strides[axis] != remainders[axis]) --tap;
      taps.last.push_back(tap);
      taps.counts.push_back(tap < 0 ? 0 : tap / tap_step(window, axis) + 1);
    }
  });
  return phases;
}

// [groups, taps, input channels, output channels]. Empty unless the taps of `own` are evenly spaced.
std::optional<Strided> packing_layout(const Strided& own, int64_t groups) {
  const Extents sizes = between(own.extents, own.rank() - 2, own.rank());
  const auto layout = own.reshaped({own.count() / count_of(sizes), groups, sizes[0] / groups, sizes[1]});
  return layout ? std::optional(layout->permuted({1, 0, 2, 3})) : std::nullopt;
}

// [kernel..., input channels, output channels of a group]
Extents by_tap_order(int rank) { return joined(spatial(all_axes(rank)), {0, 1}); }

PackedMatrices pack_taps(const Problem& problem, Device& device, const Tensor& by_tap, const Taps& taps) {
  const ConvTranspose& conv = *problem.as<ConvTranspose>();
  const Window& window = conv.window;
  Extents steps;
  for (int axis = 0; axis < window.rank(); ++axis) steps.push_back(-tap_step(window, axis));
  const Extents extents = joined(taps.counts, between(by_tap.extents(), window.rank(), by_tap.rank()));
  const Tensor own = device.weights.derived(by_tap, text("taps from {} by {}", taps.last, steps), extents, [=] {
    const Extents ends(steps.rank(), std::numeric_limits<int32_t>::min());
    return evaluate(Slice{}, std::array{by_tap, Tensor::list(taps.last), Tensor::list(ends),
                                        Tensor::list(all_axes(steps.rank())), Tensor::list(steps)});
  });
  return pack_constant(device, own, packing_layout(Strided::dense(extents), conv.groups).value(), &problem);
}

struct Phase {
  WindowedImage image;
  Extents first;  // Its first output position along each axis.
  Extents sizes;
  PackedMatrices weights;
};

// Goes through the output in bands of consecutive pixels. Each phase adds its share to a band, which then gets the
// epilogue while it is in the cache.
class Phases {
 public:
  Phases(Binder& binder, const Cpu& cpu, const ConvTranspose& conv, const std::vector<Taps>& taps,
         const std::optional<Program>& program)
      : cpu_(cpu),
        strides_(conv.window.strides),
        sizes_(spatial(binder.output_extents())),
        groups_(conv.groups),
        channels_(binder.output_extents()[1]),
        input_(binder.input(0, channels_last(sizes_.rank() + 2), Fit::lanes)),
        epilogue_(cpu.isa, binder, program, {.order = channels_last(input_.rank()), .leaves_finish = false}),
        zeros_(input_.extents[1]) {
    const Window window = conv.resolved(input_.extents);
    for_each_index(strides_, [&](const Extents& first) { add_phase(window, taps, first); });
  }

  Task task(int threads) const {
    const int64_t pixels = input_.extents[0] * count_of(sizes_);
    double flops = 0;
    size_t scratch_bytes = 0;
    std::string precision;
    for (const auto& [image, first, sizes, weights] : phases_) {
      if (weights.buffer == nullptr) continue;
      if (weights.shape.is_bfloat) precision = precision_name(Element::bf16);
      flops += 2 * static_cast<double>(image.pixels() * channels_) * static_cast<double>(weights.shape.depth);
      scratch_bytes = std::max(scratch_bytes, Scratch::bytes_for<float*>(block_rows * image.taps()) +
                                                  multiply_scratch_bytes(weights.shape, block_rows));
    }
    // Bands do not depend on the threads, since the rows that are multiplied together decide how pairs round.
    constexpr int64_t even_share = 8;
    const int64_t needed = divide_up(pixels, block_rows * std::ssize(phases_));
    const int64_t bands = needed > even_share ? round_up(needed, even_share) : needed;
    const int64_t shares = std::min(std::ssize(phases_), divide_up(threads, bands));
    const double cycles = flops / 32 + static_cast<double>(pixels * channels_);
    return {
        .kernel = "transposed conv",
        .flops = flops,
        .scratch_bytes = scratch_bytes + Scratch::bytes_for<float>(block_rows * channels_),
        .run = [=, self = *this](const Workspace& workspace) { self.run(workspace, pixels, bands, shares, cycles); },
        .precision = precision};
  }

 private:
  static constexpr int64_t block_rows = 96;

  void add_phase(const Window& window, const std::vector<Taps>& all_taps, const Extents& first) {
    Extents remainders;
    Extents sizes;
    for (int axis = 0; axis < first.rank(); ++axis) {
      const int64_t stride = strides_[axis];
      if (first[axis] >= sizes_[axis]) return;
      remainders.push_back(((first[axis] + window.pads_before[axis]) % stride + stride) % stride);
      sizes.push_back(divide_up(sizes_[axis] - first[axis], stride));
    }
    const Taps& taps = all_taps[Strided::dense(strides_).at(remainders)];
    Window own = window;
    own.kernel = taps.counts;
    for (int axis = 0; axis < first.rank(); ++axis) {
      const int64_t reach = taps.last[axis] * window.dilations[axis];
      own.pads_before[axis] = (reach - first[axis] - window.pads_before[axis]) / strides_[axis];
      own.dilations[axis] = tap_step(window, axis) * window.dilations[axis] / strides_[axis];
      own.strides[axis] = 1;
    }
    phases_.push_back({{input_, own, joined({0, 0}, sizes)}, first, sizes, taps.weights});
  }

  // With too few bands to go round, threads share the phases of each, and the epilogue waits for them all.
  void run(const Workspace& workspace, int64_t pixels, int64_t bands, int64_t shares, double cycles) const {
    const Finish output = epilogue_.finish();
    parallel(workspace.executor, cycles, bands * shares, [&](Interval parts, int thread) {
      for (int64_t part = parts.begin; part < parts.end; ++part) {
        const Interval band = share_of(pixels, part / shares, bands);
        const Interval some = share_of(std::ssize(phases_), part % shares, shares);
        for (const Phase& phase : std::span(phases_).subspan(some.begin, some.size())) {
          convolve(phase, band, output, Scratch(workspace.scratch(thread)));
        }
        if (shares == 1) epilogue_.complete(output, band, {0, channels_});
      }
    });
    if (shares > 1) epilogue_.complete(output, {0, pixels}, {0, channels_});
  }

  // How many of the phase's pixels come before this pixel of the output.
  int64_t before(const Phase& phase, int64_t pixel) const {
    int64_t count = 0;
    int64_t inner = 1;
    for (int axis = sizes_.rank() - 1; axis >= 0; inner *= phase.sizes[axis], pixel /= sizes_[axis--]) {
      const int64_t offset = pixel % sizes_[axis] - phase.first[axis] + strides_[axis];
      count = (offset % strides_[axis] == 0 ? count : 0) + (offset - 1) / strides_[axis] * inner;
    }
    return count + pixel * inner;
  }

  int64_t output_pixel(const Phase& phase, int64_t own) const {
    int64_t pixel = 0;
    int64_t inner = 1;
    for (int axis = sizes_.rank() - 1; axis >= 0; inner *= sizes_[axis], own /= phase.sizes[axis--]) {
      pixel += (phase.first[axis] + own % phase.sizes[axis] * strides_[axis]) * inner;
    }
    return pixel + own * inner;
  }

  void convolve(const Phase& phase, Interval band, const Finish& output, Scratch scratch) const {
    const Interval own = Interval{before(phase, band.begin), before(phase, band.end)};
    const int64_t line = phase.sizes.back();
    auto* sums = scratch.take<float>(block_rows * channels_);
    const int64_t blocks = divide_up(own.size(), block_rows);
    for (int64_t block = 0; block < blocks; ++block) {
      const Interval some = share_of(own.size(), block, blocks).shifted(own.begin);
      // The pixels of one line, or of the only phase, are evenly spaced, so can be stored where they belong.
      if (count_of(strides_) == 1 || some.begin / line == (some.end - 1) / line) {
        float* target = output.at(output_pixel(phase, some.begin), 0).target;
        multiply_block(phase, some, {target, output.pitch * strides_.back()}, scratch);
        continue;
      }
      multiply_block(phase, some, {sums, channels_}, scratch);
      for (int64_t row = some.begin; row < some.end;) {
        float* target = output.at(output_pixel(phase, row), 0).target;
        for (const int64_t end = std::min(some.end, round_up(row + 1, line)); row < end; ++row) {
          std::copy_n(sums + (row - some.begin) * channels_, channels_, target);
          target += output.pitch * strides_.back();
        }
      }
    }
  }

  void multiply_block(const Phase& phase, Interval some, const Finish& finish, Scratch scratch) const {
    if (phase.weights.buffer == nullptr) {
      for (int64_t row = 0; row < some.size(); ++row) std::fill_n(finish.at(row, 0).target, channels_, 0.0F);
      return;
    }
    const Panels& shape = phase.weights.shape;
    const int64_t depth = phase.image.channels / groups_;
    auto* starts = scratch.take<const float*>(block_rows * phase.image.taps());
    phase.image.locate(input_.data(), some, zeros_.data(), starts);
    for (int64_t group = 0; group < groups_; ++group) {
      multiply(cpu_, {starts, some.size(), phase.image.taps(), depth, group * depth}, phase.weights[group],
               {0, shape.count()}, finish.at(0, group * shape.columns), scratch.rest());
    }
  }

  const Cpu& cpu_;
  Extents strides_;
  Extents sizes_;  // Of the output's spatial axes.
  int64_t groups_;
  int64_t channels_;
  View input_;
  Epilogue epilogue_;
  CountedVector<float> zeros_;
  std::vector<Phase> phases_;
};

}  // namespace

bool suits_phases(const ConvTranspose& conv, int64_t channels_a_group) {
  constexpr double most_phases = 1 << 12;
  const Extents& strides = conv.window.strides;
  return strides.rank() <= 3 && (conv.groups == 1 || channels_a_group > 1) &&
         std::accumulate(strides.begin(), strides.end(), 1.0, std::multiplies()) <= most_phases;
}

Step phases_step(const Problem& problem, Device& device) {
  const auto* conv = problem.as<ConvTranspose>();
  const Tensor& weights = problem.inputs[1].constant;
  const Extents order = by_tap_order(weights.rank());
  const Tensor by_tap =
      device.weights.derived(weights, "by tap", Strided::dense(weights.extents()).permuted(order).extents,
                             [=] { return evaluate(Transpose{order}, std::span(&weights, 1)); });
  std::vector<Taps> taps = taps_by_phase(conv->window);
  for (Taps& phase : taps) {
    if (count_of(phase.counts) > 0) phase.weights = pack_taps(problem, device, by_tap, phase);
  }
  return Step{[taps, &cpu = device.cpu, op = *conv, program = problem.epilogue](Binder& binder) {
                binder.add(Phases(binder, cpu, op, taps, program).task(binder.threads()));
              },
              InputSet{0b10}};
}

void bind_phases(Binder& binder, const Cpu& cpu, const ConvTranspose& conv) {
  const Window& window = conv.window;
  std::vector<Taps> phases = taps_by_phase(window);
  for (Taps& taps : phases) {
    if (count_of(taps.counts) == 0) continue;
    View own = binder.input(1);
    own = own.as(own.permuted(by_tap_order(own.rank())));
    for (int axis = 0; axis < window.rank(); ++axis) {
      own = own.as(own.sliced(axis, taps.last[axis], taps.counts[axis], -tap_step(window, axis)));
    }
    if (!packing_layout(own, conv.groups)) own = binder.copied(own, all_axes(own.rank()));
    taps.weights = pack_each_run(cpu, binder, own.as(packing_layout(own, conv.groups).value()));
  }
  binder.add(Phases(binder, cpu, conv, phases, std::nullopt).task(binder.threads()));
}

}  // namespace sprat::cpu
