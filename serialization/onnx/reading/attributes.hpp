// The attributes of ONNX nodes.
#pragma once

#include "serialization/onnx/file.hpp"

namespace sprat {

using StoredAttributes = HashMap<std::string_view, const proto::Attribute*>;

// A reference stands for one of `arguments`, those of the enclosing function. Null if there is none.
const proto::Attribute* attribute_meant(const proto::Attribute& attribute, const StoredAttributes& arguments);
// Without the references to nothing.
StoredAttributes attributes_of(const proto::Node& node, const StoredAttributes& arguments);
// The attributes of a call, and the function's defaults for the others.
StoredAttributes arguments_of(const proto::Function& function, StoredAttributes given);

Attribute read_attribute(const proto::Attribute& stored, TensorReader& tensors);

// What a Constant node with these attributes holds.
Tensor read_constant(const StoredAttributes& attributes, TensorReader& tensors);

}  // namespace sprat
