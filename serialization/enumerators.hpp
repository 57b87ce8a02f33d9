// The names that enumerators have in the source, so that no table has to repeat them.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "ops/pointwise/pointwise.hpp"

namespace sprat {

// Without its scopes.
template <auto named>
std::string_view source_name() {
  std::string_view name = __PRETTY_FUNCTION__;  // It holds "named = sprat::Pad::Mode::edge", and then ';' or ']'.
  name.remove_prefix(name.find("named = "));
  name = name.substr(0, name.find_first_of(";]"));
  return name.substr(name.rfind(':') + 1);
}

// By number. A number that is no enumerator's has an empty name.
template <class Enum>
std::span<const std::string_view> enumerator_names() {
  static const auto names = []<int... numbers>(std::integer_sequence<int, numbers...>) {
    std::array all{source_name<static_cast<Enum>(numbers)>()...};
    std::ranges::replace_if(all, [](std::string_view name) { return name.find(')') != name.npos; }, "");
    if constexpr (std::is_same_v<Enum, Element>) all[static_cast<int>(Element::undefined)] = "";
    return all;
  }(std::make_integer_sequence<int, std::is_same_v<Enum, Element> || std::is_same_v<Enum, Function> ? 96 : 16>());
  return names;
}

}  // namespace sprat
