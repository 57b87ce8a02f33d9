#include "backends/cuda/kernels/products/product.hpp"

#include <limits>
#include <numeric>

#include "backends/cuda/device/product.hpp"
#include "backends/cuda/kernels/products/batches.hpp"

namespace sprat::cuda {
namespace {

void describe_factors(const Product& product, Launch<ProductArguments>& launch) {
  const auto stride = [&](const View& view, int axis) {
    return static_cast<int>(view.strides[product.batch_axes() + axis]);
  };
  const View& left = product.left;
  const View& right = product.right;
  ProductArguments& arguments = launch.arguments;
  arguments.left = {nullptr, stride(left, 0), 0, stride(left, 1), static_cast<int>(product.channels())};
  arguments.right = {nullptr, stride(right, 0), stride(right, 1), stride(right, 2),
                     static_cast<int>(right.extents.back())};
  launch.reads(arguments.left.data, left);
  launch.reads(arguments.right.data, right);

  const Window& window = product.window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    arguments.window[window.rank() - 1 - axis] = {
        .positions = divisor(product.positions[axis]),
        .taps = divisor(window.kernel[axis]),
        .stride = divisor(window.strides[axis]),
        .dilation = static_cast<int>(window.dilations[axis]),
        .pad = static_cast<int>(window.pads_before[axis]),
        .size = static_cast<int>(left.extents[product.batch_axes() + 2 + axis]),
        .pitch = stride(left, 2 + axis),
    };
  }
}

void describe_results(const Product& product, int64_t output_columns, ProductArguments& arguments) {
  Strided rows = product.results;
  Strided columns = product.results;
  for (int64_t& stride : rows.strides) stride /= output_columns;
  for (int64_t& stride : columns.strides) stride %= output_columns;
  const int lines = product.batch_axes();
  arguments.batches = walk_over<4>(product.batches(), {product.left, product.right, rows, columns});
  arguments.line = divisor(rows.extents[lines + 1]);
  arguments.line_rows = rows.strides[lines];
  arguments.row_step = rows.strides[lines + 1];
  arguments.rows = product.rows();
  arguments.columns = product.columns();
}

std::string function_of(const Product& product, const Epilogue& epilogue, const ProductKernel& kernel) {
  const int64_t stored = std::gcd(std::min(kernel.most_stored, epilogue.widest_vector()), product.columns());
  return text("{}_product<{}, Reader<{}, {}, {}, {}>, Reader<{}, {}>, {}, Finish>", kernel.kind,
              kernel.leading_arguments, type_name(product.left.element), product.left_is_aligned(kernel.vector),
              product.window.rank(), product.transposed, type_name(product.right.element),
              product.right_is_aligned(kernel.vector), stored);
}

}  // namespace

int64_t Product::tiles(int64_t tile_rows, int64_t tile_columns) const {
  return count_of(batches()) * divide_up(rows(), tile_rows) * divide_up(columns(), tile_columns);
}

void require_countable_reach(const Window& window, const Extents& output) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t reach = output[2 + axis] + std::abs(window.pads_before[axis]) + window.span(axis);
    if (reach <= std::numeric_limits<int>::max()) continue;
    fail(ErrorCode::too_large, "windows that reach over {} positions are too large for the GPU", reach);
  }
}

Task product_task(const Product& product, const Epilogue& epilogue, const ProductKernel& kernel) {
  Launch<ProductArguments> launch;
  ProductArguments& arguments = launch.arguments;
  epilogue.attach(launch, arguments.epilogue);
  describe_factors(product, launch);
  describe_results(product, epilogue.columns(), arguments);
  require_countable(Strided::dense({product.depth(kernel.vector)}));
  arguments.depth = product.depth(kernel.vector);
  arguments.run = divisor(round_up(product.channels(), kernel.vector));
  arguments.row_tiles = divisor(divide_up(product.rows(), kernel.rows));
  arguments.column_tiles = divisor(divide_up(product.columns(), kernel.columns));

  const std::string header = text("{}_product.cuh", kernel.kind);
  const Grid grid{.x = static_cast<uint32_t>(product.tiles(kernel.rows, kernel.columns)),
                  .threads = static_cast<uint32_t>(kernel.threads),
                  .shared_bytes = static_cast<uint32_t>(kernel.shared_bytes)};
  std::string name = text("{} {} {}x{}", kernel.kind, product.name, kernel.rows, kernel.columns);
  if (kernel.splits > 1) name += text("/{}", kernel.splits);
  const KernelCall call{.header = header,
                        .arguments = "ProductArguments",
                        .function = function_of(product, epilogue, kernel),
                        .declarations = epilogue.declaration(),
                        .loads_first = true};
  return launch.task(std::move(name), product.flops(), call, grid);
}

}  // namespace sprat::cuda
