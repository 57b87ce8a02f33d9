// Imports nodes: Constant, those with subgraphs and local functions here, and every other operator through the
// registry.
#include "serialization/onnx/reading/nodes.hpp"

#include "graph/provenance.hpp"
#include "serialization/onnx/reading/attributes.hpp"
#include "serialization/onnx/reading/loops.hpp"

namespace sprat {
namespace {

// Each node that a call emits keeps a copy of its origin, and each call of a function a copy of the opsets.
constexpr size_t max_origin_bytes = 1024;
constexpr size_t max_domains = 100;

// What the nodes of the main graph, or of one call of a function, share with their subgraphs.
struct Frame {
  OnnxFile& file;
  const CustomOperators& custom;
  Opsets opsets;
  StoredAttributes arguments;
  std::string prefix;  // Of the nodes' origins.
};

// How many are left without the empty names at the end.
int used_count(const Repeated<std::string>& names) {
  int count = names.size();
  while (count > 0 && names[count - 1].empty()) --count;
  return count;
}

const proto::Graph& branch_named(std::string_view name, const StoredAttributes& attributes) {
  const auto found = attributes.find(name);
  require(found != attributes.end() && found->second->has_g(), "the attribute '{}' must hold a graph", name);
  return found->second->g();
}

// Null if there is none.
const proto::Graph* take_modifier(StoredAttributes& attributes, std::string_view name) {
  const auto taken = attributes.extract(name);
  if (taken.empty()) return nullptr;
  const proto::Graph& body = taken.mapped()->g();
  require(body.input_size() == 1 && body.output_size() == 1,
          "the attribute '{}' must hold a graph of one input and one output", name);
  return &body;
}

// What is not declared is as of a float32 scalar.
std::vector<Fact> declared_facts(const Repeated<proto::ValueInfo>& values) {
  std::vector<Fact> facts;
  for (const proto::ValueInfo& value : values) {
    const auto& type = value.type().tensor_type();
    Fact& fact = facts.emplace_back();
    if (type.elem_type() != 0) fact.element = element_numbered(type.elem_type());
    for (const auto& dim : type.shape().dim()) {
      fact.shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : Dim::symbol());
    }
  }
  return facts;
}

// Imports one list of nodes: the main graph, a branch, or the body of a function.
class Importer {
 public:
  Importer(const Frame& frame, Graph& graph, Scope scope) : frame_(frame), graph_(graph), scope_(std::move(scope)) {}

  // What is in the scope already are the graph's inputs, which override its initializers.
  Values import_graph(const proto::Graph& body) {
    Scope constants;
    for_each_initializer(body, [&](std::string_view name, const auto& stored) {
      if (scope_.contains(name)) return;
      require(!constants.contains(name), "it is defined twice");
      constants[name] = graph_.constant(frame_.file.tensors().read(stored));
    });
    scope_.merge(constants);
    import_nodes(body.node());
    Values outputs;
    for (const proto::ValueInfo& output : body.output()) outputs.push_back(output_named(output.name()));
    return outputs;
  }

  Values import_node(const proto::Node& node) {
    Values outputs = outputs_of(node);
    const int count = used_count(node.output());
    require(count <= outputs.size(), "{}: it names {} outputs, but has {}", node, count, outputs.size());
    return outputs;
  }

 private:
  Value output_named(std::string_view name) const {
    const auto found = scope_.find(name);
    require(found != scope_.end(), "no input, initializer or node defines the output '{}'", name);
    return found->second;
  }

  std::string origin_of(const proto::Node& node) const {
    return (frame_.prefix + std::string(label_of(node).substr(0, max_origin_bytes))).substr(0, max_origin_bytes);
  }

  void import_nodes(const Repeated<proto::Node>& nodes) {
    scope_.reserve(scope_.size() + nodes.size());
    for (const proto::Node* node : sorted_nodes(nodes, scope_)) {
      const int count = used_count(node->output());
      if (count == 0) continue;
      const Values outputs = import_node(*node);
      for (int i = 0; i < count; ++i) {
        if (!node->output(i).empty()) scope_[node->output(i)] = outputs[i];
      }
    }
  }

  // The graph names the node in its own errors; the others are named here.
  Values outputs_of(const proto::Node& node) {
    Values inputs;
    for (const std::string& name : node.input()) inputs.push_back(name.empty() ? Value() : scope_.at(name));
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    StoredAttributes attributes = within(node, [&] { return attributes_of(node, frame_.arguments); });

    if (const proto::Function* function = frame_.file.function_of(node)) {
      return within(node, [&] { return inline_function(node, *function, inputs, attributes); });
    }
    if (is_operator(node, "Constant")) {
      return {graph_.constant(within(node, [&] { return read_constant(attributes, frame_.file.tensors()); }))};
    }
    if (is_operator(node, "If")) return import_if(node, inputs, attributes);
    if (is_operator(node, "Loop") || is_operator(node, "Scan") || is_operator(node, "SequenceMap")) {
      return within(node, [&] { return import_repeating(node, std::move(inputs), std::move(attributes)); });
    }
    if (node.op_type() == "FlexAttention" && node.domain() == "ai.onnx.preview") {
      return {within(node, [&] { return import_flex_attention(node, inputs, attributes); })};
    }
    if (is_operator(node, "Optional")) attributes.erase("type");  // Of an empty one, which has no type here.
    const Call call = within(node, [&] { return call_of(node, attributes); });
    graph_.set_origins({origin_of(node)});
    const auto custom = frame_.custom.find({call.domain, call.name});
    if (custom == frame_.custom.end()) return graph_.call(call, std::move(inputs));
    Node procedure = custom_node(custom->second, call, inputs);
    procedure.origins = {origin_of(node)};
    std::erase(inputs, Value());
    return graph_.replay(procedure, std::move(inputs));
  }

  Call call_of(const proto::Node& node, const StoredAttributes& attributes) const {
    Call call{.domain = std::string(domain_named(node.domain())),
              .name = node.op_type(),
              .output_count = used_count(node.output())};
    if (is_operator(node, "Split")) call.output_count = node.output_size();  // A part without a name is still cut.
    const auto opset = frame_.opsets.find(call.domain);
    require(opset != frame_.opsets.end(), "the model imports no opset of the domain '{}'; is it cut short?",
            call.domain.empty() ? "ai.onnx" : call.domain);
    call.version = static_cast<int>(std::min<int64_t>(opset->second, std::numeric_limits<int>::max()));
    for (const auto& [name, stored] : attributes)
      call.attributes.emplace(name, read_attribute(*stored, frame_.file.tensors()));
    return call;
  }

  Values inline_function(const proto::Node& node, const proto::Function& function, const Values& inputs,
                         const StoredAttributes& attributes) {
    Frame frame{frame_.file, frame_.custom, opsets_of(function.opset_import()), arguments_of(function, attributes),
                origin_of(node) + "/"};
    frame.opsets.insert(frame_.opsets.begin(), frame_.opsets.end());
    check_opsets(frame.opsets);

    require(inputs.size() <= function.input_size(), "it has {} inputs, but the function takes {}", inputs.size(),
            function.input_size());
    Scope parameters;
    for (int i = 0; i < function.input_size(); ++i)
      parameters[function.input(i)] = i < inputs.size() ? inputs[i] : Value();
    Importer body(frame, graph_, std::move(parameters));
    body.import_nodes(function.node());
    Values outputs;
    for (const std::string& name : function.output()) outputs.push_back(body.output_named(name));
    return outputs;
  }

  // Its attributes may be graphs that modify its scores and its weights. Those go between the stages of its lowering.
  Value import_flex_attention(const proto::Node& node, Values inputs, StoredAttributes attributes) {
    const proto::Graph* of_scores = take_modifier(attributes, "score_mod");
    const proto::Graph* of_weights = take_modifier(attributes, "prob_mod");
    const auto stage = [&](std::string name) {
      Call call = call_of(node, attributes);
      call.attributes["__stage"] = std::move(name);
      graph_.set_origins({origin_of(node)});
      return graph_.call(call, inputs).front();
    };
    if (of_scores == nullptr && of_weights == nullptr) return stage("whole");
    const auto modified = [&](const proto::Graph* body, Value x) {
      if (body == nullptr) return x;
      Scope visible = scope_of(captured_names(node));
      visible[body->input(0).name()] = x;
      return import_branch(*body, graph_, std::move(visible)).front();
    };
    const Value scores = modified(of_scores, stage("scores"));
    inputs.push_back(modified(of_weights, graph_.call({.name = "Softmax"}, {scores}).front()));
    return stage("values");
  }

  Values import_if(const proto::Node& node, const Values& inputs, const StoredAttributes& attributes) {
    require(inputs.size() == 1, "{}: it takes 1 input, but has {}", node, inputs.size());
    const Value condition = inputs[0];
    const std::vector<std::string_view> names = captured_names(node);
    if (const Tensor known = graph_.is_typed(condition) ? condition.fact().constant : Tensor();
        known.element() == Element::boolean && known.count() == 1) {
      const std::string_view taken = known.get<bool>(0) ? "then_branch" : "else_branch";
      return within(node, [&] { return import_branch(branch_named(taken, attributes), graph_, scope_of(names)); });
    }

    If branches = within(node, [&] {
      return If{build_branch(branch_named("then_branch", attributes), names),
                build_branch(branch_named("else_branch", attributes), names)};
    });
    graph_.set_origins({origin_of(node)});
    return graph_.branch(condition, std::move(branches), captures_named(names));
  }

  Values import_repeating(const proto::Node& node, Values inputs, StoredAttributes attributes) {
    const proto::Graph& stored = branch_named("body", attributes);
    attributes.erase("body");
    const std::vector<std::string_view> names = captured_names(node);
    google::protobuf::Arena arena;
    const Repeated<proto::ValueInfo>& parameters = parameters_of(stored, arena);
    const Subgraph body{build_branch(stored, names, parameters), captures_named(names), declared_facts(parameters),
                        declared_facts(stored.output())};
    return import_loop(graph_, call_of(node, attributes), origin_of(node), std::move(inputs), body);
  }

  Scope scope_of(const std::vector<std::string_view>& names) const {
    Scope scope;
    for (const std::string_view name : names) scope[name] = scope_.at(name);
    return scope;
  }

  // Without the omitted inputs of a function.
  Values captures_named(const std::vector<std::string_view>& names) const {
    Values captures;
    for (const std::string_view name : names) {
      if (const Value capture = scope_.at(name)) captures.push_back(capture);
    }
    return captures;
  }

  // A graph of its own, with an input for each of `parameters`, and then for each of `captures_named(names)`.
  std::shared_ptr<const Graph> build_branch(const proto::Graph& body, const std::vector<std::string_view>& names,
                                            const Repeated<proto::ValueInfo>& parameters = {}) const {
    auto branch = std::make_shared<Graph>();
    Scope captured;
    for (const proto::ValueInfo& input : parameters) captured[input.name()] = branch->add_input(input.name(), {});
    for (const std::string_view name : names) {
      captured[name] = scope_.at(name) ? branch->add_input(std::string(name), std::nullopt) : Value();
    }
    const Values outputs = import_branch(body, *branch, std::move(captured));
    for (int i = 0; i < body.output_size(); ++i) branch->add_output(body.output(i).name(), outputs[i]);
    branch->detach_constants();
    return branch;
  }

  Values import_branch(const proto::Graph& body, Graph& graph, Scope captured) const {
    // A name that only the other branch captures may be defined anew in this one.
    for_each_initializer(body, [&](std::string_view name, const auto&) { captured.erase(name); });
    for (const proto::Node& node : body.node()) {
      for (const std::string& name : node.output()) captured.erase(name);
    }
    return Importer(frame_, graph, std::move(captured)).import_graph(body);
  }

  const Frame& frame_;
  Graph& graph_;
  Scope scope_;
};

}  // namespace

Values import_nodes(OnnxFile& file, const CustomOperators& custom, Graph& graph, Scope scope) {
  const Frame frame{file, custom, opsets_of(file.model().opset_import())};
  return Importer(frame, graph, std::move(scope)).import_graph(file.model().graph());
}

Values import_node(OnnxFile& file, const CustomOperators& custom, Graph& graph, Scope scope, const proto::Node& node) {
  const Frame frame{file, custom, opsets_of(file.model().opset_import())};
  return Importer(frame, graph, std::move(scope)).import_node(node);
}

void check_opsets(const Opsets& opsets) {
  if (opsets.size() > max_domains) fail(ErrorCode::too_large, "opsets of over {} domains are imported", max_domains);
  const auto standard = opsets.find("");
  if (standard == opsets.end() || (standard->second >= oldest_opset && standard->second <= newest_opset)) return;
  fail(ErrorCode::unsupported, "opset {} is not supported; sprat runs opsets {} to {}", standard->second, oldest_opset,
       newest_opset);
}

}  // namespace sprat
