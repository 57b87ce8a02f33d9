// Writes one call as a model of one node.
#include "tests/ops/seeds.hpp"

#include <cstdlib>

#include "serialization/onnx/writing/parts.hpp"

namespace sprat::test {
namespace {

proto::Model model_of(const Call& call, const std::vector<Input>& inputs, bool feeds_first) {
  proto::Model model;
  model.set_ir_version(10);
  proto::Graph& graph = *model.mutable_graph();
  proto::Node& node = *graph.add_node();
  const size_t dot = call.name.rfind('.');
  node.set_domain(dot == std::string::npos ? "" : call.name.substr(0, dot));
  node.set_op_type(call.name.substr(dot + 1));
  store_opsets(model, {{node.domain(), node.domain().empty() ? call.version : 1}});
  for (const auto& [name, attribute] : call.attributes) store_attribute(node, name, attribute);
  for (const auto& [fact] : inputs) {
    const std::string name = fact ? text("x{}", node.input_size()) : "";
    if (fact && fact->constant) add_initializer(graph, name, fact->constant);
    if (fact && (!fact->constant || (feeds_first && node.input_size() == 0))) {
      graph.add_input()->set_name(name);
      declare_type(*graph.mutable_input()->rbegin(), *fact);
    }
    node.add_input(name);
  }
  for (int i = 0; i < call.output_count; ++i) node.add_output(text("y{}", i));
  for (const std::string& name : node.output()) graph.add_output()->set_name(name);
  return model;
}

}  // namespace

void keep_as_seed(const Call& call, const std::vector<Input>& inputs) {
  const char* folder = std::getenv("SPRAT_TEST_SEEDS");
  const auto is_container_input = [](const Input& input) { return input.fact && is_container(input.fact->element); };
  if (folder == nullptr || std::ranges::any_of(inputs, is_container_input)) return;
  static std::map<std::string, int> counts;
  const int number = counts[call.name]++;
  // Some tests make thousands of calls that are much alike.
  if (number > 12 && !std::has_single_bit(static_cast<unsigned>(number))) return;
  write_model(text("{}/{}-{}.onnx", folder, call.name, number), model_of(call, inputs, number % 4 != 3));
}

}  // namespace sprat::test
