// The attributes of ONNX nodes.
#pragma once

#include "serialization/onnx_file.hpp"

namespace sprat {

using StoredAttributes = absl::flat_hash_map<std::string_view, const proto::Attribute*>;

// A reference stands for one of `arguments`, those of the enclosing function. If there is none, it is left out.
StoredAttributes attributes_of(const proto::Node& node, const StoredAttributes& arguments);

Attribute read_attribute(const proto::Attribute& stored, TensorReader& tensors);

// What a Constant node with these attributes holds.
Tensor read_constant(const StoredAttributes& attributes, TensorReader& tensors);

}  // namespace sprat
