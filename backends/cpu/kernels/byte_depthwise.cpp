// 1-D and 2-D convolution of bytes with one filter for each channel. A word holds several rows of one channel.

#include "backends/cpu/bytes/output.hpp"
#include "backends/cpu/bytes/weights.hpp"
#include "backends/cpu/bytes/words.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/byte_sums.hpp"
#include "backends/cpu/sweep.hpp"

namespace sprat::cpu {
namespace {

struct Filters {
  const Buffer* buffer;
  bool has_bytes;  // Four rows to a word, for VNNI. Or else two, as int16.
  int64_t lanes;
  int64_t rows;
  int64_t taps;

  int64_t stack() const { return has_bytes ? 4 : 2; }
  int64_t stacks() const { return divide_up(rows, stack()); }
  int64_t words_a_channel() const { return 1 + stacks() * taps; }
};

Filters pack_filters(Device& device, const ByteWeights& weights, int64_t taps) {
  Filters filters{nullptr, device.cpu.has_vnni, device.cpu.gemm->lanes, weights.terms / taps, taps};
  const auto for_weights = [&](auto body) {
    for (int64_t channel = 0; channel < weights.channels; ++channel) {
      for (int64_t term = 0; term < weights.terms; ++term) body(channel, term, weights(channel, term));
    }
  };
  for_weights([&](int64_t, int64_t, int weight) { filters.has_bytes &= weight >= -128 && weight <= 127; });
  const int64_t count = round_up(weights.channels, filters.lanes) * filters.words_a_channel();
  const auto fill = [&](float* floats, std::span<float>) {
    auto* words = reinterpret_cast<uint32_t*>(floats);
    std::fill_n(words, count, 0);
    const int64_t bits = 32 / filters.stack();
    for_weights([&](int64_t channel, int64_t term, int weight) {
      const int64_t lane = channel % filters.lanes;
      uint32_t* own = words + (channel - lane) * filters.words_a_channel() + lane;
      const int64_t row = term / taps;
      own[0] += weight;
      own[(1 + row / filters.stack() * taps + term % taps) * filters.lanes] |= (weight & ((1U << bits) - 1))
                                                                               << (row % filters.stack() * bits);
    });
  };
  filters.buffer = &weights.pack(device, text("depthwise stacks of {}", filters.stack()), {count}, fill).buffer;
  return filters;
}

class ByteDepthwise final : public Sweep {
 public:
  ByteDepthwise(Binder& binder, const Cpu& cpu, const ByteProduct& op, const Filters& filters,
                const std::optional<Program>& program)
      : input_(as_words(binder, binder.input(0))),
        zero_(binder.input(ByteProduct::input_zero)),
        image_(input_, op.conv->window, binder.output_extents()),
        channels_(binder.output_extents()[1]),
        filters_(filters),
        leaves_(filters.has_bytes ? byte_sum_leaves(cpu.isa).depthwise_with_vnni : byte_sum_leaves(cpu.isa).depthwise),
        output_(cpu, binder, op, program) {
    source = matrix_of(input_, channels_last(input_.rank()), image_.channels);
    target = output_.matrix();
    grain = image_.across.output;
    cycles = static_cast<double>(image_.pixels() * channels_) *
             (static_cast<double>(filters.words_a_channel() + 4) / 2 / static_cast<double>(filters.lanes) +
              output_.cycles_an_element());
  }

  double flops() const { return 2 * static_cast<double>(image_.pixels() * channels_ * image_.taps()); }
  size_t scratch_bytes() const {
    return Scratch::bytes_for<uint8_t*>(filters_.rows) + Scratch::bytes_for<int32_t>(strip * chunk()) +
           Scratch::bytes_for<int32_t>(filters_.stacks() * chunk() *
                                       (image_.across.position(strip, filters_.taps) + image_.across.pad));
  }
  Interval reads(Interval pixels) const override { return image_.reads(pixels); }

  void run(Interval pixels, Ends ends, std::byte* memory) const override {
    const float* images = ends.source != nullptr ? ends.source : input_.data();
    const Finish finish = output_.finish(ends.target);
    const Slide& down = image_.down;
    const Slide& across = image_.across;
    Scratch scratch(memory);
    auto* lines = scratch.take<const uint8_t*>(down.taps);
    auto* sums = scratch.take<int32_t>(strip * chunk());
    ByteDepthwiseRow row{.lines = lines,
                         .rows = down.taps,
                         .pixel_pitch = across.pitch * word_bytes,
                         .input_width = across.input,
                         .window = {across.taps, across.stride, across.dilation},
                         .zero = level_in(zero_),
                         .staged = scratch.rest<int32_t>(),
                         .sums = sums};
    for (int64_t line = pixels.begin / grain; line < pixels.end / grain; ++line) {
      const float* image = images + line / down.output * image_.image_pitch;
      for (int64_t tap = 0; tap < down.taps; ++tap) {
        const int64_t y = down.position(line % down.output, tap);
        lines[tap] = y >= 0 && y < down.input ? reinterpret_cast<const uint8_t*>(image + y * down.pitch) : nullptr;
      }
      for (int64_t x = 0; x < grain; x += strip) {
        row.width = std::min(strip, grain - x);
        row.window.pad = -across.position(x, 0);
        for (row.channel = 0; row.channel < channels_; row.channel += chunk()) {
          row.channels = std::min(chunk(), channels_ - row.channel);
          row.weights =
              reinterpret_cast<const int32_t*>(filters_.buffer->data) + row.channel * filters_.words_a_channel();
          leaves_[(row.channels - 1) / filters_.lanes](row);
          output_.store(finish, {sums, row.width, row.channels}, line * grain + x, row.channel);
        }
      }
      output_.complete(finish, Interval{0, grain}.shifted(line * grain), {0, channels_});
    }
  }

 private:
  // The words of so many pixels and channels stay in L1.
  static constexpr int64_t strip = 4 * ByteSumLeaves::depthwise_tile;
  int64_t chunk() const { return word_bytes * filters_.lanes; }

  View input_;
  View zero_;
  WindowedImage image_;
  int64_t channels_;
  Filters filters_;
  ByteSumLeaves::ByVectors<ByteDepthwiseRow> leaves_;
  ByteOutput output_;
};

Offer byte_depthwise_kernel(const Problem& problem, Device& device) {
  constexpr int64_t farthest = 1024;
  const auto* op = problem.as<ByteProduct>();
  if (op == nullptr || !op->conv || op->conv->groups == 1 || !has_packable_weights(problem)) return {};
  const Window& window = op->conv->window;
  const ByteWeights weights(*op, problem.inputs);
  if (window.rank() > 2) return Decline{"more than two spatial axes"};
  if (weights.channels != op->conv->groups || weights.terms != count_of(window.kernel)) {
    return Decline{"a group has several channels"};
  }
  if (window.strides.back() > farthest || window.span(window.rank() - 1) > farthest) {
    return Decline{"the taps lie too far apart"};
  }
  return Step{[filters = pack_filters(device, weights, window.kernel.back()), &cpu = device.cpu, op = *op,
               program = problem.epilogue](Binder& binder) {
                const auto sweep = std::make_shared<ByteDepthwise>(binder, cpu, op, filters, program);
                binder.add(sweep_task({.kernel = "byte depthwise",
                                       .flops = sweep->flops(),
                                       .scratch_bytes = sweep->scratch_bytes(),
                                       .precision = "int8"},
                                      sweep));
              },
              packed_inputs};
}

const Registered<Kernel> kernels{{"cpu-byte-depthwise", byte_depthwise_kernel, Preference::first}};

}  // namespace
}  // namespace sprat::cpu
