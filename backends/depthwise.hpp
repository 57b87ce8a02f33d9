// What the kernels that take only the plainest depthwise convolutions ask of one.
#pragma once

#include "ops/windows/conv.hpp"

namespace sprat {

inline std::optional<std::string_view> why_not_depthwise(const Conv& conv, const Fact& weights) {
  if (!weights.constant) return "the weights vary";
  if (conv.window.rank() > 2) return "more than two spatial axes";
  if (weights.shape[0] != conv.groups || weights.shape[1] != 1) return "a group has several channels";
  return {};
}

}  // namespace sprat
