// Finds an operator among the stored ones, and checks one that comes from a file.
#include "ops/stored.hpp"

namespace sprat {
namespace {

void check_fused(const Fused& fused) {
  const auto& [operands, instructions] = fused.program;
  const int64_t count = std::ssize(instructions);
  require(operands <= Program::max_operands && count >= 1 && count <= Program::max_instructions,
          "a program cannot have {} operands and {} instructions", operands, count);
  for (const auto& [op, arguments] : instructions) {
    require(arity(op.function) > 1 || arguments[1] == 0, "{} takes one argument", op.name());
  }
  if (!fused.head) return;
  require(can_be_head(*fused.head), "{} cannot be the head of a fused operator", fused.head->name());
  check_stored(*fused.head, fused.head_inputs);
}

}  // namespace

bool is_stored(const Op& op) {
  return any_stored_op([&]<class T>(const StoredOp<T>&) { return op.as<T>() != nullptr; });
}

bool can_be_head(const Op& op) {
  return op.as<Conv>() || op.as<ConvTranspose>() || op.as<DeformConv>() || op.as<LocalConv>() || op.as<MatMul>() ||
         op.as<NarrowMatMul>() || op.as<Normalize>() || op.as<ByteProduct>();
}

void check_stored(const Op& op, size_t input_count) {
  const bool fits = any_stored_op([&]<class T>(const StoredOp<T>& entry) {
    return op.as<T>() && input_count >= entry.least_inputs && input_count <= entry.most_inputs;
  });
  require(fits, "{} cannot take {} inputs", op.name(), input_count);
  if (const auto* fused = op.as<Fused>()) check_fused(*fused);
}

}  // namespace sprat
