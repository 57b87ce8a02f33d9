// Importing the inputs, nodes, branches and functions of ONNX models.
#include "serialization/onnx/reading/import.hpp"
#include "tests/serialization/files.hpp"

namespace sprat::test {
namespace {

// A branch whose output is `result`.
proto::Graph& add_branch(proto::Node& node, const std::string& name, const std::string& result) {
  proto::Graph& branch = *add_attribute(node, name, proto::Attribute::GRAPH).mutable_g();
  branch.add_output()->set_name(result);
  return branch;
}

// From x to y, in the domain "local".
proto::Function& add_function(proto::Model& model, const std::string& name) {
  proto::Function& function = *model.add_functions();
  function.set_domain("local");
  function.set_name(name);
  function.add_input("x");
  function.add_output("y");
  return function;
}

template <class Body>
proto::Node& add_call(Body& body, const std::string& function, const std::string& input, const std::string& output) {
  proto::Node& node = add_node(body, function, {input}, {output});
  node.set_domain("local");
  return node;
}

TEST_CASE("nodes are sorted, however long their chain") {
  proto::Model model = new_model();
  proto::Graph& graph = *model.mutable_graph();
  add_initializer(graph, "one", two_floats(1, 1));
  add_node(graph, "Neg", {"20000"}, {"y", ""});
  for (int i = 20000; i > 0; --i)
    add_node(graph, "Add", {i > 1 ? std::to_string(i - 1) : "x", "one"}, {std::to_string(i)});
  CHECK(first_output(import_model(model), {two_floats(0, 5)}) == two_floats(-20000, -20005));
}

TEST_CASE("names that do not add up are refused") {
  proto::Model model = new_model();
  proto::Graph& graph = *model.mutable_graph();
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("output 'y'"));
  add_node(graph, "Add", {"x", "ghost"}, {"y"}).set_name("sum");
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("Add node 'sum': it reads 'ghost'"));
  add_node(graph, "Relu", {"y"}, {"ghost"});
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("cycle"));
  add_node(graph, "Relu", {"x"}, {"ghost"});
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("'ghost' is already defined"));
}

TEST_CASE("all unsupported operators are listed, and the model can still be summarized") {
  proto::Model model = new_model();
  add_initializer(*model.mutable_graph(), "w", two_floats(1, 2));
  add_node(*model.mutable_graph(), "Frob", {"x"}, {"a"}).set_domain("ai.onnx");
  add_call(*model.mutable_graph(), "Outer", "a", "y");
  add_call(add_function(model, "Outer"), "Nicate", "x", "y");
  add_call(add_function(model, "Unused"), "Harmless", "x", "y");
  CHECK_THROWS_WITH(import_model(model), "unsupported operators: Frob, local.Nicate");

  const Summary summary = summarize_onnx(Folder().write("model.onnx", model.SerializeAsString()));
  CHECK(summary.operator_counts == std::map<std::string, int64_t>{{"Frob", 1}, {"local.Nicate", 1}});
  CHECK(summary.weight_count == 2);
  CHECK(summary.weight_bytes == 8);
}

TEST_CASE("unknown opsets are refused by number") {
  CHECK_THROWS_WITH(import_model(new_model(99)), ContainsSubstring("opset 99"));
  CHECK_THROWS_WITH(import_model(new_model(0)), ContainsSubstring("opset 0"));
}

TEST_CASE("only real names make input sizes equal") {
  proto::Model model = new_model();
  proto::Graph& graph = *model.mutable_graph();
  add_input(graph, "a", Element::f32, {"batch", "None", "?", "", "-1", "3"});
  add_input(graph, "y", Element::f32, {"batch", "None", "?", "", "-1", "3"});
  add_input(graph, "shapeless", Element::i64, {}).mutable_type()->mutable_tensor_type()->clear_shape();
  const ImportedModel imported = import_model(model);
  const std::vector<Port>& inputs = imported.graph->inputs();
  for (int axis = 0; axis < 6; ++axis) {
    CHECK(inputs[1].value.shape()[axis].is_symbol() == (axis < 5));
    CHECK((inputs[1].value.shape()[axis] == inputs[2].value.shape()[axis]) == (axis == 0 || axis == 5));
  }
  CHECK_FALSE(imported.graph->is_typed(inputs[3].value));
  CHECK(imported.summary.inputs[3].element == Element::i64);

  add_input(graph, "list", Element::f32, {}).mutable_type()->set_sparse_tensor_type("");
  CHECK_THROWS_WITH(import_model(model), ContainsSubstring("input 'list'"));
}

TEST_CASE("an initializer that is an input is a fallback from IR 4 on") {
  proto::Model model = new_model();
  add_initializer(*model.mutable_graph(), "x", two_floats(1, 2));
  add_node(*model.mutable_graph(), "Neg", {"x"}, {"y"});
  CHECK(import_model(model).summary.inputs.at(0).fallback == two_floats(1, 2));
  CHECK(first_output(import_model(model), {two_floats(3, 4)}) == two_floats(-3, -4));

  model.set_ir_version(3);
  CHECK(import_model(model).summary.inputs.empty());
  CHECK(first_output(import_model(model)) == two_floats(-1, -2));
}

TEST_CASE("branches capture outer values, through any depth") {
  proto::Model model = new_model();
  proto::Graph& graph = *model.mutable_graph();
  proto::Node& outer = add_node(graph, "If", {"first"}, {"y"});
  add_node(graph, "Neg", {"x"}, {"negated"});
  proto::Node& inner = add_node(add_branch(outer, "then_branch", "chosen"), "If", {"second"}, {"chosen"});
  add_branch(inner, "then_branch", "x");
  add_node(add_branch(inner, "else_branch", "doubled"), "Add", {"negated", "negated"}, {"doubled"});
  add_initializer(add_branch(outer, "else_branch", "negated"), "negated", two_floats(7, 8));
  add_input(graph, "second", Element::boolean, {});
  const Tensor yes = Tensor::scalar(Element::boolean, 1);
  const Tensor no = Tensor::scalar(Element::boolean, 0);

  SECTION("when a run decides") {
    add_input(graph, "first", Element::boolean, {});
    const ImportedModel imported = import_model(model);
    CHECK(first_output(imported, {two_floats(1, 2), yes, yes}) == two_floats(1, 2));
    CHECK(first_output(imported, {two_floats(1, 2), no, yes}) == two_floats(-2, -4));
    CHECK(first_output(imported, {two_floats(1, 2), yes, no}) == two_floats(7, 8));
  }
  SECTION("when the condition is constant") {
    add_initializer(graph, "first", no);
    CHECK(first_output(import_model(model)) == two_floats(7, 8));
  }
}

TEST_CASE("functions are inlined with their arguments, defaults and opsets") {
  proto::Model model = new_model();
  // Only an old opset gives Clip its bounds as attributes.
  proto::Function& cap = add_function(model, "Cap");
  cap.add_opset_import()->set_version(10);
  add_attribute(add_node(cap, "Clip", {"x"}, {"y"}), "max", proto::Attribute::FLOAT).set_ref_attr_name("limit");
  proto::Attribute& fallback = *cap.add_attribute_proto();
  fallback.set_name("limit");
  fallback.set_type(proto::Attribute::FLOAT);
  fallback.set_f(6);

  proto::Function& wrapper = add_function(model, "Wrapper");
  add_attribute(add_call(wrapper, "Cap", "x", "y"), "limit", proto::Attribute::FLOAT).set_ref_attr_name("top");
  proto::Node& call = add_call(*model.mutable_graph(), "Wrapper", "x", "y");
  CHECK(first_output(import_model(model), {two_floats(1, 9)}) == two_floats(1, 6));
  add_attribute(call, "top", proto::Attribute::FLOAT).set_f(3);
  CHECK(first_output(import_model(model), {two_floats(1, 9)}) == two_floats(1, 3));
}

TEST_CASE("nesting and expansion are limited") {
  proto::Model model = new_model();
  SECTION("a function that calls itself") {
    add_call(*model.mutable_graph(), "Again", "x", "y");
    add_call(add_function(model, "Again"), "Again", "x", "y");
    CHECK_THROWS_WITH(import_model(model), ContainsSubstring("call itself"));
  }
  SECTION("functions that double at each level") {
    add_call(*model.mutable_graph(), "0", "x", "y");
    for (int level = 0; level < 50; ++level) {
      proto::Function& function = add_function(model, std::to_string(level));
      add_call(function, std::to_string(level + 1), "x", "half");
      add_call(function, std::to_string(level + 1), "half", "y");
    }
    CHECK_THROWS_WITH(import_model(model), ContainsSubstring("expand to over"));
  }
  SECTION("subgraphs") {
    proto::Graph* graph = model.mutable_graph();
    for (int level = 0; level < 40; ++level)
      graph = &add_branch(add_node(*graph, "If", {"x"}, {"y"}), "then_branch", "y");
    CHECK_THROWS_WITH(import_model(model), ContainsSubstring("nest over 30"));
  }
}

TEST_CASE("files that are not models get a helpful message") {
  const Folder folder;
  const std::string whole = new_model().SerializeAsString();
  const auto import_bytes = [&](std::string_view bytes) { return import_onnx(folder.write("m.onnx", bytes)); };
  CHECK_THROWS_WITH(import_bytes(""), ContainsSubstring("m.onnx: the file is empty"));
  CHECK_THROWS_WITH(import_bytes("version https://git-lfs.github.com/spec/v1\n"), ContainsSubstring("git lfs pull"));
  CHECK_THROWS_WITH(import_bytes("<html></html>"), ContainsSubstring("not an ONNX model"));
  CHECK_THROWS_WITH(import_bytes(whole.substr(0, whole.size() / 2)), ContainsSubstring("cut short"));
  CHECK_THROWS_WITH(import_onnx(folder.path()), ContainsSubstring("folder"));
  CHECK_THROWS_WITH(import_onnx(folder.path() / "absent.onnx"), ContainsSubstring("No such file"));
  std::filesystem::resize_file(folder.path() / "m.onnx", size_t{1} << 31);
  CHECK_THROWS_WITH(import_onnx(folder.path() / "m.onnx"), ContainsSubstring("external data"));
}

}  // namespace
}  // namespace sprat::test
