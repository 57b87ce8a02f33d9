// The tilings of our tensor-core product, and what each would cost.
#include "backends/cuda/kernels/products/product.hpp"

namespace sprat::cuda {
namespace {

constexpr int chunk = 8;  // The elements that are copied at once.

// As device/mma_product.cuh has it.
struct Tiling {
  int rows, columns, depth, warp_rows, warp_columns, splits, stages;
  int most_resident;

  int threads() const { return rows / warp_rows * (columns / warp_columns) * splits * 32; }
  // A thread's sums then leave no registers through which to gather a factor.
  bool only_copies() const { return warp_rows * warp_columns > 32 * 32; }
};

// The first three are for problems with many tiles. The others keep a whole multiprocessor busy with one tile: they
// have more warps, which split the depth if need be, and more of the depth under way.
constexpr Tiling tilings[] = {
    {128, 128, 32, 64, 64, 1, 4, 2}, {128, 32, 32, 32, 32, 1, 4, 5}, {64, 64, 32, 32, 32, 1, 4, 5},
    {128, 64, 64, 32, 32, 1, 4, 2},  {64, 64, 64, 32, 32, 2, 6, 2},  {64, 32, 128, 32, 32, 4, 4, 2},
    {32, 32, 128, 16, 32, 4, 6, 2},  {16, 16, 256, 16, 16, 8, 6, 3},
};

ProductKernel kernel_for(const Tiling& tiling, int64_t steps, Element element) {
  const auto& [rows, columns, depth, warp_rows, warp_columns, splits, stages, resident] = tiling;
  const int64_t staged = std::min<int64_t>(steps, stages) * (rows + columns) * depth * 2;
  const int64_t sums = splits * rows * (columns + 8) * 4;
  return {.kind = "mma",
          .leading_arguments = text("{}, MmaTiling<{}, {}, {}, {}, {}, {}, {}>", type_name(element), rows, columns,
                                    depth, warp_rows, warp_columns, splits, stages),
          .rows = rows,
          .columns = columns,
          .splits = splits,
          .vector = chunk,
          .most_stored = std::min(chunk, rows * columns / tiling.threads()),
          .threads = tiling.threads(),
          .shared_bytes = std::max(staged, sums)};
}

// Whether each factor goes straight to shared memory. If not, it is gathered through registers.
struct Copying {
  bool left;
  bool right;

  bool both() const { return left && right; }
};

double busy_time(const Product& product, const Tiling& tiling, const Copying& copying) {
  const int64_t depth = product.depth(chunk);
  // As a multiple of the cost of copying. Each element is a load of its own.
  const double gathering = 1 + std::min<int64_t>(product.channels(), chunk) / 4.0;
  const double loaded = tiling.rows * (copying.left ? 1 : gathering) + tiling.columns * (copying.right ? 1 : gathering);
  const double results = tiling.rows * tiling.columns;
  const double multiplying =
      std::max(2 * loaded * depth / l2_rate, 2 * results * round_up(depth, tiling.depth) / mma_rate);
  const double finishing = results * (0.05 + 0.02 * tiling.splits);
  return multiplying + finishing + tiling.threads() / 2;
}

}  // namespace

Ways mma_ways(Binder& binder, const Device& device, const Product& product, const Epilogue& epilogue) {
  const Element element = device.options.precision;
  if (!is_narrow_float(element) || !device.allows("tensor-cores")) return {};
  const Copying copying{product.left.element == element && product.left_is_aligned(chunk),
                        product.right.element == element && product.right_is_aligned(chunk)};
  const int64_t depth = product.depth(chunk);
  Ways ways;
  for (const Tiling& tiling : tilings) {
    const int64_t steps = divide_up(depth, tiling.depth);
    const ProductKernel kernel = kernel_for(tiling, steps, element);
    const int64_t resident = resident_blocks(kernel.shared_bytes, tiling.most_resident, device);
    if (resident == 0 || (tiling.only_copies() && !copying.both())) continue;
    // Its threads also finish their results one after another.
    const double stalled = round_trip_time * (steps - 1) / (copying.both() ? tiling.stages - 1 : 1) +
                           20.0 * tiling.rows * tiling.columns / tiling.threads();
    const Workload work{product.tiles(tiling.rows, tiling.columns), resident, busy_time(product, tiling, copying),
                        stalled, product.bytes(epilogue)};
    ways.push_back(
        launching(binder, time_of(work, device), [&, kernel] { return product_task(product, epilogue, kernel); }));
  }
  return ways;
}

}  // namespace sprat::cuda
