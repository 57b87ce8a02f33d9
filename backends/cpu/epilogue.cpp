#include "backends/cpu/epilogue.hpp"

#include <algorithm>
#include <limits>

#include "backends/cpu/sweep.hpp"

namespace sprat::cpu {
namespace {

int64_t reads_of(const Program& program, int index) {
  int64_t reads = 0;
  for (const auto& [op, arguments] : program.instructions) {
    reads += std::count(arguments.begin(), arguments.begin() + arity(op.function), index);
  }
  return reads;
}

}  // namespace

Epilogue::Epilogue(Isa isa, Binder& binder, const std::optional<Program>& program, const Layout& layout) {
  const Extents& extents = binder.output_extents();
  const int64_t innermost = extents[layout.order.back()];
  const int64_t columns = std::max(layout.columns, innermost);
  const View output = binder.output(layout.order, columns == innermost ? Fit::rows : Fit::dense);
  operands_.push_back(as_matrix(binder, output, layout.order, columns));
  matrix_ = matrix_of(output, layout.order, columns);
  holds_integers_ = output.element == Element::i32;
  if (!program) return;

  const int first_input = static_cast<int>(binder.facts().size()) - program->operands;
  for (int operand = 1; operand < program->operands; ++operand) {
    const View given = binder.input(first_input + operand);
    operands_.push_back(as_matrix(binder, given.spread_to(extents), layout.order, columns));
  }
  rest_ = Arithmetic(isa, *program, layout.leaves_finish ? take_finish(binder, *program, first_input) : 0);
}

Epilogue::Matrix Epilogue::as_matrix(Binder& binder, const View& operand, const Extents& order, int64_t columns) {
  const Strided ordered = operand.permuted(order);
  const int64_t rows = operand.count() / columns;
  if (const auto matrix = ordered.reshaped({rows, columns})) {
    const int64_t stride = columns == 1 ? 1 : matrix->strides[1];
    if (stride == 0 || stride == 1) {
      return {operand.buffer, operand.offset, rows == 1 ? 0 : matrix->strides[0], stride == 0};
    }
  }
  // It must be spelled out: one row of it, if all are the same.
  const int64_t innermost = ordered.extents.back();
  const auto split = ordered.reshaped({rows, columns / innermost, innermost});
  const bool rows_repeat = split && split->strides[0] == 0;
  const Strided needed = rows_repeat ? split->sliced(0, 0, 1) : ordered;
  const View copy = binder.copied(operand.as(needed), all_axes(needed.rank()));
  return {copy.buffer, 0, rows_repeat ? 0 : columns};
}

int Epilogue::take_finish(Binder& binder, const Program& program, int first_input) {
  int taken = 0;
  for (const auto& [op, arguments] : program.instructions) {
    const int result = taken == 0 ? 0 : program.operands + taken - 1;
    if (reads_of(program, result) != 1) break;
    if (op.function == Function::clamp && arguments[0] == result) {
      clamp_ = {.has_low = true,
                .has_high = op.beta < std::numeric_limits<double>::infinity(),
                .low = static_cast<float>(op.alpha),
                .high = static_cast<float>(op.beta)};
      return taken + 1;
    }
    if (arity(op.function) != 2 || (arguments[0] != result && arguments[1] != result)) break;
    const int other = arguments[0] == result ? arguments[1] : arguments[0];
    if (other >= program.operands || operands_[other].splat || addend_.buffer != nullptr) break;
    const bool is_one_row = operands_[other].pitch == 0;
    if (op.function == Function::mul && is_one_row && taken == 0) {
      scale_ = operands_[other];
    } else if (op.function != Function::add) {
      break;
    } else if (is_one_row && bias_.buffer == nullptr) {
      bias_ = operands_[other];
    } else {
      addend_ = operands_[other];
      if (reads_of(program, other) == 1) binder.may_overwrite(binder.input(first_input + other));
    }
    ++taken;
  }
  return taken;
}

Finish Epilogue::finish(float* target) const {
  Finish finish = clamp_;
  finish.target = target != nullptr ? target : operands_[0].data();
  finish.pitch = operands_[0].pitch;
  finish.scales[1] = scale_.data();
  finish.bias = bias_.data();
  finish.addend = addend_.data();
  finish.addend_pitch = addend_.pitch;
  return finish;
}

void Epilogue::complete(const Finish& finish, Interval rows, Interval columns) const {
  if (rest_.empty()) return;
  float* target = finish.at(rows.begin, columns.begin).target;
  Operands operands;
  operands[0] = {target, operands_[0].pitch, operands_[0].splat};  // In a chain, the output has no memory.
  std::transform(operands_.begin() + 1, operands_.end(), operands.begin() + 1, [&](const Matrix& matrix) {
    return Operand{matrix.data(), matrix.pitch, matrix.splat}.at(rows.begin, columns.begin);
  });
  rest_.run(operands, target, finish.pitch, rows.size(), columns.size());
}

}  // namespace sprat::cpu
