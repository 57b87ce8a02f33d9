// Builds small graphs, runs them with the reference, and checks that passes keep them valid and their outputs equal.
#include "tests/support/graphs.hpp"

#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "graph/optimize.hpp"
#include "ops/algebra/matmul.hpp"
#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/fused.hpp"
#include "ops/procedures/sequence.hpp"
#include "ops/shape_rules.hpp"

namespace sprat::test {
namespace {

std::vector<Tensor> run_specialized(const Graph& body, Tensors inputs) {
  std::vector<std::optional<Fact>> facts;
  for (const Tensor& input : inputs) {
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) shape.push_back(Dim::symbol());
    facts.emplace_back(Fact{input.element(), shape});
  }
  const std::unique_ptr<Graph> typed = specialize(body, facts);
  defer_untyped(*typed);
  optimize(*typed);
  validate(*typed);
  return run(*typed, inputs);
}

Tensor stacked(std::vector<Tensor> items, int64_t axis) {
  for (Tensor& item : items) item = evaluate(Unsqueeze{}, std::array{item, Tensor::list({axis})});
  return evaluate(Concat{axis_in(axis, items.at(0).rank())}, items);
}

// One that has scanned values must make a trip.
std::vector<Tensor> run_loop(const Loop& loop, Tensors inputs) {
  const size_t carried = loop.carried.size();
  std::vector<Tensor> arguments(inputs.begin() + 1, inputs.end());
  std::vector<std::vector<Tensor>> scanned(loop.scanned.size());
  bool goes_on = inputs[1].get<bool>(0);
  for (int64_t trip = 0; goes_on && trip < inputs[0].get<int64_t>(0); ++trip) {
    arguments[0] = Tensor::of<int64_t>({}, {trip});
    std::vector<Tensor> results = run_specialized(*loop.body, arguments);
    goes_on = results[0].get<bool>(0);
    for (size_t i = 1; i <= carried; ++i) {
      const bool appends = loop.carried[i - 1] == Loop::Carry::appended;
      arguments[i] = appends ? sequence_of(joined(arguments[i].items(), {results[i]})) : results[i];
    }
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[1 + carried + i]);
  }
  std::vector<Tensor> outputs = between(arguments, 1, static_cast<int>(1 + carried));
  for (size_t i = 0; i < scanned.size(); ++i) outputs.push_back(stacked(scanned[i], loop.scanned[i].axis));
  return outputs;
}

// It has no omitted input.
std::vector<Tensor> run_call(const Call& call, Tensors inputs) {
  Builder alone;
  Values arguments(inputs.size());
  std::ranges::generate(arguments, [&] { return alone.untyped_input(); });
  for (const Value result : alone.graph().call(call, arguments)) alone.output(result);
  return run_specialized(alone.graph(), inputs);
}

std::vector<Tensor> run_node(const Node& node, Tensors inputs) {
  if (const auto* branches = std::get_if<If>(&node.action)) {
    return run_specialized(inputs[0].get<bool>(0) ? *branches->then_branch : *branches->else_branch, inputs.subspan(1));
  }
  if (const auto* deferred = std::get_if<Deferred>(&node.action)) return run_specialized(*deferred->body, inputs);
  if (const auto* call = std::get_if<Call>(&node.action)) return run_call(*call, inputs);
  if (const auto* loop = std::get_if<Loop>(&node.action)) return run_loop(*loop, inputs);
  if (const auto* procedure = std::get_if<Procedure>(&node.action)) {
    procedure->infer(facts_of(inputs));
    return procedure->run(inputs);
  }
  REQUIRE(node.op());
  return {evaluate(*node.op(), inputs)};
}

std::string label(const Node& node) {
  if (const auto* fused = node.as<Fused>()) {
    return (fused->head ? std::string(fused->head->name()) + "+" : "") + to_string(fused->program);
  }
  const std::string description = to_string(node);
  return description.substr(0, description.find(' '));
}

void check_fact(const Graph& graph, const Node& node) {
  if (!node.op() || !graph.is_typed(node.outputs[0])) return;
  const std::optional<Fact> inferred = node.op()->infer(facts_of(node.inputs));
  const Fact& kept = node.outputs[0].fact();
  REQUIRE(inferred);
  REQUIRE(inferred->element == kept.element);
  REQUIRE(inferred->rank() == kept.rank());
  for (int axis = 0; axis < kept.rank(); ++axis) REQUIRE(may_equal(inferred->shape[axis], kept.shape[axis]));
}

}  // namespace

Value Builder::output(Value value) {
  graph_->add_output({}, value);
  return value;
}

Value Builder::call(std::string name, Values inputs, Attributes attributes) {
  return graph_->call({.name = std::move(name), .attributes = std::move(attributes)}, std::move(inputs)).front();
}

Value Builder::conv(Value x, int64_t channels) {
  return emit(Conv{square_window(3)}, {x, weights({channels, x.shape()[1].value(), 3, 3})});
}

Value Builder::linear(Value x, int64_t columns) {
  return emit(MatMul{}, {x, weights({x.shape().back().value(), columns})});
}

Window square_window(int64_t size) { return {{size, size}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}; }
Value apply(Function function, Value x) { return emit(Pointwise{function}, {x}); }
Value relu(Value x) { return emit(Pointwise{Function::clamp, 0, std::numeric_limits<double>::infinity()}, {x}); }
Value operator+(Value x, double number) { return x + scalar_like(x, number); }
Value operator*(Value x, double number) { return x * scalar_like(x, number); }
Value operator/(Value x, double number) { return x / scalar_like(x, number); }

std::vector<Tensor> run(const Graph& graph, Tensors inputs) {
  std::vector<Tensor> tensors(graph.value_count());
  const auto tensor_of = [&](Value value) { return tensors[value.id()] ? tensors[value.id()] : value.fact().constant; };
  for (size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs()[i].value.id()] = inputs[i];
  for (const Node* node : graph.nodes()) {
    std::vector<Tensor> arguments;
    for (const Value input : node->inputs) arguments.push_back(tensor_of(input));
    const std::vector<Tensor> results = run_node(*node, arguments);
    for (size_t i = 0; i < results.size(); ++i) tensors[node->outputs[i].id()] = results[i];
  }
  std::vector<Tensor> outputs;
  for (const Port& output : graph.outputs()) outputs.push_back(tensor_of(output.value));
  return outputs;
}

void validate(Graph& graph) {
  std::vector<bool> computed(graph.value_count());
  std::vector<size_t> readings(graph.value_count());
  const auto read = [&](Value value) {
    REQUIRE_FALSE(graph.is_removed(value));
    REQUIRE((!graph.producer(value) || computed[value.id()]));
    ++readings[value.id()];
  };
  for (const Node* node : graph.nodes()) {
    for (const Value input : node->inputs) read(input);
    for (const Value output : node->outputs) computed[output.id()] = true;
    check_fact(graph, *node);
  }
  for (const Port& output : graph.outputs()) read(output.value);
  for (int id = 0; id < graph.value_count(); ++id) {
    REQUIRE(graph.uses(graph.value(id)).size() == readings[id]);
    for (const auto [node, index] : graph.uses(graph.value(id))) {
      REQUIRE((node ? node->inputs[index] : graph.outputs()[index].value).id() == id);
    }
  }
}

std::string outline(const Graph& graph) {
  std::string result;
  for (const Node* node : graph.nodes()) {
    if (!node->as<Sizes>()) result += (result.empty() ? "" : " ") + label(*node);
  }
  return result;
}

std::string optimized(const Recipe& recipe, Place place) {
  Builder builder;
  builder.output(recipe(builder));
  Graph& graph = builder.graph();

  Random random(2);
  std::vector<Tensor> inputs;
  for (const Port& input : graph.inputs()) {
    Extents extents;
    for (const Dim& dim : input.value.shape()) extents.push_back(dim.evaluate([](const Dim&) { return 3; }));
    inputs.push_back(random.tensor(extents, -4, 4, input.value.element()));
  }
  const std::vector<Tensor> wanted = run(graph, inputs);
  for (const Pass& pass : all_passes()) {
    if (pass.only_for.value_or(place) != place) continue;
    INFO("after " << pass.name);
    Journal journal;
    pass.run(graph, {{}, journal});
    validate(graph);
    const std::vector<Tensor> got = run(graph, inputs);
    for (size_t i = 0; i < wanted.size(); ++i) check_close(got[i], wanted[i], 1e-4);
  }
  return outline(graph);
}

}  // namespace sprat::test
