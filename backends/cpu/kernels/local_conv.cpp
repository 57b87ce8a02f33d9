// LocalConv as one matrix product for each tile, whose rows are the input pixels, read in place.

#include "ops/windows/local_conv.hpp"

#include "backends/cpu/gemm.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/multiplicand.hpp"
#include "ops/core/counted.hpp"

namespace sprat::cpu {
namespace {

// [tiles, groups, taps, channels, filters]
std::optional<Strided> packing_layout(const Strided& weights) {
  const Extents& sizes = weights.extents;
  const auto merged = weights.reshaped({sizes[0], sizes[1] * sizes[2], sizes[3], sizes[4] * sizes[5], sizes[6]});
  return merged ? std::optional(merged->permuted({1, 0, 3, 2, 4})) : std::nullopt;
}

class TilePixels final : public GemmRows {
 public:
  TilePixels(Binder& binder, const Window& window, const View& x, const Extents& tiled)
      : first_tile_(x, window, {tiled[0], tiled[1], tiled[3], tiled[5]}),
        tiles_across_(tiled[4]),
        zeros_(x.extents[1]) {
    input = x;
    batches = tiled[2] * tiled[4];
    rows = first_tile_.pixels();
    segments = first_tile_.taps();
    groups = binder.facts()[1].shape[0].value();
  }

  // A tile further on is the first one with smaller pads.
  void locate(const float* source, int64_t tile, Interval pixels, const float** starts,
              float* /*room*/) const override {
    WindowedImage image = first_tile_;
    image.down.pad -= tile / tiles_across_ * image.down.output * image.down.stride;
    image.across.pad -= tile % tiles_across_ * image.across.output * image.across.stride;
    image.locate(source, pixels, zeros_.data(), starts);
  }

  Product product(int64_t tile) const override { return {tile * groups, tile * rows}; }

 private:
  WindowedImage first_tile_;
  int64_t tiles_across_;
  CountedVector<float> zeros_;
};

Offer local_conv_kernel(const Problem& problem, Device& device) {
  const auto* op = problem.as_f32<LocalConv>();
  if (op == nullptr) return {};
  const Multiplicand filters(device, problem, packing_layout);
  return filters.step([&cpu = device.cpu, window = op->window, program = problem.epilogue](
                          Binder& binder, const PackedMatrices& right) {
    const View x = binder.input(0, channels_last(4), Fit::lanes);
    const Extents tile_by_tile{2, 4, 0, 3, 5, 1};
    add_product(binder, "local conv", cpu, std::make_unique<TilePixels>(binder, window, x, binder.output_extents()),
                right, program, tile_by_tile);
  });
}

const Registered<Kernel> kernels{{"cpu-local-conv", local_conv_kernel}};

}  // namespace
}  // namespace sprat::cpu
