// Reads and writes single tensors: NumPy's .npy and ONNX's TensorProto (.pb). The extension tells which.
#pragma once

#include <filesystem>
#include <string>

#include "ops/core/tensor.hpp"

namespace sprat {

struct NamedTensor {
  std::string name;  // Only a .pb file has one.
  Tensor tensor;
};

NamedTensor read_tensor(const std::filesystem::path& file);

// The file appears whole or not at all.
void write_tensor(const std::filesystem::path& file, const NamedTensor& tensor);

}  // namespace sprat
