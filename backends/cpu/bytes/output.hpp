// A ByteProduct's output as a matrix, and the way of its sums there: as they are, as floats, or as bytes.
#pragma once

#include "backends/cpu/epilogue.hpp"
#include "backends/cpu/simd/bytes.hpp"

namespace sprat::cpu {

// It is used as an Epilogue is, but the kernel hands its sums to `store`.
class ByteOutput {
 public:
  ByteOutput(const Cpu& cpu, Binder& binder, const ByteProduct& op, const std::optional<Program>& program);

  const Link::Matrix& matrix() const { return epilogue_ ? epilogue_->matrix() : matrix_; }
  double cycles_an_element() const { return epilogue_ ? epilogue_->cycles_an_element() : 0; }

  // `target`, unless null, takes the output's place.
  Finish finish(float* target) const { return epilogue_ ? epilogue_->finish(target) : Finish{target}; }
  void store(const Finish& finish, const SumBlock& block, int64_t row, int64_t column) const;
  void complete(const Finish& finish, Interval rows, Interval columns) const {
    if (epilogue_) epilogue_->complete(finish, rows, columns);
  }

 private:
  const ByteLeaves& leaves_;
  int lane_bits_;
  std::optional<Epilogue> epilogue_;

  // The rest is for bytes. Both matrices are [rows, columns].
  View bytes_;
  View addend_;
  View biases_;
  View scales_;
  Link::Matrix matrix_;
  Levels levels_;
  std::optional<ByteProduct::Residual> residual_;
};

}  // namespace sprat::cpu
