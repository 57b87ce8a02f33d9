// Fills in ONNX's messages.
#include "serialization/onnx/writing/parts.hpp"

#include <absl/functional/overload.h>

#include "serialization/onnx/value.hpp"

namespace sprat {

proto::Attribute& add_attribute(proto::Node& node, std::string_view name, proto::Attribute::Type type) {
  proto::Attribute& stored = *node.add_attribute();
  stored.set_name(name);
  stored.set_type(type);
  return stored;
}

void store_attribute(proto::Node& node, std::string_view name, const Attribute& attribute) {
  using Stored = proto::Attribute;
  const auto add = [&](Stored::Type type) -> Stored& { return add_attribute(node, name, type); };
  const auto fill = [](auto* stored, const auto& items) { stored->Assign(items.begin(), items.end()); };
  std::visit(absl::Overload{
                 [&](int64_t value) { add(Stored::INT).set_i(value); },
                 [&](float value) { add(Stored::FLOAT).set_f(value); },
                 [&](const std::string& value) { add(Stored::STRING).set_s(value); },
                 [&](const Tensor& value) { store_tensor(value, *add(Stored::TENSOR).mutable_t()); },
                 [&](const std::vector<int64_t>& items) { fill(add(Stored::INTS).mutable_ints(), items); },
                 [&](const std::vector<float>& items) { fill(add(Stored::FLOATS).mutable_floats(), items); },
                 [&](const std::vector<std::string>& items) { fill(add(Stored::STRINGS).mutable_strings(), items); },
             },
             attribute);
}

void declare(proto::ValueInfo& stored, const std::string& name, const Graph& graph, Value value) {
  stored.set_name(name);
  if (graph.is_typed(value) && !is_container(value.element())) declare_type(stored, value.fact());
}

void declare_type(proto::ValueInfo& stored, const Fact& fact) {
  proto::Type::OfTensor& type = *stored.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(fact.element));
  proto::Type::Shape& shape = *type.mutable_shape();
  for (const Dim& dim : fact.shape) {
    proto::Type::Dimension& size = *shape.add_dim();
    if (dim.is_known()) {
      size.set_dim_value(dim.value());
    } else if (const std::string formula = to_string(dim); formula.find('?') == std::string::npos) {
      size.set_dim_param(formula);
    }
  }
}

void add_initializer(proto::Graph& graph, const std::string& name, const Tensor& tensor) {
  proto::Tensor& stored = *graph.add_initializer();
  stored.set_name(name);
  store_tensor(tensor, stored);
}

void store_opsets(proto::Model& model, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    proto::Opset& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
}

void write_model(const std::filesystem::path& file, const proto::Model& model) {
  within(file.native(), [&] {
    if (model.ByteSizeLong() > max_message_bytes) fail(ErrorCode::too_large, "a .onnx file cannot be over 2 GB");
    const absl::Cord bytes = model.SerializeAsCord();
    write_file(file, std::vector<std::string_view>(bytes.chunk_begin(), bytes.chunk_end()));
  });
}

}  // namespace sprat
