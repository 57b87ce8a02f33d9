#include "backends/cpu/nest.hpp"

#include <algorithm>

namespace sprat::cpu {
namespace {

bool continues(const Nest::Loop& outer, const Nest::Loop& inner) {
  return std::ranges::equal(outer.strides, inner.strides, [&](int64_t a, int64_t b) { return a == b * inner.count; });
}

void step(Nest::Offsets& offsets, const Nest::Loop& loop, int64_t passes) {
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += passes * loop.strides[i];
}

}  // namespace

Nest::Nest(std::span<const Strided> tensors, std::span<const int64_t> axes) {
  for (const int64_t axis : axes) {
    Loop loop{.count = tensors.front().extents[axis]};
    if (loop.count == 1) continue;
    for (size_t i = 0; i < tensors.size(); ++i) loop.strides.at(i) = tensors[i].strides[axis];
    if (!loops_.empty() && continues(loops_.back(), loop)) loop.count *= pop().count;
    loops_.push_back(loop);
  }
}

Nest::Loop Nest::pop() {
  if (loops_.empty()) return {};
  const Loop innermost = loops_.back();
  loops_.pop_back();
  return innermost;
}

Nest::Loop Nest::pop_best(absl::FunctionRef<int64_t(const Loop&)> score) {
  const auto best = std::ranges::max_element(loops_.rbegin(), loops_.rend(), {}, score);
  if (best != loops_.rend()) std::rotate(best.base() - 1, best.base(), loops_.end());
  return pop();
}

int64_t Nest::count() const {
  int64_t count = 1;
  for (const Loop& loop : loops_) count *= loop.count;
  return count;
}

Nest::Offsets Nest::offsets(int64_t pass) const {
  Offsets offsets{};
  for (auto loop = loops_.rbegin(); loop != loops_.rend() && pass > 0; ++loop) {
    step(offsets, *loop, pass % loop->count);
    pass /= loop->count;
  }
  return offsets;
}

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
  step(block.offsets, rows_, row);
  step(block.offsets, columns_, column);
  return block;
}

}  // namespace sprat::cpu
