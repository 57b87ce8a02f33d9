// Finding numbers or strings in a fixed list.
#pragma once

#include "ops/core/emitter.hpp"

namespace sprat {

// The last position of each element among the keys, or their count if it is none of them. NaN finds NaN.
struct Lookup {
  struct Table;

  explicit Lookup(const Tensor& keys);

  static constexpr std::string_view name = "Lookup";
  static constexpr bool any_element = true;
  std::shared_ptr<const Table> table;
  bool must_find = false;

  Fact infer(Facts inputs) const;
  void reference(Tensors inputs, const Tensor& output) const;
  bool operator==(const Lookup&) const = default;
};

}  // namespace sprat
