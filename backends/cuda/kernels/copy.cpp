// Copies between strided views: element by element, or in tiles if the two are contiguous along different axes.

#include "backends/cuda/device/transpose.hpp"
#include "backends/cuda/kernel.hpp"
#include "backends/cuda/kernels/formula.hpp"
#include "backends/cuda/kernels/loops.hpp"

namespace sprat::cuda {
namespace {

std::optional<Task> transposing_task(const View& from, const View& to) {
  constexpr int tile = TransposeArguments::tile;
  Loops loops(std::array<Strided, 2>{to, from}, order_of(to));
  const std::optional<Nest::Loop> columns = loops.take_contiguous(0);
  const std::optional<Nest::Loop> rows = loops.take_contiguous(1);
  // Most of a thin tile's threads would idle, and the cache serves so few strided streams well.
  if (!rows || !columns || std::min(rows->count, columns->count) < tile / 2 || loops.depth() > most_loops) return {};

  Launch<TransposeArguments> launch;
  auto& arguments = launch.arguments;
  launch.writes(arguments.target, to);
  launch.reads(arguments.source, from);
  arguments.rows = static_cast<int>(rows->count);
  arguments.columns = static_cast<int>(columns->count);
  arguments.target_pitch = static_cast<int>(rows->strides[0]);
  arguments.source_pitch = static_cast<int>(columns->strides[1]);
  arguments.tiles_down = divisor(divide_up(rows->count, tile));
  arguments.tiles_across = divisor(divide_up(columns->count, tile));
  loops.describe(arguments.matrices);
  const Grid grid{
      .x = static_cast<uint32_t>(loops.passes() * arguments.tiles_down.value * arguments.tiles_across.value),
      .threads = TransposeArguments::threads,
      .shared_bytes = static_cast<uint32_t>(tile * TransposeArguments::tile_pitch * size_of(from.element))};
  const std::string function = text("transpose<{}, {}>", type_name(from.element), type_name(to.element));
  return launch.task("copy in tiles", 0, {"transpose.cuh", "TransposeArguments", function}, grid);
}

}  // namespace

Task copy_task(const View& from, const View& to) {
  if (std::optional<Task> task = transposing_task(from, to)) return std::move(*task);
  return formula_task({"copy", "x0"}, {&from, 1}, to);
}

}  // namespace sprat::cuda
