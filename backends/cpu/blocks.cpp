#include "backends/cpu/blocks.hpp"

#include <algorithm>

namespace sprat::cpu {

Blocks::Blocks(Nest outer, const Nest::Loop& rows, const Nest::Loop& columns, int64_t most_elements,
               int64_t most_columns)
    : outer_(std::move(outer)),
      rows_(rows),
      columns_(columns),
      block_columns_(std::min(columns.count, most_columns)),
      block_rows_(std::max<int64_t>(1, most_elements / block_columns_)),
      down_(divide_up(rows.count, block_rows_)),
      across_(divide_up(columns.count, block_columns_)) {}

Blocks::Block Blocks::operator[](int64_t index) const {
  const int64_t column = index % across_ * block_columns_;
  const int64_t row = index / across_ % down_ * block_rows_;
  Block block{.rows = std::min(block_rows_, rows_.count - row),
              .columns = std::min(block_columns_, columns_.count - column),
              .offsets = outer_.offsets(index / across_ / down_)};
  rows_.advance(block.offsets, row);
  columns_.advance(block.offsets, column);
  return block;
}

}  // namespace sprat::cpu
