// Reads and writes single values: NumPy's .npy and ONNX's .pb. The extension tells which.
#pragma once

#include <filesystem>
#include <string>

#include "ops/core/tensor.hpp"

namespace sprat {

struct NamedTensor {
  std::string name;  // Only a .pb file has one.
  Tensor tensor;
};

// A .pb file does not say what kind of value it holds. It is read as a tensor unless `expected` is a container.
NamedTensor read_tensor(const std::filesystem::path& file, Element expected = Element::undefined);

// The file appears whole or not at all.
void write_tensor(const std::filesystem::path& file, const NamedTensor& tensor);

}  // namespace sprat
