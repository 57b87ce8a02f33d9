// The operators that files and callers name, and how each is lowered to canonical ones. Opset versions end here.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/core/emitter.hpp"

namespace sprat {

// The versions of the default domain that sprat knows. Not every operator loads before 7: see versions.hpp.
constexpr int oldest_opset = 1;
constexpr int newest_opset = 29;

using Attribute = std::variant<int64_t, float, std::string, Tensor, std::vector<int64_t>, std::vector<float>,
                               std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// One use of a named operator, as a file spells it.
struct Call {
  std::string domain;  // Empty for the default one.
  std::string name;
  int version = newest_opset;  // Of the domain's opset.
  Attributes attributes;
  int output_count = 1;

  bool operator==(const Call&) const = default;
};

bool is_registered(std::string_view domain, std::string_view name);
// Sorted, and each after its domain and a dot, unless that is the default one.
std::vector<std::string_view> registered_names();

// Emits the canonical operators that `call` means, and returns `call.output_count` values.
// Every input that is not omitted has a known rank.
Values lower(const Call& call, const Values& inputs, Emitter& emitter);

}  // namespace sprat
