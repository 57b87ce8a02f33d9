#include "backends/binder.hpp"

#include <algorithm>

namespace sprat {

Extents elementwise_order(const Binder& binder) {
  const Facts facts = binder.facts();
  const auto largest = std::ranges::max_element(facts, {}, [](const Fact& fact) { return fact.shape.count().value(); });
  const Extents& extents = binder.output_extents();
  Extents order = order_of(binder.input(static_cast<int>(largest - facts.begin())).broadcast_to(extents));
  std::ranges::stable_partition(order, [&](int64_t axis) { return extents[axis] == 1; });
  return order;
}

}  // namespace sprat
