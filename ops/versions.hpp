// The opsets in which each operator loads.
#pragma once

#include <string_view>

namespace sprat {

struct Versions {
  int oldest = 1;
  int newest = 1;
};

// The opsets whose definition of the operator sprat runs.
Versions versions_of(std::string_view domain, std::string_view name);

// Throws if the opset is unknown, or defines the operator otherwise than sprat runs it. One that does not define it yet
// is accepted, since exporters write such files.
void check_version(std::string_view domain, std::string_view name, int version);

}  // namespace sprat
