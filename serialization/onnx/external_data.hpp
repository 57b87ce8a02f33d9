// The files in which an ONNX model keeps weights outside itself.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "serialization/file.hpp"

namespace sprat {

class ExternalData {
 public:
  // Without a model file, every location is refused.
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  // Maps each location once. Throws unless it is in the model's folder or below.
  const Mapping& open(const std::string& location);

 private:
  std::filesystem::path model_;
  std::map<std::filesystem::path, Mapping> mappings_;
};

}  // namespace sprat
