// Builds ONNX models and other files for tests.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "serialization/model.hpp"
#include "serialization/onnx/onnx.pb.h"
#include "tests/support/folder.hpp"

namespace sprat::test {

using Catch::Matchers::ContainsSubstring;
using Names = std::vector<std::string>;

// With the input x, of type float32[2], and the output y.
proto::Model new_model(int64_t opset = 17);

// A size that is not a number is a name.
proto::ValueInfo& add_input(proto::Graph& graph, const std::string& name, Element element, const Names& sizes);
void store(proto::Tensor& stored, const Tensor& tensor);
proto::Tensor& add_initializer(proto::Graph& graph, const std::string& name, const Tensor& tensor);
proto::Attribute& add_attribute(proto::Node& node, const std::string& name, proto::Attribute::Type type);

// `body` is a graph or a function.
template <class Body>
proto::Node& add_node(Body& body, const std::string& type, const Names& inputs, const Names& outputs) {
  proto::Node& node = *body.add_node();
  node.set_op_type(type);
  for (const std::string& name : inputs) node.add_input(name);
  for (const std::string& name : outputs) node.add_output(name);
  return node;
}

ImportedModel import_model(const proto::Model& model);

// The first output for these inputs, which must be small enough to be folded.
Tensor first_output(const ImportedModel& model, const std::vector<Tensor>& inputs = {});

inline Tensor two_floats(float a, float b) { return Tensor::of<float>({2}, {a, b}); }

}  // namespace sprat::test
