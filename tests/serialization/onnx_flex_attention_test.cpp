// Importing FlexAttention's graphs.
#include "tests/serialization/files.hpp"
#include "tests/support/tensors.hpp"

namespace sprat::test {
namespace {

// It applies `type` to its input and the model's x.
proto::Graph& add_modifier(proto::Node& node, const std::string& name, const std::string& type) {
  proto::Graph& body = *add_attribute(node, name, proto::Attribute::GRAPH).mutable_g();
  body.add_input()->set_name("before");
  add_node(body, type, {"before", "x"}, {"after"});
  body.add_output()->set_name("after");
  return body;
}

TEST_CASE("FlexAttention's modifiers act before and after the softmax, and read outer values") {
  proto::Model model = new_model(26);
  proto::Opset& preview = *model.add_opset_import();
  preview.set_domain("ai.onnx.preview");
  preview.set_version(1);
  proto::Graph& graph = *model.mutable_graph();
  add_initializer(graph, "q", Tensor::of<float>({1, 1, 1, 1}, {0}));
  add_initializer(graph, "v", two_floats(2, 10).reshaped({1, 1, 2, 1}));
  proto::Node& node = add_node(graph, "FlexAttention", {"q", "v", "v"}, {"y"});
  node.set_domain("ai.onnx.preview");
  const auto check_gives = [&](float wanted) {
    check_close(first_output(import_model(model), {two_floats(-100, 3)}), Tensor::of<float>({1, 1, 1, 1}, {wanted}));
  };
  check_gives(6);
  add_modifier(node, "score_mod", "Add");
  check_gives(10);
  proto::Graph& of_weights = add_modifier(node, "prob_mod", "Mul");
  check_gives(30);
  of_weights.add_input()->set_name("another");
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("'prob_mod' must hold a graph of one input"));
}

}  // namespace
}  // namespace sprat::test
