// Depthwise convolution of blocked images, a plane at a time. Vectors run along a line, across pixels and lanes alike.

#include <numeric>

#include "backends/cpu/blocked/channels.hpp"
#include "backends/cpu/blocked/epilogue.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/gemm.hpp"
#include "backends/cpu/simd/planes.hpp"
#include "backends/depthwise.hpp"
#include "ops/core/counted.hpp"
#include "ops/pointwise/subnormals.hpp"
#include "ops/windows/blocked.hpp"

namespace sprat::cpu {
namespace {

// [blocks][taps][period]: the lanes of each tap, repeated until they end with a vector.
struct LaneFilters {
  const float* data;
  int64_t period;
};

LaneFilters pack_filters(Device& device, const Tensor& weights, int64_t lanes) {
  const int64_t channels = weights.extents()[0];
  const int64_t taps = weights.count() / channels;
  const int64_t period = std::lcm<int64_t>(lanes, device.cpu.gemm->lanes);
  const int64_t floats = divide_up(channels, lanes) * taps * period;
  const auto fill = [&](float* data, std::span<float>) {
    for (int64_t i = 0; i < floats; ++i) {
      const int64_t channel = i / period / taps * lanes + i % lanes;
      data[i] = channel < channels ? static_cast<float>(weights.get<double>(channel * taps + i / period % taps)) : 0;
    }
    if (!is_faint(weights)) clear_subnormals({data, data + floats});
  };
  return {device.weights.pack(weights, text("blocks of {}", lanes), {floats}, fill).floats.data<float>(), period};
}

// The lines under a band of outputs are staged with their pads, and with the pixels of each phase of the stride
// together. Every tap of a line is then one run.
class BlockedDepthwise {
 public:
  BlockedDepthwise(Binder& binder, const Cpu& cpu, const Window& window, LaneFilters filters,
                   const std::optional<Program>& program)
      : input_(binder.input(0, all_axes(5), Fit::lanes)),
        image_(first_lanes(input_), window, binder.output_extents()),
        epilogue_(cpu.isa, binder, program),
        filters_(filters),
        leaf_(plane_leaf(cpu.isa)),
        lanes_(input_.extents[4]),
        spare_lanes_(input_.extents[1] * lanes_ - binder.facts()[1].shape[0].value()),
        phase_pixels_(image_.across.output + (window.span(1) - 1) / image_.across.stride),
        line_floats_(image_.across.stride * phase_pixels_ * lanes_),
        span_(window.span(0)) {
    constexpr int64_t band_floats = 4096;
    constexpr int64_t band_grain = 7;  // The leaf's tile.
    band_lines_ =
        std::min(image_.down.output, round_up(divide_up(band_floats, line_floats_ * image_.down.stride), band_grain));
    const Slide& across = image_.across;
    for (int64_t tap = 0; tap < image_.taps(); ++tap) {
      const int64_t x = tap % across.taps * across.dilation;
      taps_.push_back(tap / across.taps * image_.down.dilation * line_floats_ +
                      (x % across.stride * phase_pixels_ + x / across.stride) * lanes_);
    }
  }

  double flops() const { return 2 * static_cast<double>(epilogue_.output().count() * image_.taps()); }
  size_t scratch_bytes() const { return Scratch::bytes_for<float>(staged_floats()); }

  void run(const Workspace& workspace) const {
    const int64_t bands = divide_up(image_.down.output, band_lines_);
    const double cycles =
        flops() / 12 + static_cast<double>(epilogue_.output().count()) * (0.5 + epilogue_.cycles_an_element());
    parallel(workspace.executor, cycles, image_.batch * image_.channels * bands, [&](Interval share, int thread) {
      auto* staged = Scratch(workspace.scratch(thread)).rest<float>();
      std::fill_n(staged, staged_floats(), 0.0F);  // The pads at the sides stay so.
      for (int64_t i = share.begin; i < share.end; ++i) {
        const int64_t first = i % bands * band_lines_;
        convolve(i / bands / image_.channels, i / bands % image_.channels,
                 {first, std::min(first + band_lines_, image_.down.output)}, staged);
      }
    });
  }

 private:
  int64_t lines_under(int64_t outputs) const { return (outputs - 1) * image_.down.stride + span_; }
  int64_t staged_floats() const { return lines_under(band_lines_) * line_floats_ + filters_.period; }

  void stage(float* plane, Interval lines, float* staged) const {
    const Slide& across = image_.across;
    const int64_t count = lines_under(lines.size());
    const int64_t top = image_.down.position(lines.begin, 0);
    const Interval inside{std::clamp<int64_t>(-top, 0, count), std::clamp<int64_t>(image_.down.input - top, 0, count)};
    std::fill_n(staged, inside.begin * line_floats_, 0.0F);
    std::fill(staged + inside.end * line_floats_, staged + count * line_floats_, 0.0F);
    for (int64_t phase = 0; phase < across.stride; ++phase) {
      const Slide phases{across.input, phase_pixels_, across.stride, across.stride, 1, across.pad};
      const Interval pixels = phases.outputs_inside(phase);
      if (pixels.size() <= 0) continue;
      const int64_t step = across.stride * across.pitch;
      const Pixels from{
          plane + (top + inside.begin) * image_.down.pitch + phases.position(pixels.begin, phase) * across.pitch, step,
          image_.down.pitch};
      const Pixels to{staged + inside.begin * line_floats_ + (phase * phase_pixels_ + pixels.begin) * lanes_, lanes_,
                      line_floats_};
      // Lines take the place of blocks.
      const int64_t run = step == lanes_ ? pixels.size() * lanes_ : lanes_;
      copy_channels(from, to, pixels.size() * lanes_ / run, inside.size() * run, run);
    }
  }

  void convolve(int64_t image, int64_t block, Interval lines, float* staged) const {
    stage(input_.data() + image * image_.image_pitch + block * input_.strides[1], lines, staged);
    const Interval pixels{lines.begin * image_.across.output, lines.end * image_.across.output};
    float* plane = epilogue_.plane(image, block);
    leaf_({.input = staged,
           .input_pitch = image_.down.stride * line_floats_,
           .taps = taps_,
           .weights = filters_.data + block * image_.taps() * filters_.period,
           .period = filters_.period,
           .target = plane + pixels.begin * lanes_,
           .lines = lines.size(),
           .length = image_.across.output * lanes_});
    for (int64_t pixel = pixels.begin; pixel < pixels.end && spare_lanes_ > 0 && block + 1 == image_.channels;
         ++pixel) {
      std::fill_n(plane + (pixel + 1) * lanes_ - spare_lanes_, spare_lanes_, 0.0F);
    }
    epilogue_.complete(image, {block, block + 1}, pixels);
  }

  View input_;
  WindowedImage image_;  // Its channels are the blocks.
  BlockedEpilogue epilogue_;
  LaneFilters filters_;
  PlaneLeaf leaf_;
  int64_t lanes_;
  int64_t spare_lanes_;
  int64_t phase_pixels_;
  int64_t line_floats_;
  int64_t span_;
  int64_t band_lines_;
  CountedVector<int64_t> taps_;  // Where each lies among the staged lines.
};

Offer blocked_depthwise_kernel(const Problem& problem, Device& device) {
  constexpr int64_t longest_reach = 256;  // Bounds the staged lines.
  const auto* blocked = problem.as<BlockedConv>();
  if (blocked == nullptr || blocked->conv.groups == 1) return {};
  if (const auto refusal = why_not_depthwise(blocked->conv, problem.inputs[1])) return Decline{*refusal};
  const Window& window = blocked->conv.window;
  if (std::max({window.span(0), window.span(1), window.strides[0], window.strides[1]}) > longest_reach) {
    return Decline{"the window reaches too far"};
  }
  const LaneFilters filters = pack_filters(device, problem.inputs[1].constant, problem.inputs[0].dim(-1).value());
  return Step{[=, &cpu = device.cpu, program = problem.epilogue](Binder& binder) {
                const auto conv = std::make_shared<const BlockedDepthwise>(binder, cpu, window, filters, program);
                binder.add({"blocked depthwise", conv->flops(), conv->scratch_bytes(),
                            [conv](const Workspace& workspace) { conv->run(workspace); }});
              },
              InputSet{0b10}};
}

const Registered<Kernel> kernels{{"cpu-blocked-depthwise", blocked_depthwise_kernel, Preference::first}};

}  // namespace
}  // namespace sprat::cpu
