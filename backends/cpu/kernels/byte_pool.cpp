// MaxPool of unsigned bytes, channels last.

#include "backends/cpu/bytes/words.hpp"
#include "backends/cpu/kernel.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/simd/bytes.hpp"
#include "backends/cpu/sweep.hpp"
#include "ops/core/counted.hpp"
#include "ops/windows/pool.hpp"

namespace sprat::cpu {
namespace {

constexpr int64_t most_taps = 1024;

class BytePool final : public Sweep {
 public:
  BytePool(Binder& binder, Isa isa, const Window& window)
      : input_(as_words(binder, binder.input(0))),
        image_(input_, window, binder.output_extents()),
        zeros_(image_.channels),
        largest_(byte_leaves(isa).largest) {
    const Extents order = channels_last(input_.rank());
    const View output = binder.output(order, Fit::rows);
    output_ = as_rows(output, order);
    source = matrix_of(input_, order, image_.channels);
    target = matrix_of(output, order, output_.extents[1]);
    grain = image_.across.output;
    cycles = static_cast<double>(image_.pixels() * image_.taps() * (16 + image_.channels)) / 16;
  }

  size_t scratch_bytes() const { return Scratch::bytes_for<float*>(strip * image_.taps()); }
  Interval reads(Interval pixels) const override { return image_.reads(pixels); }

  void run(Interval pixels, Ends ends, std::byte* scratch) const override {
    auto* starts = Scratch(scratch).rest<const float*>();
    uint8_t* origin = ends.target != nullptr ? reinterpret_cast<uint8_t*>(ends.target) : output_.data<uint8_t>();
    const int64_t pitch = output_.strides[0];
    for (int64_t first = pixels.begin; first < pixels.end; first += strip) {
      const Interval some{first, std::min(first + strip, pixels.end)};
      image_.locate(ends.source != nullptr ? ends.source : input_.data(), some, zeros_.data(), starts);
      largest_({starts, some.size(), image_.taps(), output_.extents[1]}, origin + first * pitch, pitch);
    }
  }

 private:
  static constexpr int64_t strip = 64;

  View input_;
  View output_;
  WindowedImage image_;
  CountedVector<float> zeros_;
  decltype(ByteLeaves::largest) largest_;
};

Offer byte_pool_kernel(const Problem& problem, Device& device) {
  const auto* pool = problem.as<Pool>();
  if (pool == nullptr || problem.inputs[0].element != Element::u8) return {};
  if (pool->window.rank() > 3) return Decline{"more than three spatial axes"};
  if (count_of(pool->window.kernel) > most_taps) return Decline{"the window is too large"};
  return Step{[isa = device.cpu.isa, window = pool->window](Binder& binder) {
    const auto sweep = std::make_shared<BytePool>(binder, isa, window);
    binder.add(
        sweep_task({.kernel = "byte pool", .scratch_bytes = sweep->scratch_bytes(), .precision = "int8"}, sweep));
  }};
}

const Registered<Kernel> kernels{{"cpu-byte-pool", byte_pool_kernel}};

}  // namespace
}  // namespace sprat::cpu
