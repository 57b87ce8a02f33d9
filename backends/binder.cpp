#include "backends/binder.hpp"

#include <algorithm>

namespace sprat {

std::string precision_name(Element element) {
  if (element == Element::f64) return "f64";
  if (element == Element::f32) return "f32";
  if (element == Element::f16) return "f16";
  return element == Element::bf16 ? "bf16" : to_string(element);
}

Extents elementwise_order(const Binder& binder) {
  const Facts facts = binder.facts();
  const auto largest = std::ranges::max_element(facts, {}, [](const Fact& fact) { return fact.shape.count().value(); });
  const Extents& extents = binder.output_extents();
  Extents order = order_of(binder.input(static_cast<int>(largest - facts.begin())).broadcast_to(extents));
  std::ranges::stable_partition(order, [&](int64_t axis) { return extents[axis] == 1; });
  return order;
}

}  // namespace sprat
