// The gradients of a depthwise convolution whose channels are last. Vectors hold channels, so nothing is rearranged.

#include "backends/cpu/gradients/gradients.hpp"
#include "backends/cpu/gradients/runs.hpp"

namespace sprat::cpu {
namespace {

using Factors = GradientLeaves::Factors;

struct Reach {
  int64_t tap;
  int64_t output;
};

// For each position of the input, the taps that read it.
CountedVector<CountedVector<Reach>> readers_along(const Slide& slide) {
  CountedVector<CountedVector<Reach>> readers(slide.input);
  for (int64_t output = 0; output < slide.output; ++output) {
    const Interval taps = slide.taps_inside(output);
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) readers[slide.position(output, tap)].push_back({tap, output});
  }
  return readers;
}

}  // namespace

bool suits_pixels(const Convolved& conv) {
  return conv.window.rank() <= 2 && conv.channels() == 1 && conv.filters() == 1 && has_channels_last(conv.y);
}

Task pixelwise_input_gradient(const Cpu& cpu, const Convolved& conv) {
  const WindowedImage image = conv.image();
  const auto sum_line = [=, sum = gradient_leaves(cpu.isa).sum_products, rows = readers_along(image.down),
                         columns = readers_along(image.across)](int64_t line, Factors* terms) {
    const int64_t channels = image.channels;
    const float* y = conv.y.data() + line / image.down.input * image.down.output * image.across.output * channels;
    const float* weights = conv.weights.data();
    float* x = conv.x.data() + line * image.across.input * channels;
    for (const CountedVector<Reach>& across : columns) {
      Factors* end = terms;
      for (const Reach row : rows[line % image.down.input]) {
        for (const Reach column : across) {
          *end++ = {y + (row.output * image.across.output + column.output) * channels,
                    weights + (row.tap * image.across.taps + column.tap) * channels};
        }
      }
      sum({terms, end}, channels, nullptr, std::exchange(x, x + channels));
    }
  };
  const double flops = conv.flops();
  const double cycles = flops / 12 + static_cast<double>(conv.x.count()) / 4;
  return {"pixelwise input gradient", flops, Scratch::bytes_for<Factors>(image.taps()), [=](const Workspace& space) {
            parallel(space.executor, cycles, image.batch * image.down.input, [&](Interval lines, int thread) {
              auto* terms = Scratch(space.scratch(thread)).rest<Factors>();
              for (int64_t line = lines.begin; line < lines.end; ++line) sum_line(line, terms);
            });
          }};
}

// Sums have three levels, so that long ones stay accurate: a run of pixels, a band of lines, and the bands. None
// depends on the threads.
Task pixelwise_weight_gradient(const Cpu& cpu, Binder& binder, const Convolved& conv) {
  static constexpr int64_t most_run = 32;  // Its pixels stay in L1 for all taps.
  constexpr int64_t most_bands = 64;
  constexpr int64_t least_band = 8;
  const WindowedImage image = conv.image();
  const GradientLeaves& leaves = gradient_leaves(cpu.isa);
  const int64_t lines = image.batch * image.down.output;
  const int64_t bands = std::clamp<int64_t>(lines / least_band, 1, most_bands);
  const int64_t count = conv.weights.count();
  const View sums = binder.floats({bands * count});

  const auto add_run = [=, &leaves](int64_t line, Interval run, float* totals) {
    const int64_t channels = image.channels;
    const float* y = conv.y.data() + line * image.across.output * channels;
    const Interval rows = image.down.taps_inside(line % image.down.output);
    std::array<Factors, most_run> terms;
    for (int64_t tap = rows.begin * image.across.taps; tap < rows.end * image.across.taps; ++tap) {
      const float* x = conv.x.data() + line / image.down.output * image.image_pitch +
                       image.down.position(line % image.down.output, tap / image.across.taps) * image.down.pitch;
      const int64_t column = tap % image.across.taps;
      const Interval inside = image.across.outputs_inside(column);
      Factors* end = terms.data();
      for (int64_t at = std::max(run.begin, inside.begin); at < std::min(run.end, inside.end); ++at) {
        *end++ = {y + at * channels, x + image.across.position(at, column) * image.across.pitch};
      }
      leaves.sum_products({terms.data(), end}, channels, totals + tap * channels, totals + tap * channels);
    }
  };
  const auto sum_bands = [=](Interval own, int /*thread*/) {
    const int64_t runs = divide_up(image.across.output, most_run);
    for (int64_t band = own.begin; band < own.end; ++band) {
      float* totals = sums.data() + band * count;
      std::fill_n(totals, count, 0.0F);
      const Interval some = share_of(lines, band, bands);
      for (int64_t i = some.begin * runs; i < some.end * runs; ++i) {
        add_run(i / runs, share_of(image.across.output, i % runs, runs), totals);
      }
    }
  };
  const double flops = conv.flops();
  return {"pixelwise weight gradient", flops, 0, [=, &leaves](const Workspace& workspace) {
            parallel(workspace.executor, flops / 12, bands, sum_bands);
            add_bands(leaves, workspace.executor, sums.data(), bands,
                      {conv.weights.data(), static_cast<size_t>(count)});
          }};
}

}  // namespace sprat::cpu
