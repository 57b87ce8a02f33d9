// Finds what subgraphs capture, and sorts nodes by what they read.
#include "serialization/onnx/reading/names.hpp"

#include "ops/core/hashed.hpp"

namespace sprat {
namespace {

using Names = std::vector<std::string_view>;
using NameSet = HashSet<std::string_view>;

Names free_names(const proto::Graph& graph) {
  NameSet defined;
  Names read;
  for (const proto::ValueInfo& input : graph.input()) defined.insert(input.name());
  for_each_initializer(graph, [&](std::string_view name, const auto&) { defined.insert(name); });
  for (const proto::Node& node : graph.node()) {
    defined.insert(node.output().begin(), node.output().end());
    std::ranges::copy(names_read_by(node), std::back_inserter(read));
  }
  for (const proto::ValueInfo& output : graph.output()) read.push_back(output.name());
  std::erase_if(read, [&](std::string_view name) { return defined.contains(name); });
  return read;
}

// For each node, the positions of the nodes that it reads.
std::vector<std::vector<int>> dependencies(const Repeated<proto::Node>& nodes, const Scope& scope) {
  HashMap<std::string_view, int> producers(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) {
      if (name.empty()) continue;
      const bool is_new = !scope.contains(name) && producers.emplace(name, i).second;
      require(is_new, "{}: its output '{}' is already defined", nodes[i], name);
    }
  }
  std::vector<std::vector<int>> needs(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read_by(nodes[i])) {
      if (const auto producer = producers.find(name); producer != producers.end()) {
        needs[i].push_back(producer->second);
      } else {
        require(scope.contains(name), "{}: it reads '{}', which no input, initializer or node defines", nodes[i], name);
      }
    }
  }
  return needs;
}

}  // namespace

std::vector<std::string_view> captured_names(const proto::Node& node) {
  Names captured;
  NameSet seen;
  for (const proto::Attribute& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    for (const std::string_view name : free_names(attribute.g())) {
      if (seen.insert(name).second) captured.push_back(name);
    }
  }
  return captured;
}

std::vector<std::string_view> names_read_by(const proto::Node& node) {
  Names names = captured_names(node);
  for (const std::string& input : node.input()) {
    if (!input.empty()) names.push_back(input);
  }
  return names;
}

const Repeated<proto::ValueInfo>& parameters_of(const proto::Graph& subgraph, google::protobuf::Arena& arena) {
  NameSet constants;
  for (const proto::Tensor& initializer : subgraph.initializer()) constants.insert(initializer.name());
  auto& parameters = *google::protobuf::Arena::Create<Repeated<proto::ValueInfo>>(&arena);
  for (const proto::ValueInfo& input : subgraph.input()) {
    if (!constants.contains(input.name())) *parameters.Add() = input;
  }
  return parameters;
}

// Depth first, on a stack of its own, since a chain of nodes can be longer than the call stack is deep.
std::vector<const proto::Node*> sorted_nodes(const Repeated<proto::Node>& nodes, const Scope& scope) {
  enum class State : uint8_t { unseen, waiting, placed };
  std::vector<std::vector<int>> needs = dependencies(nodes, scope);
  std::vector<State> states(nodes.size(), State::unseen);
  std::vector<const proto::Node*> sorted;
  std::vector<int> path;
  const auto enter = [&](int i) {
    require(states[i] != State::waiting, "{}: it depends on its own output, so the graph has a cycle", nodes[i]);
    if (states[i] == State::placed) return;
    states[i] = State::waiting;
    path.push_back(i);
  };
  for (int root = 0; root < nodes.size(); ++root) {
    enter(root);
    while (!path.empty()) {
      const int last = path.back();
      if (needs[last].empty()) {
        states[last] = State::placed;
        sorted.push_back(&nodes[last]);
        path.pop_back();
      } else {
        enter(needs[last].back());
        needs[last].pop_back();
      }
    }
  }
  return sorted;
}

}  // namespace sprat
