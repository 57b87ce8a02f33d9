#include "runtime/quantizer/network.hpp"

namespace sprat::quantizer {
namespace {

// An import leaves large constants unfolded, such as a weight's Transpose.
bool follows_from_constants(const Graph& graph, Value value, int depth = 8) {
  if (!graph.is_typed(value)) return false;
  if (value.fact().constant) return true;
  const Node* node = graph.producer(value);
  const auto follows = [&](Value input) { return follows_from_constants(graph, input, depth - 1); };
  return depth > 0 && node && node->op() && std::ranges::all_of(node->inputs, follows);
}

Tensor compute(const Graph& graph, Value value) {
  if (value.fact().constant) return value.fact().constant;
  const Node& node = *graph.producer(value);
  std::vector<Tensor> inputs;
  for (const Value input : node.inputs) inputs.push_back(compute(graph, input).detached());
  return evaluate(*node.op(), inputs);
}

}  // namespace

Network::Network(Draft draft) : draft_(std::move(draft)) {
  const proto::Graph& graph = draft_.model.graph();
  Scope given;
  for (const proto::ValueInfo& input : graph.input()) given[input.name()];
  for_each_initializer(graph, [&](std::string_view name, const auto&) { given[name]; });
  nodes_ = sorted_nodes(graph.node(), given);
  for (const proto::ValueInfo& output : graph.output()) outputs_.insert(output.name());

  std::vector<std::string> taps;
  for (const proto::Node* node : nodes_) {
    for (const std::string_view name : names_read_by(*node)) readers_[std::string(name)].push_back(node);
    taps.insert(taps.end(), node->input().begin(), node->input().end());
    taps.insert(taps.end(), node->output().begin(), node->output().end());
  }
  std::erase(taps, "");
  imported_ = draft_.import(taps);
  for (const auto& [name, value] : imported_.graph->outputs()) {
    values_[name] = value;
    if (follows_from_constants(*imported_.graph, value)) constants_.insert(name);
  }
}

const Fact* Network::fact(std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() && imported_.graph->is_typed(found->second) ? &found->second.fact() : nullptr;
}

bool Network::is_activation(std::string_view name) const {
  return !name.empty() && !constants_.contains(name) && (!fact(name) || fact(name)->element == Element::f32);
}

Tensor Network::constant(std::string_view name) const {
  if (!constants_.contains(name) || fact(name)->element != Element::f32) return {};
  return compute(*imported_.graph, values_.at(name));
}

std::span<const proto::Node* const> Network::readers(std::string_view name) const {
  const auto found = readers_.find(name);
  return found == readers_.end() ? std::span<const proto::Node* const>() : found->second;
}

const proto::Node* Network::sole_reader(std::string_view name) const {
  return readers(name).size() == 1 && !outputs_.contains(name) ? readers(name)[0] : nullptr;
}

}  // namespace sprat::quantizer
