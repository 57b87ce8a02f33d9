// Matrix products and attention: their shape rules, references and lowerings.
#include "ops/algebra/matmul.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/lowering.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/reference.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// All but the last two axes.
template <class Sizes>
Sizes leading(const Sizes& sizes) {
  return between(sizes, 0, std::max(sizes.rank() - 2, 0));
}

// One matrix of a stack that broadcasts.
class Matrix {
 public:
  // `extents` are those of the broadcast stack, and `index` picks among its leading axes.
  Matrix(const Tensor& stack, const Extents& extents, const Extents& index) : stack_(stack) {
    const Strided view = Strided::dense(stack.extents()).broadcast_to(extents);
    for (int axis = 0; axis < index.rank(); ++axis) offset_ += index[axis] * view.strides[axis];
    row_step_ = view.strides[index.rank()];
    column_step_ = view.strides.back();
  }
  // Only the leading axes broadcast, to those of `output`.
  Matrix(const Tensor& stack, const Tensor& output, const Extents& index)
      : Matrix(stack, joined(leading(output.extents()), between(stack.extents(), stack.rank() - 2, stack.rank())),
               index) {}

  void transpose() { std::swap(row_step_, column_step_); }

  template <class Wide = double>
  Wide at(int64_t row, int64_t column) const {
    return stack_.get<Wide>(offset_ + row * row_step_ + column * column_step_);
  }

 private:
  const Tensor& stack_;
  int64_t offset_ = 0;
  int64_t row_step_ = 0;
  int64_t column_step_ = 0;
};

template <class Wide>
Wide dot_rows(const Matrix& a, int64_t a_row, const Matrix& b, int64_t b_row, int64_t length) {
  Wide sum = 0;
  for (int64_t i = 0; i < length; ++i) sum = wide::add(sum, wide::multiply(a.at<Wide>(a_row, i), b.at<Wide>(b_row, i)));
  return sum;
}

int64_t rows_of(const Tensor& stack) { return stack.extents()[stack.rank() - 2]; }
int64_t columns_of(const Tensor& stack) { return stack.extents().back(); }

// Writes one row of Softmax(scores) v from `first` on. Scores are computed anew in each pass, so need no memory.
template <class Score>
void attend(Score score, int64_t keys, bool zero_nan_weights, const Matrix& v, const Tensor& output, int64_t first) {
  double peak = -std::numeric_limits<double>::infinity();
  for (int64_t key = 0; key < keys; ++key) peak = std::max(peak, score(key));
  double total = 0;
  for (int64_t key = 0; key < keys; ++key) total += std::exp(score(key) - peak);

  constexpr int64_t block_size = 128;
  for (int64_t column = 0; column < columns_of(output); column += block_size) {
    const int64_t count = std::min(block_size, columns_of(output) - column);
    std::array<double, block_size> sums{};
    for (int64_t key = 0; key < keys; ++key) {
      double weight = std::exp(score(key) - peak) / total;
      if (zero_nan_weights && std::isnan(weight)) weight = 0;
      for (int64_t i = 0; i < count; ++i) sums[i] += weight * v.at(key, column + i);
    }
    for (int64_t i = 0; i < count; ++i) output.set(first + column + i, sums[i]);
  }
}

}  // namespace

Fact MatMul::infer(Facts inputs) const {
  const Fact& a = inputs[0];
  const Fact& b = inputs[1];
  require_same_element(inputs);
  require_number(a);
  for (const Fact& input : inputs) require_least_rank(input, 2, "each factor");
  const Dim& depth = b.dim(transpose_b ? -1 : -2);
  require(may_equal(a.dim(-1), depth), "the first factor has {} columns, but the second has {} rows", a.dim(-1), depth);
  return {a.element, joined(broadcast(leading(a.shape), leading(b.shape)), {a.dim(-2), b.dim(transpose_b ? -2 : -1)})};
}

void MatMul::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  int64_t next = 0;
  for_each_index(leading(output.extents()), [&](const Extents& index) {
    const Matrix a(inputs[0], output, index);
    Matrix b(inputs[1], output, index);
    if (!transpose_b) b.transpose();
    visit_wide(output.element(), [&]<class Wide>(Wide) {
      for (int64_t row = 0; row < rows_of(output); ++row) {
        for (int64_t column = 0; column < columns_of(output); ++column) {
          output.set(next++, dot_rows<Wide>(a, row, b, column, columns_of(inputs[0])));
        }
      }
    });
  });
}

Fact Attention::infer(Facts inputs) const {
  const Fact& q = inputs[0];
  const Fact& k = inputs[1];
  const Fact& v = inputs[2];
  require_same_element(inputs);
  require_float(q);
  for (const Fact& input : inputs.first(3)) require_least_rank(input, 2, "queries, keys and values");
  require(may_equal(q.dim(-1), k.dim(-1)), "the queries have {} features, but the keys have {}", q.dim(-1), k.dim(-1));
  require(may_equal(k.dim(-2), v.dim(-2)), "there are {} keys, but {} values", k.dim(-2), v.dim(-2));
  Shape batch;
  for (const Fact& input : inputs) batch = broadcast(batch, leading(input.shape));
  if (inputs.size() > 3) require_broadcasts_to(inputs[3], joined(batch, {q.dim(-2), k.dim(-2)}), "the mask");
  return {q.element, joined(batch, {q.dim(-2), v.dim(-1)})};
}

void Attention::reference(Tensors inputs, const Tensor& output) const {
  if (output.count() == 0) return;
  const Extents batch = leading(output.extents());
  const int64_t keys = rows_of(inputs[1]);
  int64_t next_row = 0;
  for_each_index(batch, [&](const Extents& index) {
    const Matrix q(inputs[0], output, index);
    const Matrix k(inputs[1], output, index);
    const Matrix v(inputs[2], output, index);
    std::optional<Matrix> mask;
    if (inputs.size() > 3) mask.emplace(inputs[3], joined(batch, {rows_of(output), keys}), index);
    for (int64_t query = 0; query < rows_of(output); ++query) {
      const auto score = [&](int64_t key) {
        return scale * dot_rows<double>(q, query, k, key, columns_of(inputs[0])) + (mask ? mask->at(query, key) : 0);
      };
      attend(score, keys, zero_nan_weights, v, output, next_row++ * columns_of(output));
    }
  });
}

namespace {

// A vector is a matrix of one row on the left, and of one column on the right. That axis is then dropped.
Value multiply(Value a, Value b, bool transpose_b = false) {
  for (const Value factor : {a, b}) require_least_rank(factor.fact(), 1, "each factor");
  const Value product =
      emit(MatMul{transpose_b}, {a.rank() == 1 ? flatten(a, 0) : a, b.rank() == 1 ? flatten(b, 1) : b});
  Shape shape = product.shape();
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  return reshape(product, shape);
}

Value swap_last_axes(Value x) {
  if (x.rank() < 2) return x;
  Extents axes = all_axes(x.rank());
  std::swap(axes[x.rank() - 2], axes.back());
  return transpose(x, axes);
}

Value lower_gemm(Arguments& call) {
  if (call.version() < 29) require_rank(call[0].fact(), 2, "A");
  require_rank(call[1].fact(), 2, "B");
  const Value a = call.flag("transA") ? swap_last_axes(call[0]) : call[0];
  const Value product = multiply(a, call[1], call.flag("transB"));
  const float alpha = call.real("alpha", 1);
  const float beta = call.real("beta", 1);

  const Element element = product.element();
  const bool fractional = alpha != std::trunc(alpha) || beta != std::trunc(beta);
  const auto scaled = [&](Value x, float factor) {
    if (is_integer(element) && fractional) x = cast(x, Element::f64);
    return factor == 1 ? x : x * scalar_like(x, factor);
  };
  const Value y = scaled(product, alpha);
  const Value c = call[2];
  if (!c || beta == 0) return cast(y, element);
  require(c.element() == element, "C is {}, but A and B are {}", c.element(), element);
  require_broadcasts_to(c.fact(), product.shape(), "C");
  return cast(y + scaled(c, beta), element);
}

const Registered<Lowering> lowerings{
    {"Gemm", 2, 3, Work::arithmetic, lower_gemm},
    {"MatMul", 2, 2, Work::arithmetic, [](Arguments& call) { return multiply(call[0], call[1]); }},
};

}  // namespace
}  // namespace sprat
