// It works on bits, since arithmetic on these numbers is what is slow.
#include "ops/pointwise/subnormals.hpp"

#include <bit>
#include <cstring>

namespace sprat {
namespace {

constexpr uint32_t sign = 0x80000000;
constexpr uint32_t exponent = 0x7F800000;

float cleared(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  return std::bit_cast<float>(bits & ((bits & exponent) == 0 ? sign : ~0U));
}

}  // namespace

bool is_faint(const Tensor& weights) {
  for (int64_t i = 0; i < weights.count(); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, weights.bytes() + i * sizeof bits, sizeof bits);
    if ((bits & exponent) >= std::bit_cast<uint32_t>(0x1p-64F)) return false;
  }
  return true;
}

void clear_subnormals(std::span<float> numbers) {
  constexpr size_t group = 4;  // Lets the compiler use vectors.
  for (; numbers.size() >= group; numbers = numbers.subspan(group)) {
    for (float& number : numbers.first<group>()) number = cleared(number);
  }
  for (float& number : numbers) number = cleared(number);
}

}  // namespace sprat
