// Resolves and reads attributes.
#include "serialization/onnx/reading/attributes.hpp"

namespace sprat {

const proto::Attribute* attribute_meant(const proto::Attribute& attribute, const StoredAttributes& arguments) {
  if (attribute.ref_attr_name().empty()) return &attribute;
  const auto argument = arguments.find(attribute.ref_attr_name());
  return argument == arguments.end() ? nullptr : argument->second;
}

StoredAttributes attributes_of(const proto::Node& node, const StoredAttributes& arguments) {
  StoredAttributes attributes;
  for (const proto::Attribute& attribute : node.attribute()) {
    const proto::Attribute* meant = attribute_meant(attribute, arguments);
    if (meant == nullptr) continue;
    if (meant != &attribute && meant->has_g()) {
      fail(ErrorCode::unsupported, "a graph cannot be passed to a function, as '{}' is", meant->name());
    }
    require(attributes.emplace(attribute.name(), meant).second, "the attribute '{}' is given twice", attribute.name());
  }
  return attributes;
}

StoredAttributes arguments_of(const proto::Function& function, StoredAttributes given) {
  for (const proto::Attribute& fallback : function.attribute_proto()) given.emplace(fallback.name(), &fallback);
  return given;
}

Attribute read_attribute(const proto::Attribute& stored, TensorReader& tensors) {
  switch (stored.type()) {
    case proto::Attribute::FLOAT:
      return stored.f();
    case proto::Attribute::INT:
      return stored.i();
    case proto::Attribute::STRING:
      return stored.s();
    case proto::Attribute::TENSOR:
      return tensors.read(stored.t()).detached();
    case proto::Attribute::SPARSE_TENSOR:
      return tensors.read(stored.sparse_tensor());
    case proto::Attribute::FLOATS:
      return std::vector(stored.floats().begin(), stored.floats().end());
    case proto::Attribute::INTS:
      return std::vector(stored.ints().begin(), stored.ints().end());
    case proto::Attribute::STRINGS:
      return std::vector(stored.strings().begin(), stored.strings().end());
    default:
      fail(ErrorCode::unsupported, "the attribute '{}' must be a number, a string, a list of either, or a tensor",
           stored.name());
  }
}

Tensor read_constant(const StoredAttributes& attributes, TensorReader& tensors) {
  require(attributes.size() == 1, "it needs one attribute that gives its value, but has {}", attributes.size());
  const auto [name, stored] = *attributes.begin();
  if (name == "value" && stored->has_t()) return tensors.read(stored->t());
  if (name == "sparse_value" && stored->has_sparse_tensor()) return tensors.read(stored->sparse_tensor());

  const Attribute value = read_attribute(*stored, tensors);
  if (const auto* one = std::get_if<float>(&value); one && name == "value_float") return Tensor::of<float>({}, {*one});
  if (const auto* one = std::get_if<int64_t>(&value); one && name == "value_int")
    return Tensor::of<int64_t>({}, {*one});
  if (const auto* one = std::get_if<std::string>(&value); one && name == "value_string") {
    return Tensor::strings({}, {*one});
  }
  if (const auto* list = std::get_if<std::vector<std::string>>(&value); list && name == "value_strings") {
    return Tensor::strings({std::ssize(*list)}, *list);
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value); list && name == "value_floats") {
    return Tensor::of({std::ssize(*list)}, *list);
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value); list && name == "value_ints") {
    return Tensor::of({std::ssize(*list)}, *list);
  }
  fail(ErrorCode::invalid, "the attribute '{}' is not one that gives a value, or is of the wrong type", name);
}

}  // namespace sprat
