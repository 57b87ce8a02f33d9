#include "backends/cpu/gemm.hpp"

#include "backends/cpu/parallel.hpp"

namespace sprat::cpu {
namespace {

// A product is cut into `row_blocks` by `panel_blocks` blocks.
struct Blocking {
  int64_t row_blocks = 1;
  int64_t panel_blocks = 1;
  int64_t row_grain = 1;
};

Blocking choose_blocking(const Cpu& cpu, int threads, const Gemm& gemm, double cycles) {
  const Panels& right = gemm.right.shape;
  const int64_t l2_floats = cpu.l2_bytes / static_cast<int64_t>(sizeof(float));
  const int64_t tile_rows = cpu.gemm->of_width(right.width_of(0)).tile_rows;
  const int64_t depth = std::max<int64_t>(right.depth / gemm.segments, 1);

  // Weights that stay in L2 are swept once for every few rows, which then stay in L1. Others should be read from
  // further away as seldom as possible, so the rows fill L2.
  const bool weights_stay = right.floats() <= l2_floats / 4;
  const int64_t block_rows = weights_stay ? 48 : std::clamp<int64_t>(l2_floats / 2 / depth, 128, 256);
  Blocking blocking{.row_blocks = divide_up(gemm.rows, block_rows), .row_grain = tile_rows};

  const int64_t tiles = divide_up(gemm.rows, tile_rows);
  const int64_t wanted = divide_up(parts_for(cycles, gemm.batches * tiles * right.count(), threads), gemm.batches);
  if (wanted == 1) return blocking;
  // Threads share out the larger operand, and each reads all of the smaller.
  if (weights_stay ? tiles >= 2 * threads : gemm.rows >= std::max<int64_t>(2 * right.columns, 64 * threads)) {
    const int64_t blocks = std::max(blocking.row_blocks, weights_stay ? std::min<int64_t>(wanted, 2 * threads) : 1);
    blocking.row_blocks = std::min(tiles, round_up(blocks, threads));
    return blocking;
  }
  const int64_t group_panels = GemmLeaves::max_sparse_vectors * right.lanes / right.width;
  const int64_t groups = std::max<int64_t>(right.count() / (2 * group_panels) / threads, 1) * threads;
  blocking.panel_blocks = std::min({right.count(), wanted, groups});
  if (blocking.panel_blocks < threads) {
    const int64_t blocks = std::min<int64_t>(wanted, threads) / blocking.panel_blocks;
    blocking.row_blocks = std::clamp(blocks, blocking.row_blocks, tiles);
  }
  return blocking;
}

}  // namespace

Task gemm_task(const Cpu& cpu, int threads, Gemm gemm, Epilogue epilogue) {
  const Panels& shape = gemm.right.shape;
  const auto outputs = static_cast<double>(gemm.batches * gemm.rows * shape.columns);
  const double flops = 2 * outputs * static_cast<double>(shape.depth);
  const double reading = static_cast<double>(gemm.batches * shape.floats()) / 8;
  const double cycles =
      std::max(flops / 4 / static_cast<double>(shape.lanes), reading) + outputs * (0.2 + epilogue.cycles_an_element());
  const Blocking blocking = choose_blocking(cpu, threads, gemm, cycles);
  const int64_t most_rows =
      divide_up(divide_up(gemm.rows, blocking.row_grain), blocking.row_blocks) * blocking.row_grain;
  const int64_t most_starts = most_rows * gemm.segments;

  Task task{gemm.kernel, flops, Scratch::bytes_for<float*>(most_starts) + multiply_scratch_bytes(shape, most_rows)};
  task.run = [=, gemm = std::move(gemm), epilogue = std::move(epilogue)](const Workspace& workspace) {
    const Finish finish = epilogue.finish();
    const auto multiply_block = [&](int64_t block, Scratch scratch) {
      const int64_t column_block = block / blocking.row_blocks;
      const int64_t batch = column_block / blocking.panel_blocks;
      const Gemm::Product product = gemm.product(batch);
      const Panels right = gemm.right[product.right];
      const Interval rows = share_of(gemm.rows, block % blocking.row_blocks, blocking.row_blocks, blocking.row_grain);
      const Interval panels = share_of(right.count(), column_block % blocking.panel_blocks, blocking.panel_blocks);
      const Interval columns = right.columns_of(panels);
      const int64_t first_row = product.first_row + rows.begin;

      auto* starts = scratch.take<const float*>(most_starts);
      gemm.locate(batch, rows, starts);
      multiply(cpu, {starts, rows.size(), gemm.segments, right.depth / gemm.segments}, right, panels,
               finish.at(first_row, product.first_column), scratch.rest());
      epilogue.complete({first_row, first_row + rows.size()},
                        {product.first_column + columns.begin, product.first_column + columns.end});
    };
    const int64_t blocks = gemm.batches * blocking.panel_blocks * blocking.row_blocks;
    parallel(workspace.executor, cycles, blocks, [&](Interval share, int thread) {
      for (int64_t block = share.begin; block < share.end; ++block) {
        multiply_block(block, Scratch(workspace.scratch(thread)));
      }
    });
  };
  return task;
}

}  // namespace sprat::cpu
