#include "runtime/quantizer/editor.hpp"

#include <ranges>

#include "serialization/onnx/writing/parts.hpp"

namespace sprat::quantizer {

Editor::Editor(Draft old) : draft_(std::move(old)) {
  for (const proto::Graph* graph : graphs_in(*draft_.model.mutable_graph())) {
    for (const proto::ValueInfo& input : graph->input()) names_.insert(input.name());
    for_each_initializer(*graph, [&](std::string_view name, const auto&) { names_.emplace(name); });
    for (const proto::Node& node : graph->node()) {
      names_.insert(node.name());
      names_.insert(node.output().begin(), node.output().end());
    }
  }
  draft_.model.mutable_graph()->clear_node();
}

std::string Editor::new_name(const std::string& stem) {
  std::string name = stem;
  for (int number = 2; !names_.insert(name).second; ++number) name = text("{}_{}", stem, number);
  return name;
}

std::string Editor::constant(const std::string& stem, const Tensor& tensor) {
  auto& earlier = constants_[stem];
  for (const auto& [other, name] : earlier) {
    if (other == tensor) return name;
  }
  std::string name = earlier.emplace_back(tensor, new_name(stem)).second;
  add_initializer(*draft_.model.mutable_graph(), name, draft_.tensors.emplace_back(tensor));
  return name;
}

proto::Node& Editor::add(std::string_view operation, const std::vector<std::string>& inputs,
                         const std::string& output) {
  proto::Node& node = *draft_.model.mutable_graph()->add_node();
  node.set_op_type(operation);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(output);
  return node;
}

std::string Editor::apply(std::string_view operation, const std::vector<std::string>& inputs, const std::string& stem,
                          const std::map<std::string, Attribute>& attributes) {
  proto::Node& node = add(operation, inputs, new_name(stem));
  for (const auto& [name, attribute] : attributes) store_attribute(node, name, attribute);
  return node.output(0);
}

void Editor::require_opset(const std::string& domain, int64_t version) {
  Opsets opsets = opsets_of(draft_.model.opset_import());
  opsets[domain] = std::max(opsets[domain], version);
  draft_.model.clear_opset_import();
  store_opsets(draft_.model, opsets);
}

Draft Editor::finish() && {
  proto::Graph& graph = *draft_.model.mutable_graph();
  NameSet live;
  for (const proto::ValueInfo& input : graph.input()) live.insert(input.name());
  for (const proto::ValueInfo& output : graph.output()) live.insert(output.name());
  const auto is_dead = [&](const proto::Node& node) {
    return std::ranges::none_of(node.output(), [&](const std::string& name) { return live.contains(name); });
  };
  for (const proto::Node& node : std::views::reverse(graph.node())) {
    if (is_dead(node)) continue;
    for (const std::string_view name : names_read_by(node)) live.emplace(name);
  }
  const auto is_unread = [&](const auto& named) { return !live.contains(named.name()); };
  erase_if(*graph.mutable_node(), is_dead);
  erase_if(*graph.mutable_initializer(), is_unread);
  erase_if(*graph.mutable_sparse_initializer(), [&](const auto& sparse) { return is_unread(sparse.values()); });
  erase_if(*graph.mutable_value_info(), is_unread);
  return std::move(draft_);
}

}  // namespace sprat::quantizer
