#include "backends/cpu/bytes/output.hpp"

#include <bit>
#include <cstring>

#include "backends/cpu/sweep.hpp"

namespace sprat::cpu {

ByteOutput::ByteOutput(const Cpu& cpu, Binder& binder, const ByteProduct& op, const std::optional<Program>& program)
    : leaves_(byte_leaves(cpu.isa)),
      lane_bits_(std::countr_zero(static_cast<unsigned>(cpu.gemm->lanes))),
      levels_(op.levels),
      residual_(op.residual) {
  const Extents& extents = binder.output_extents();
  const Extents order = op.conv ? channels_last(extents.rank()) : all_axes(extents.rank());
  if (op.to != Element::u8) {
    epilogue_.emplace(cpu.isa, binder, program, Epilogue::Layout{order});
    return;
  }
  const View output = binder.output(order, Fit::rows);
  matrix_ = matrix_of(output, order, extents[order.back()]);
  bytes_ = as_rows(output, order);
  biases_ = binder.input(ByteProduct::biases, {0}, Fit::dense);
  scales_ = binder.input(ByteProduct::scales, {0}, Fit::dense);
  if (!residual_) return;
  const View addend = binder.input(ByteProduct::addend, order, Fit::rows);
  binder.may_overwrite(addend);
  addend_ = as_rows(addend, order);
}

void ByteOutput::store(const Finish& finish, const SumBlock& block, int64_t row, int64_t column) const {
  const int64_t last_vector = (block.columns - 1) >> lane_bits_;
  if (!epilogue_) {
    uint8_t* origin = finish.target != nullptr ? reinterpret_cast<uint8_t*>(finish.target) : bytes_.data<uint8_t>();
    ByteFinish own{.target = origin + row * bytes_.strides[0] + column,
                   .pitch = bytes_.strides[0],
                   .biases = biases_.data() + column,
                   .scales = scales_.data() + column,
                   .levels = levels_};
    if (residual_) {
      own.residual = &*residual_;
      own.addend_pitch = addend_.strides[0];
      own.addend = addend_.data<uint8_t>() + row * own.addend_pitch + column;
    }
    leaves_.sums_to_bytes[last_vector](block, own);
  } else if (!epilogue_->holds_integers()) {
    leaves_.sums_to_floats[last_vector](block, finish.at(row, column));
  } else {
    for (int64_t r = 0; r < block.rows; ++r) {
      std::memcpy(finish.at(row + r, column).target, block.sums + r * ((last_vector + 1) << lane_bits_),
                  block.columns * sizeof(int32_t));
    }
  }
}

}  // namespace sprat::cpu
