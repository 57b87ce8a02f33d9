// A block passes one square tile through shared memory, so that both its reads and its writes are contiguous.
#pragma once

#include "backends/cuda/device/transpose.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

template <class Source, class Target>
SPRAT_DEVICE void transpose(const TransposeArguments& arguments) {
  constexpr int side = TransposeArguments::tile;
  constexpr int pitch = TransposeArguments::tile_pitch;
  constexpr int lines = TransposeArguments::threads / side;
  const Division across = divide(static_cast<int>(blockIdx.x), arguments.tiles_across);
  const Division down = divide(across.quotient, arguments.tiles_down);
  const int top = down.remainder * side;
  const int left = across.remainder * side;
  const int rows = arguments.rows - top;
  const int columns = arguments.columns - left;
  const Offsets<2> matrix = offsets_at(arguments.matrices, down.quotient);
  Target* target = static_cast<Target*>(arguments.target) + (matrix.of[0] + top * arguments.target_pitch + left);
  const Source* source =
      static_cast<const Source*>(arguments.source) + (matrix.of[1] + left * arguments.source_pitch + top);
  const int lane = static_cast<int>(threadIdx.x % side);
  const int line = static_cast<int>(threadIdx.x / side);

  Source held[side / lines]{};
  SPRAT_UNROLL for (int i = 0; i < side / lines; ++i) {
    const int column = line + i * lines;
    if (lane < rows && column < columns) held[i] = read_global(source + (column * arguments.source_pitch + lane));
  }
  auto* tile = static_cast<Source*>(shared_memory());
  SPRAT_UNROLL for (int i = 0; i < side / lines; ++i) tile[(line + i * lines) * pitch + lane] = held[i];
  __syncthreads();
  SPRAT_UNROLL for (int i = 0; i < side / lines; ++i) {
    const int row = line + i * lines;
    const Target value = stored_as<Target>(tile[lane * pitch + row]);
    if (row < rows && lane < columns) write_global(target + (row * arguments.target_pitch + lane), value);
  }
}

}  // namespace sprat::cuda
