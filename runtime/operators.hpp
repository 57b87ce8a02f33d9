// Every operator that sprat runs, with its opsets and devices.
#pragma once

#include <string>
#include <vector>

#include "ops/versions.hpp"

namespace sprat {

struct Operator {
  std::string domain;  // "ai.onnx" for the default one.
  std::string name;
  Versions versions;
  bool on_gpu = false;
};

// By domain, then name.
std::vector<Operator> all_operators();

}  // namespace sprat
