// Seeded random tensors, and comparison with a tolerance.
#pragma once

#include <random>

#include "ops/core/tensor.hpp"

namespace sprat::test {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both bounds are included.
  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(engine_); }
  bool chance(double share) { return std::bernoulli_distribution(share)(engine_); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  // Uniform between `low` and `high`.
  Tensor tensor(const Extents& extents, double low = -1, double high = 1, Element element = Element::f32);

 private:
  std::mt19937_64 engine_;
};

// Fails the test unless types and extents are equal, and each element is within `tolerance` times the larger of 1 and
// the wanted element's magnitude. NaN matches NaN.
void check_close(const Tensor& got, const Tensor& want, double tolerance = 1e-5);

}  // namespace sprat::test
