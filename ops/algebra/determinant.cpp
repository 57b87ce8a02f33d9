// Det, by Gaussian elimination.
#include <algorithm>
#include <cmath>

#include "ops/core/counted.hpp"
#include "ops/lowering.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

// Overwrites the matrix. The product of the pivots keeps its exponent apart, so that it overflows only if the result
// does.
double determinant(double* matrix, int64_t size) {
  const auto row = [&](int64_t i) { return matrix + i * size; };
  double fraction = 1;
  int exponent = 0;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k]) || std::isnan(row(i)[k])) pivot = i;
    }
    if (pivot != k) {
      std::swap_ranges(row(k), row(k + 1), row(pivot));
      fraction = -fraction;
    }
    int more = 0;
    fraction = std::frexp(fraction * row(k)[k], &more);
    exponent += more;
    for (int64_t i = k + 1; i < size && row(k)[k] != 0; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return std::ldexp(fraction, exponent);
}

struct Det {
  static constexpr std::string_view name = "Det";

  Fact infer(Facts inputs) const {
    const Fact& x = inputs[0];
    require_float(x);
    require_least_rank(x, 2, "the input");
    require(may_equal(x.dim(-2), x.dim(-1)), "the matrices are {} by {}, but must be square", x.dim(-2), x.dim(-1));
    return {x.element, between(x.shape, 0, x.rank() - 2)};
  }

  void reference(Tensors inputs, const Tensor& output) const {
    if (output.count() == 0) return;
    const int64_t size = inputs[0].extents().back();
    CountedVector<double> matrix(size * size);
    int64_t next = 0;
    for (int64_t i = 0; i < output.count(); ++i) {
      for (double& element : matrix) element = inputs[0].get<double>(next++);
      output.set(i, determinant(matrix.data(), size));
    }
  }

  bool operator==(const Det&) const = default;
};

const Registered<Lowering> lowerings{
    {"Det", 1, 1, Work::arithmetic, [](Arguments& call) { return emit(Det{}, {call[0]}); }},
};

}  // namespace
}  // namespace sprat
