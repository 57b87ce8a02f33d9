// The parts from which an ONNX file is put together. A message points into the tensors that are stored in it.
#pragma once

#include "serialization/onnx/file.hpp"

namespace sprat {

proto::Attribute& add_attribute(proto::Node& node, std::string_view name, proto::Attribute::Type type);
void store_attribute(proto::Node& node, std::string_view name, const Attribute& attribute);

// With its type, if that is a tensor's and is known.
void declare(proto::ValueInfo& stored, const std::string& name, const Graph& graph, Value value);
void declare_type(proto::ValueInfo& stored, const Fact& fact);

void add_initializer(proto::Graph& graph, const std::string& name, const Tensor& tensor);
void store_opsets(proto::Model& model, const Opsets& opsets);

// The file appears whole or not at all.
void write_model(const std::filesystem::path& file, const proto::Model& model);

}  // namespace sprat
