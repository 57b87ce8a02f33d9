// ONNX's messages for single values: TensorProto, SequenceProto, OptionalProto and MapProto.
#pragma once

#include "serialization/onnx/tensor.hpp"
#include "serialization/tensors/file.hpp"

namespace sprat {

// Of a tensor, unless `expected` is a container.
NamedTensor parse_value(std::string_view bytes, Element expected, TensorReader& tensors);

// The tensor must outlive the result, which refers to its elements.
absl::Cord serialize_value(const NamedTensor& named);

// The tensor is no container, and must outlive `stored`.
void store_tensor(const Tensor& tensor, proto::Tensor& stored);

}  // namespace sprat
