// GroupedMatMul: its shape rule, reference and lowering.
#include "ops/attention/experts.hpp"

#include "ops/attention/formulas.hpp"
#include "ops/indexing/gather.hpp"

namespace sprat {

int64_t GroupedMatMul::checked(int64_t choice, int64_t groups) {
  require(choice >= 0 && choice < groups, "a row chooses group {}, but there are {} groups", choice, groups);
  return choice;
}

Fact GroupedMatMul::infer(Facts inputs) const {
  require_same_element(inputs.first(2));
  require_float(inputs[0]);
  require_rank(inputs[1], 3, "the weights");
  require_rank(inputs[2], 2, "group_indices");
  require(inputs[2].element == Element::i64, "group_indices is {}, but must be int64", inputs[2].element);
  const Shape& choices = inputs[2].shape;
  require_shape(inputs[0], {choices[0], inputs[1].shape[transpose_b ? 2 : 1]}, "the input");
  return {inputs[0].element, {inputs[0].shape[0], choices[1], inputs[1].shape[transpose_b ? 1 : 2]}};
}

void GroupedMatMul::reference(Tensors inputs, const Tensor& output) const {
  const int64_t depth = inputs[0].extents()[1];
  const int64_t columns = output.extents()[2];
  for (int64_t i = 0; i < output.count(); ++i) {
    const int64_t group = checked(inputs[2].get<int64_t>(i / columns), inputs[1].extents()[0]);
    const int64_t row = i / columns / output.extents()[1];
    const int64_t column = i % columns;
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t within = transpose_b ? column * depth + k : k * columns + column;
      sum += inputs[0].get<double>(row * depth + k) * inputs[1].get<double>(group * depth * columns + within);
    }
    output.set(i, sum);
  }
}

namespace {

Value lower_grouped_matmul(Arguments& call) {
  require_indices(call[2].fact());
  const Value y = emit(GroupedMatMul{call.flag("transB")}, {call[0], call[1], cast(call[2], Element::i64)});
  if (!call[3]) return y;
  require_shape(call[3].fact(), {call[1].shape()[0], y.shape()[2]}, "the bias");
  return y + gather(call[3], call[2], 0);
}

const Registered<Lowering> lowerings{{"GroupedMatMul", 3, 4, Work::arithmetic, lower_grouped_matmul}};

}  // namespace
}  // namespace sprat
