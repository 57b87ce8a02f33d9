#include "tests/support/tensors.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

namespace sprat::test {

Tensor Random::tensor(const Extents& extents, double low, double high, Element element) {
  Tensor result(element, extents);
  std::uniform_real_distribution uniform(low, high);
  for (int64_t i = 0; i < result.count(); ++i) {
    result.set(i, element == Element::boolean ? static_cast<double>(chance(0.5)) : uniform(engine_));
  }
  return result;
}

void check_close(const Tensor& got, const Tensor& want, double tolerance) {
  REQUIRE(to_string(got) == to_string(want));
  for (int64_t i = 0; i < want.count(); ++i) {
    const auto a = got.get<double>(i);
    const auto b = want.get<double>(i);
    const bool near = std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b));
    if (!near && a != b && !(std::isnan(a) && std::isnan(b))) {
      FAIL(text("element {} of {} is {}, not {}", i, want, a, b));
    }
  }
}

}  // namespace sprat::test
