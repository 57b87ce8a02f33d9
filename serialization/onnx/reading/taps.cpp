// Lists a file's nodes, and looks up the tensors that a user taps.
#include "serialization/onnx/reading/taps.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <bitset>

#include "ops/core/hashed.hpp"
#include "serialization/onnx/reading/names.hpp"

namespace sprat {
namespace {

// What is defined before the nodes.
Scope given_names(const proto::Graph& graph) {
  Scope scope;
  for (const proto::ValueInfo& input : graph.input()) scope[input.name()];
  for_each_initializer(graph, [&](std::string_view name, const auto&) { scope[name]; });
  return scope;
}

std::vector<std::string> without_omitted(const Repeated<std::string>& names) {
  std::vector<std::string> kept(names.begin(), names.end());
  std::erase(kept, "");
  return kept;
}

bool defines_within(const proto::Node& node, std::string_view name) {
  for (const proto::Attribute& attribute : node.attribute()) {
    for (const proto::Node& inner : attribute.g().node()) {
      if (std::ranges::count(inner.output(), name) > 0 || defines_within(inner, name)) return true;
    }
  }
  return false;
}

// The pairs of adjacent letters, hashed. Names that are alike share most of them.
std::bitset<1024> pairs_in(std::string_view name) {
  std::bitset<1024> pairs;
  size_t last = 0;
  for (const unsigned char letter : name) pairs.set(((31 * std::exchange(last, letter)) + letter) % pairs.size());
  return pairs;
}

std::vector<std::string_view> most_alike(std::string_view name, const Scope& tensors) {
  const auto wanted = pairs_in(name);
  std::vector<std::pair<double, std::string_view>> ranked;
  for (const auto& [other, value] : tensors) {
    const auto pairs = pairs_in(other);
    const auto distance = static_cast<double>((pairs ^ wanted).count()) / (1.0 + (pairs | wanted).count());
    ranked.emplace_back(distance, other);
  }
  std::ranges::sort(ranked);
  std::vector<std::string_view> names(std::min<size_t>(ranked.size(), 3));
  for (size_t i = 0; i < names.size(); ++i) names[i] = ranked[i].second;
  return names;
}

std::string hint_for(std::string_view name, const proto::Graph& graph, const Scope& tensors) {
  for (const proto::Node& node : graph.node()) {
    if (!name.empty() && node.name() == name) {
      return text("that is a node, which gives '{}'", absl::StrJoin(without_omitted(node.output()), "', '"));
    }
    if (defines_within(node, name)) return text("it lies inside {}, but taps reach only the main graph", node);
  }
  return text("the closest names are '{}'", absl::StrJoin(most_alike(name, tensors), "', '"));
}

}  // namespace

std::vector<FileNode> list_nodes(const std::filesystem::path& file) {
  return within(file.native(), [&] {
    const OnnxFile parsed(file);
    const proto::Graph& graph = parsed.model().graph();
    std::vector<FileNode> nodes;
    for (const proto::Node* node : sorted_nodes(graph.node(), given_names(graph))) {
      nodes.push_back({std::string(label_of(*node)), node->op_type(), without_omitted(node->input()),
                       without_omitted(node->output())});
      for (const std::string_view name : captured_names(*node)) nodes.back().inputs.emplace_back(name);
    }
    return nodes;
  });
}

void add_taps(OnnxFile& file, const std::vector<std::string>& taps) {
  if (taps.empty()) return;
  const proto::Graph& graph = file.model().graph();
  Scope tensors = given_names(graph);
  for (const proto::Node& node : graph.node()) {
    for (const std::string& name : node.output()) tensors[name];
  }
  tensors.erase("");
  HashSet<std::string_view> outputs;
  for (const proto::ValueInfo& output : graph.output()) outputs.insert(output.name());
  for (const std::string& tap : taps) {
    if (!tensors.contains(tap))
      fail(ErrorCode::invalid, "no tensor '{}' to tap: {}", tap, hint_for(tap, graph, tensors));
    if (outputs.insert(tap).second) file.add_output(tap);
  }
}

}  // namespace sprat
