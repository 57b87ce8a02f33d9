// A nest of loops cut into blocks of rows and columns, which threads share and leaves compute.
#pragma once

#include "backends/nest.hpp"

namespace sprat::cpu {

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
