// Turns graphs into ONNX's messages.
#include "serialization/onnx/writing/writer.hpp"

#include <absl/strings/str_join.h>

#include "ops/core/hashed.hpp"
#include "serialization/onnx/writing/parts.hpp"
#include "serialization/onnx/writing/spelling.hpp"

namespace sprat {
namespace {

constexpr int64_t written_ir_version = 10;

// What all the graphs of a file share.
struct Shared {
  const std::function<void(Graph&)>& prepare;
  Opsets opsets{{"", newest_opset}};
  HashSet<std::string> names;
  std::vector<std::unique_ptr<Graph>> branches;  // The messages point into their constants.

  std::string new_name(const std::string& stem) {
    std::string name = stem;
    while (name.empty() || !names.insert(name).second) name += text("#{}", names.size());
    return name;
  }
};

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, proto::Graph& stored, Shared& shared)
      : graph_(graph), stored_(stored), shared_(shared), names_(graph.value_count()) {}

  void write(std::string_view name) {
    stored_.set_name(name);
    for (const Port& input : graph_.inputs()) {
      declare(*stored_.add_input(), names_[input.value.id()] = shared_.new_name(input.name), graph_, input.value);
    }
    std::vector<std::pair<std::string, Value>> copies;
    for (const auto& [wanted, value] : graph_.outputs()) {
      std::string& own = names_[value.id()];
      const std::string given = !own.empty() && own == wanted ? own : shared_.new_name(wanted);
      if (own.empty() && graph_.producer(value)) own = given;
      if (own != given) copies.emplace_back(given, value);
      declare(*stored_.add_output(), given, graph_, value);
    }
    for (const Node* node : graph_.nodes()) add_node(*node);
    for (const auto& [output, value] : copies) {
      proto::Node& copy = *stored_.add_node();
      copy.set_op_type("Identity");
      copy.add_input(name_of(value));
      copy.add_output(output);
    }
  }

 private:
  // Of a value that is read. Only a constant can still lack one.
  std::string name_of(Value value) {
    if (!value) return "";
    std::string& name = names_[value.id()];
    if (name.empty()) add_initializer(stored_, name = shared_.new_name("constant"), value.fact().constant);
    return name;
  }

  void add_node(const Node& node) {
    proto::Node& stored = *stored_.add_node();
    stored.set_name(shared_.new_name(node.origins.empty() ? "node" : node.origins.front()));
    stored.set_doc_string(absl::StrJoin(node.origins, ", "));
    for (const Value input : node.inputs) stored.add_input(name_of(input));
    for (const Value output : node.outputs) {
      std::string& name = names_[output.id()];
      if (name.empty()) {
        name = shared_.new_name(text("{}:{}", stored.name(), stored.output_size()));
        declare(*stored_.add_value_info(), name, graph_, output);
      }
      stored.add_output(name);
    }
    const Call call = std::visit([&](const auto& action) { return describe(action, node, stored); }, node.action);
    stored.set_op_type(call.name);
    stored.set_domain(call.domain);
    shared_.opsets.emplace(call.domain, call.version);
    for (const auto& [name, attribute] : call.attributes) store_attribute(stored, name, attribute);
  }

  static Call own(std::string name) { return {std::string(own_domain), std::move(name), 1}; }

  // Each also adds the node's subgraphs.
  static Call describe(const Op& op, const Node& node, proto::Node& /*stored*/) { return spell(op, node.inputs); }
  static Call describe(const Procedure& procedure, const Node& /*node*/, proto::Node& /*stored*/) {
    return own(procedure.name);
  }
  static Call describe(const Call& call, const Node& /*node*/, proto::Node& /*stored*/) { return call; }
  Call describe(const If& branches, const Node& node, proto::Node& stored) {
    add_body(stored, "then_branch", prepared(branches.then_branch, node));
    add_body(stored, "else_branch", prepared(branches.else_branch, node));
    return own("If");
  }
  Call describe(const Loop& loop, const Node& /*node*/, proto::Node& stored) {
    add_body(stored, "body", *loop.body);
    return own("Loop");
  }
  Call describe(const Deferred& deferred, const Node& /*node*/, proto::Node& stored) {
    add_body(stored, "body", *deferred.body);
    return own("Deferred");
  }

  void add_body(proto::Node& node, std::string_view name, const Graph& body) {
    GraphWriter(body, *add_attribute(node, name, proto::Attribute::GRAPH).mutable_g(), shared_).write(name);
  }

  const Graph& prepared(const std::shared_ptr<const Graph>& branch, const Node& node) {
    MaybeFacts captures;
    for (const Value capture : std::span(node.inputs).subspan(1)) {
      if (!graph_.is_typed(capture)) return *branch;
      captures.emplace_back(capture.fact());
    }
    try {
      Graph& typed = *shared_.branches.emplace_back(specialize(*branch, captures));
      shared_.prepare(typed);
      return typed;
    } catch (const Error&) {
      return *branch;  // A branch that cannot take these inputs is a mistake only in a run that takes it.
    }
  }

  const Graph& graph_;
  proto::Graph& stored_;
  Shared& shared_;
  std::vector<std::string> names_;  // By id.
};

}  // namespace

void write_onnx(const std::filesystem::path& file, const ImportedModel& model,
                const std::function<void(Graph&)>& prepare) {
  prepare(*model.graph);
  Shared shared{prepare};
  proto::Model stored;
  stored.set_ir_version(written_ir_version);
  stored.set_producer_name("sprat");
  GraphWriter(*model.graph, *stored.mutable_graph(), shared).write("optimized");
  for (const Declaration& input : model.summary.inputs) {
    if (input.fallback && !is_container(input.fallback.element()))
      add_initializer(*stored.mutable_graph(), input.name, input.fallback);
  }
  store_opsets(stored, shared.opsets);
  for (const auto& [key, value] : model.summary.metadata) {
    proto::Entry& entry = *stored.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  write_model(file, stored);
}

}  // namespace sprat
