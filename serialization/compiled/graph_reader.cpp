// Reads nodes one by one, checks what the graph takes for granted of each, and adds it.
#include "serialization/compiled/graph_reader.hpp"

#include "graph/provenance.hpp"
#include "ops/procedures/sequence.hpp"
#include "ops/stored.hpp"

namespace sprat::compiled {
namespace {

// What a graph spends on a value, roughly.
constexpr size_t value_bytes = sizeof(Fact);

class GraphReader {
 public:
  GraphReader(Decoder& decoder, const CustomOperators& custom, Graph& graph)
      : decoder_(decoder), custom_(custom), graph_(graph) {}

  StoredValues read(const schema::Graph& stored) {
    require(stored.input_count() == graph_.inputs().size(), "a graph with {} inputs is given {}", stored.input_count(),
            graph_.inputs().size());
    for (const Port& input : graph_.inputs()) values_.push_back(input.value);
    decoder_.spend(stored.constants()->size() * value_bytes);
    Values constants;
    for (const uint32_t number : *stored.constants()) constants.push_back(graph_.constant(decoder_.tensor(number)));
    values_.insert(values_.end(), constants.begin(), constants.end());
    for (const schema::Node* node : *stored.nodes()) add(*node);
    return {std::move(constants), values_numbered(*stored.outputs(), false)};
  }

 private:
  Values values_numbered(const flatbuffers::Vector<int32_t>& numbers, bool may_be_omitted) {
    decoder_.spend(numbers.size() * sizeof(Value));
    Values values;
    values.reserve(numbers.size());
    for (const int32_t number : numbers) {
      require(number >= (may_be_omitted ? -1 : 0) && number < std::ssize(values_), "there is no value {}", number);
      values.push_back(number < 0 ? Value() : values_[number]);
    }
    return values;
  }

  void add(const schema::Node& stored) {
    Values inputs = values_numbered(*stored.inputs(), stored.action() == schema::Action::Call);
    Node node = node_of(stored, inputs.size());
    node.origins = decoder_.get<std::vector<std::string>>(stored.origins());
    const auto* deferred = std::get_if<Deferred>(&node.action);
    if (deferred) graph_.set_origins(node.origins);
    const Values outputs = deferred ? graph_.defer(*deferred, inputs) : graph_.replay(node, std::move(inputs));
    if (outputs.size() != stored.output_count()) {
      fail(ErrorCode::invalid, "{} has {} outputs, not {}", to_string(node), outputs.size(), stored.output_count());
    }
    values_.insert(values_.end(), outputs.begin(), outputs.end());
    if (stored.bindings()) bind(*stored.bindings(), outputs);
  }

  // Shape rules may know more now than when the file was written. The symbol then stays one of its own.
  void bind(const flatbuffers::Vector<const schema::Binding*>& bindings, const Values& outputs) {
    decoder_.spend(bindings.size() * sizeof(schema::Binding));
    for (const schema::Binding* binding : bindings) {
      require(binding->output() < outputs.size(), "a symbol is bound to output {}", binding->output());
      const Value output = outputs[binding->output()];
      if (!graph_.is_typed(output)) continue;
      const Dim& size = output.fact().dim(binding->axis());
      if (size.is_symbol()) decoder_.symbol(binding->symbol()) = size;
    }
  }

  Node node_of(const schema::Node& stored, size_t input_count) {
    // clang-format off
    switch (stored.action()) {
      case schema::Action::Operator: return {read_op(stored, input_count)};
      case schema::Action::Emission: return read_emitted(stored);
      case schema::Action::Procedure: return {own_procedure(decoder_.get<std::string>(stored.fields()))};
      case schema::Action::Call: return {read_call(stored)};
      case schema::Action::If: return {read_if(stored, input_count)};
      case schema::Action::Loop: return {read_loop(stored, input_count)};
      case schema::Action::Deferred: return {Deferred{read_body(stored, 0, input_count)}};
    }
    // clang-format on
    fail(ErrorCode::invalid, "a node has the unknown action {}", static_cast<int>(stored.action()));
  }

  Op read_op(const schema::Node& stored, size_t input_count) {
    auto op = decoder_.get<Op>(stored.fields());
    check_stored(op, input_count);
    return op;
  }

  void check_outputs(const Call& call) {
    require(call.output_count >= 1, "{} needs at least one output", call.name);
    decoder_.spend(call.output_count * value_bytes);
  }

  Call read_call(const schema::Node& stored) {
    auto call = decoder_.get<Call>(stored.fields());
    check_outputs(call);
    return call;
  }

  Node read_emitted(const schema::Node& stored) {
    const auto emission = decoder_.get<Emission>(stored.fields());
    const Call& call = emission.call;
    check_outputs(call);
    if (!emission.is_custom) return emit_again(emission);
    const auto found = custom_.find({call.domain, call.name});
    if (found == custom_.end()) {
      fail(ErrorCode::unsupported, "the model needs the custom operator '{}' in the domain '{}'", call.name,
           call.domain);
    }
    return emit_again(emission, found->second);
  }

  If read_if(const schema::Node& stored, size_t input_count) {
    require(input_count >= 1, "an If lacks its condition");
    return {read_body(stored, 0, input_count - 1), read_body(stored, 1, input_count - 1)};
  }

  Loop read_loop(const schema::Node& stored, size_t input_count) {
    auto [carried, scanned] = decoder_.get<LoopFields>(stored.fields());
    require(input_count >= 2 + carried.size(), "a Loop that carries {} values has only {} inputs", carried.size(),
            input_count);
    const std::shared_ptr<const Graph> body = read_body(stored, 0, input_count - 1);
    const size_t results = 1 + carried.size() + scanned.size();
    require(body->outputs().size() == results, "a Loop's body must give {} values, not {}", results,
            body->outputs().size());
    return {body, std::move(carried), std::move(scanned)};
  }

  std::shared_ptr<const Graph> read_body(const schema::Node& stored, size_t which, size_t input_count) {
    require(which < flatbuffers::VectorLength(stored.bodies()), "a node lacks a body");
    decoder_.spend(input_count * value_bytes);
    auto body = std::make_shared<Graph>();
    for (size_t i = 0; i < input_count; ++i) body->add_input({}, std::nullopt);
    const StoredValues values = read_graph(decoder_, custom_, *stored.bodies()->Get(which), *body);
    for (const Value output : values.outputs) body->add_output({}, output);
    return body;
  }

  Decoder& decoder_;
  const CustomOperators& custom_;
  Graph& graph_;
  Values values_;  // By number.
};

}  // namespace

StoredValues read_graph(Decoder& decoder, const CustomOperators& custom, const schema::Graph& stored, Graph& graph) {
  return GraphReader(decoder, custom, graph).read(stored);
}

}  // namespace sprat::compiled
