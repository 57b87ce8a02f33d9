// Reading the contents that a fact knows.
#include "ops/core/fact.hpp"

namespace sprat {

Fact Fact::of(const Tensor& constant) { return {constant.element(), Shape(constant.extents()), constant}; }

std::optional<std::vector<Dim>> Fact::dims() const {
  if (!constant) return symbolic;
  if (!(is_integer(element) || element == Element::boolean) || constant.count() > max_symbolic_count)
    return std::nullopt;
  std::vector<Dim> values;
  values.reserve(constant.count());
  for (int64_t i = 0; i < constant.count(); ++i) {
    const auto value = constant.get<int64_t>(i);
    if (element == Element::u64 && value < 0) return std::nullopt;  // Beyond what a Dim holds.
    values.emplace_back(value);
  }
  return values;
}

std::optional<Extents> Fact::integers() const {
  if (!constant || !is_integer(element)) return std::nullopt;
  Extents values(constant.count());
  for (int64_t i = 0; i < constant.count(); ++i) values[i] = constant.get<int64_t>(i);
  return values;
}

std::optional<double> Fact::scalar() const {
  if (!constant || constant.count() != 1 || is_boxed(element)) return std::nullopt;
  return constant.get<double>(0);
}

std::string to_string(const Fact& fact) {
  return to_string(fact.element) + (is_container(fact.element) ? "" : to_string(fact.shape));
}

}  // namespace sprat
