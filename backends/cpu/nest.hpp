// A nest of loops that walks several strided tensors together.
#pragma once

#include <array>
#include <span>

#include "backends/executor.hpp"
#include "ops/fused.hpp"

namespace sprat::cpu {

class Nest {
 public:
  static constexpr int max_tensors = Program::max_operands + 1;
  using Offsets = std::array<int64_t, max_tensors>;  // One for each tensor, in elements.

  struct Loop {
    int64_t count = 1;
    Offsets strides{};
  };

  Nest() = default;
  // Loops over `axes`, outermost first, in as few loops as the strides allow. The tensors agree in those extents.
  Nest(std::span<const Strided> tensors, std::span<const int64_t> axes);

  // Takes out the innermost loop, for the caller to run. With none left, it is a loop of one pass.
  Loop pop();
  // Takes out the loop that `score` ranks highest, and of those the innermost.
  Loop pop_best(absl::FunctionRef<int64_t(const Loop&)> score);

  int64_t count() const;
  // From each tensor's own offset.
  Offsets offsets(int64_t pass) const;

 private:
  absl::InlinedVector<Loop, 2> loops_;
};

// A nest cut into blocks of rows and columns, which threads share and leaves compute.
class Blocks {
 public:
  struct Block {
    int64_t rows;
    int64_t columns;
    Nest::Offsets offsets;
  };

  Blocks(Nest outer, const Nest::Loop& rows, const Nest::Loop& columns, int64_t most_elements, int64_t most_columns);

  const Nest::Loop& rows() const { return rows_; }
  const Nest::Loop& columns() const { return columns_; }
  int64_t count() const { return outer_.count() * down_ * across_; }
  Block operator[](int64_t index) const;

 private:
  Nest outer_;
  Nest::Loop rows_;
  Nest::Loop columns_;
  int64_t block_columns_;
  int64_t block_rows_;
  int64_t down_;
  int64_t across_;
};

}  // namespace sprat::cpu
