// The name that an enumerator or a function has in the source, so that no table has to repeat it.
#pragma once

#include <string_view>

namespace sprat {

// Without its scopes.
template <auto named>
std::string_view source_name() {
  std::string_view name = __PRETTY_FUNCTION__;  // It holds "named = sprat::Pad::Mode::edge", and then ';' or ']'.
  name.remove_prefix(name.find("named = "));
  name = name.substr(0, name.find_first_of(";]"));
  return name.substr(name.rfind(':') + 1);
}

}  // namespace sprat
