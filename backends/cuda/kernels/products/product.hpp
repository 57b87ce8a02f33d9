// A matrix product or a convolution at concrete sizes, as our kernels see it, and the ways in which they can do it.
#pragma once

#include "backends/cuda/epilogue.hpp"
#include "backends/cuda/kernels/products/ways.hpp"
#include "ops/windows/window.hpp"

namespace sprat::cuda {

// Batch axes of size 1 broadcast.
struct Product {
  std::string_view name;
  View left;        // [batches..., rows or images, channels, spatial axes...]
  View right;       // [batches..., columns, taps, channels]. Further channels than the left has are zeros.
  Strided results;  // [batches..., lines, rows of a line, columns], within the output as a dense matrix.

  // With spatial axes, each image gives a row for each of the window's positions.
  Window window;
  Extents positions;
  bool transposed = false;  // The window is a ConvTranspose's.

  int batch_axes() const { return right.rank() - 3; }
  Extents batches() const { return {results.extents.begin(), results.extents.begin() + batch_axes()}; }
  int64_t rows() const { return results.extents[batch_axes()] * results.extents[batch_axes() + 1]; }
  int64_t columns() const { return results.extents.back(); }
  int64_t taps() const { return right.extents[batch_axes() + 1]; }
  int64_t channels() const { return left.extents[batch_axes() + 1]; }
  // With each tap's channels rounded up to whole vectors.
  int64_t depth(int vector = 1) const { return taps() * round_up(channels(), vector); }
  int64_t tiles(int64_t tile_rows, int64_t tile_columns) const;

  // Whether this many channels can be loaded at once.
  bool left_is_aligned(int vector) const { return widest_vector(left, batch_axes() + 1) >= vector; }
  bool right_is_aligned(int vector) const { return widest_vector(right, batch_axes() + 2) >= vector; }

  double flops() const { return 2.0 * results.count() * depth(); }
  double bytes(const Epilogue& epilogue) const {
    return bytes_of(left) + bytes_of(right) + bytes_of(epilogue.output());
  }
};

// One of our kernels, whose template arguments end in `Left, Right, N, Finish`: see device/product.cuh.
struct ProductKernel {
  std::string_view kind;  // "mma" for the function mma_product, in a header of that name.
  std::string leading_arguments;
  int rows;  // Of a block's tile.
  int columns;
  int splits = 1;   // Among how many warps it splits the depth of one result.
  int vector;       // The channels that it loads at once.
  int most_stored;  // The results that it hands over at once, if the epilogue takes as many.
  int threads;
  int64_t shared_bytes;
};

// The kernels find the input under each tap in ints.
void require_countable_reach(const Window& window, const Extents& output);

Task product_task(const Product& product, const Epilogue& epilogue, const ProductKernel& kernel);

// The arguments must outlive the ways.
Ways mma_ways(Binder& binder, const Device& device, const Product& product, const Epilogue& epilogue);
Ways thin_ways(Binder& binder, const Device& device, const Product& product, const Epilogue& epilogue);
Ways plain_ways(Binder& binder, const Device& device, const Product& product, const Epilogue& epilogue);

}  // namespace sprat::cuda
