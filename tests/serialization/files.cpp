// The builders of test models and files.
#include "tests/serialization/files.hpp"

#include <absl/strings/numbers.h>

#include "serialization/onnx/reading/import.hpp"
#include "serialization/tensors/raw.hpp"

namespace sprat::test {

proto::Model new_model(int64_t opset) {
  proto::Model model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(opset);
  add_input(*model.mutable_graph(), "x", Element::f32, {"2"});
  model.mutable_graph()->add_output()->set_name("y");
  return model;
}

proto::ValueInfo& add_input(proto::Graph& graph, const std::string& name, Element element, const Names& sizes) {
  proto::ValueInfo& input = *graph.add_input();
  input.set_name(name);
  proto::Type::OfTensor& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(element));
  proto::Type::Shape& shape = *type.mutable_shape();
  for (const std::string& size : sizes) {
    if (int64_t number = 0; absl::SimpleAtoi(size, &number)) {
      shape.add_dim()->set_dim_value(number);
    } else {
      shape.add_dim()->set_dim_param(size);
    }
  }
  return input;
}

void store(proto::Tensor& stored, const Tensor& tensor) {
  stored.set_data_type(static_cast<int>(tensor.element()));
  stored.mutable_dims()->Assign(tensor.extents().begin(), tensor.extents().end());
  stored.set_raw_data(raw_bytes(tensor));
}

proto::Tensor& add_initializer(proto::Graph& graph, const std::string& name, const Tensor& tensor) {
  proto::Tensor& stored = *graph.add_initializer();
  stored.set_name(name);
  store(stored, tensor);
  return stored;
}

proto::Attribute& add_attribute(proto::Node& node, const std::string& name, proto::Attribute::Type type) {
  proto::Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

ImportedModel import_model(const proto::Model& model) {
  const std::string bytes = model.SerializeAsString();
  return import_onnx(std::as_bytes(std::span(bytes)));
}

Tensor first_output(const ImportedModel& model, const std::vector<Tensor>& inputs) {
  if (inputs.empty()) return model.graph->outputs()[0].value.fact().constant;
  std::vector<std::optional<Fact>> facts;
  facts.reserve(inputs.size());
  for (const Tensor& input : inputs) facts.emplace_back(Fact::of(input));
  return specialize(*model.graph, facts)->outputs()[0].value.fact().constant;
}

}  // namespace sprat::test
