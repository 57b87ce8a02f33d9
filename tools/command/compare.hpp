// How far one tensor is from another.
#pragma once

#include <optional>
#include <sprat/sprat.hpp>
#include <string>

namespace sprat::command {

struct Comparison {
  bool agrees = true;
  std::string detail;
};

// Floats may differ by `tolerance` times the largest finite magnitude in `wanted`; all else must be equal. Without a
// tolerance, it follows from the narrower of their type and `precision`.
Comparison compare(const View& got, const View& wanted, std::optional<double> tolerance, Element precision);

}  // namespace sprat::command
