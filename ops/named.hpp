// Lets a formula use another operator as a file spells it.
#pragma once

#include "ops/registry.hpp"

namespace sprat {

// An operator of the default domain.
inline Value apply_named(std::string name, const Values& inputs, Attributes attributes = {}) {
  return lower({.name = std::move(name), .attributes = std::move(attributes)}, inputs, inputs[0].emitter()).front();
}

// One of sprat's own.
inline Values apply_own(std::string name, const Values& inputs, Attributes attributes = {}, int output_count = 1) {
  return lower({"ai.sprat", std::move(name), 1, std::move(attributes), output_count}, inputs, inputs[0].emitter());
}

}  // namespace sprat
