// The variants of our two products that use no tensor cores, and what each would cost.
#include "backends/cuda/kernels/loops.hpp"
#include "backends/cuda/kernels/products/product.hpp"

namespace sprat::cuda {

Ways thin_ways(Binder& binder, const Device& device, const Product& product, const Epilogue& epilogue) {
  constexpr int64_t most_rows = 32;
  constexpr int warps = 4;
  if (product.rows() > most_rows) return {};
  const int rows = product.rows() == 1 ? 1 : 4;
  const int loads = product.rows() == 1 ? 4 : 2;
  const int vector = full_vector(product.right.element);
  const ProductKernel kernel{.kind = "thin",
                             .leading_arguments = text("{}, {}, {}", rows, loads, vector),
                             .rows = rows,
                             .columns = warps,
                             .vector = vector,
                             .most_stored = 1,
                             .threads = warps * 32};
  const int64_t depth = product.depth(vector);
  // Elements that lie apart each cost a sector of 32 bytes.
  const double left_bytes = product.left_is_aligned(vector) ? size_of(product.left.element) : 32;
  const double right_bytes = product.right_is_aligned(vector) ? size_of(product.right.element) : 32;
  const double busy = depth * ((rows * left_bytes + warps * right_bytes) / l2_rate + 2.0 * rows * warps / fma_rate);
  const double stalled = round_trip_time * (divide_up(depth, loads * 32 * vector) - 1);
  const Workload work{product.tiles(rows, warps), 8, busy, stalled, product.bytes(epilogue)};
  return {launching(binder, time_of(work, device), [&, kernel] { return product_task(product, epilogue, kernel); })};
}

Ways plain_ways(Binder& binder, const Device& device, const Product& product, const Epilogue& epilogue) {
  Ways ways;
  for (const int side : {32, 64}) {
    const int depth = 1024 / side;
    const ProductKernel kernel{.kind = "plain",
                               .leading_arguments = std::to_string(side),
                               .rows = side,
                               .columns = side,
                               .vector = 1,
                               .most_stored = side / 16,
                               .threads = 256,
                               .shared_bytes = 2 * depth * (side + 4) * 4};
    // The smaller tile loads twice as much for each operation.
    const int64_t steps = divide_up(product.depth(), depth);
    const double busy = (steps + 1) * 2.0 * side * 64 * depth / fma_rate;
    const Workload work{product.tiles(side, side), 2, busy, round_trip_time * (steps - 1), product.bytes(epilogue)};
    ways.push_back(
        launching(binder, time_of(work, device), [&, kernel] { return product_task(product, epilogue, kernel); }));
  }
  return ways;
}

}  // namespace sprat::cuda
