// Adding nodes to a graph: shape rules run, and what is known already is folded.
#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

#include "graph/folding/fold.hpp"
#include "graph/folding/items.hpp"
#include "graph/graph.hpp"
#include "graph/provenance.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "ops/stored.hpp"

namespace sprat {
namespace {

// "Conv node '/stem/conv' on float32[1, 4, 8, 8], float32[8, 3, 1, 1]"
std::string describe(const Node& node, const Values& inputs) {
  constexpr size_t most_listed = 8;
  std::string description = to_string(node);
  for (size_t i = 0; i < std::min(inputs.size(), most_listed); ++i) {
    description += (i == 0 ? " on " : ", ") + (inputs[i] ? to_string(inputs[i].fact()) : "nothing");
  }
  return inputs.size() > most_listed ? description + ", ..." : description;
}

bool is_identity(const Call& call, const Values& inputs) {
  return call.name == "Identity" && call.domain.empty() && call.attributes.empty() && call.output_count == 1 &&
         inputs.size() == 1 && inputs[0];
}

bool is_formula(const Dim& size) { return !size.is_known() && !size.is_symbol(); }
bool has_formulas(Value x) { return x && (x.fact().symbolic || std::ranges::any_of(x.shape(), is_formula)); }

// The same integers, by an operator whose contents are not followed.
Value unfollowed(Value integers) { return compute(Function::bit_or, {integers, integers}); }

// The same tensor, with a new symbol in place of each formula.
Value without_formulas(Value x) {
  if (!has_formulas(x)) return x;
  if (x.fact().symbolic) return unfollowed(x);
  const Value unknown = emit(Reshape{.allow_zero = true}, {x, unfollowed(x.emitter().sizes(x.shape()))});
  Shape shape = x.shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (is_formula(shape[axis])) shape[axis] = unknown.shape()[axis];
  }
  return reshape(unknown, shape);
}

template <class Work>
Values while_tracing(Tracer& current, Tracer tracer, Work work) {
  current = std::move(tracer);
  const absl::Cleanup stop = [&] { current = {}; };
  return work();
}

}  // namespace

std::vector<Fact> facts_of(const Values& values) {
  std::vector<Fact> facts;
  facts.reserve(values.size());
  for (const Value value : values) facts.push_back(value.fact());
  return facts;
}

Value Graph::emit(Op op, Values inputs) {
  for (const Value input : inputs) {
    require(input && &input.emitter() == this, "an input of {} is missing", op.name());
  }
  // It is counted even if it folds, since it may not when the call is lowered again.
  std::shared_ptr<const Provenance> provenance = tracer_ && !is_stored(op) ? tracer_(op.name()) : nullptr;
  std::optional<Fact> output;
  if (are_typed(inputs)) {
    const std::vector<Fact> facts = facts_of(inputs);
    output = op.infer(facts);
    if (output) {
      if (output->constant && op.as<Sizes>()) return constant(output->constant);
      output = Fact{output->element, std::move(output->shape)};
      if (Tensor folded = fold(op, facts, *output, Folding::cheap)) return constant(std::move(folded));
      if (auto contents = follow_contents(op, facts, *output)) {
        if (const Value measured = measure(*output, std::move(*contents))) return measured;
      }
    }
  }
  return add_node(std::move(op), std::move(inputs), {std::move(output)}, std::move(provenance)).front();
}

Values Graph::emit(Procedure procedure, Values inputs) {
  for (const Value input : inputs) {
    require(input && &input.emitter() == this, "an input of {} is missing", procedure.name);
  }
  MaybeFacts outputs = are_typed(inputs) ? procedure.infer(facts_of(inputs)) : MaybeFacts(procedure.output_count);
  for (std::optional<Fact>& output : outputs) {
    if (!output) continue;
    require(output->rank() <= max_rank, "the result has {} axes, but at most {} are allowed", output->rank(), max_rank);
    output = Fact{output->element, std::move(output->shape)};
  }
  std::shared_ptr<const Provenance> provenance = tracer_ ? tracer_(procedure.name) : nullptr;
  return add_node(std::move(procedure), std::move(inputs), std::move(outputs), std::move(provenance));
}

Value Graph::sizes(const Shape& sizes) {
  const Value measured = measure({Element::i64, Shape{Dim(sizes.rank())}}, {sizes.begin(), sizes.end()});
  if (!measured) fail(ErrorCode::too_large, "the formulas for the sizes {} are too long to follow", sizes);
  return measured;
}

// The node reads the values that introduced the symbols, so it keeps no other tensor alive and blocks no fusion.
Value Graph::measure(const Fact& type, std::vector<Dim> contents) {
  Sizes op{type.element, type.shape.extents(), contents, {}};
  Values sources;
  for (const Dim& dim : contents) {
    for (const Dim& symbol : dim.symbols()) {
      if (std::ranges::count(op.sources, symbol, &Sizes::Source::symbol) > 0) continue;
      const Symbols::Source* source = symbols_.source(symbol);
      if (!source || is_removed(source->value)) return {};
      op.sources.push_back({symbol, source->axis});
      sources.push_back(source->value);
    }
  }
  if (sources.empty()) {
    const Tensor known(op.element, op.extents);
    for (int64_t i = 0; i < known.count(); ++i) known.set(i, contents[i].value());
    return constant(known);
  }
  const Op measuring = std::move(op);
  if (const Value same = find(measuring, sources)) return same;
  return add_node(measuring, std::move(sources), {Fact{type.element, type.shape, {}, std::move(contents)}}).front();
}

Values Graph::call(const Call& call, Values inputs) {
  if (is_identity(call, inputs)) return inputs;  // It need not wait for a rank.
  if (!are_typed(inputs)) return add_node(call, std::move(inputs), MaybeFacts(call.output_count));
  try {
    Values outputs = while_tracing(tracer_, tracer_of(call, inputs), [&] { return lower(call, inputs, *this); });
    if (const Value followed = follow_items(*this, call, inputs)) outputs = {followed};
    return outputs;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::too_large || std::ranges::none_of(inputs, has_formulas)) {
      throw error.within(describe({call, {}, {}, origins_}, inputs));
    }
  }
  // A lowering that multiplies long formulas gets one that is forgotten, and so cannot be computed in a run.
  std::ranges::transform(inputs, inputs.begin(), without_formulas);
  if (std::ranges::any_of(inputs, has_formulas)) fail(ErrorCode::too_large, "the sizes of {} are too large", call.name);
  return this->call(call, std::move(inputs));
}

Values Graph::branch(Value condition, If branches, Values captures) {
  const size_t count = branches.then_branch->outputs().size();
  if (count != branches.else_branch->outputs().size()) {
    fail(ErrorCode::invalid, "{}: one branch has {} outputs and the other {}", to_string(Node{If{}, {}, {}, origins_}),
         count, branches.else_branch->outputs().size());
  }
  MaybeFacts outputs(count);
  if (is_typed(condition)) {
    within(to_string(Node{If{}, {}, {}, origins_}), [&] { check_condition(fact(condition)); });
    if (const Tensor& known = fact(condition).constant) {
      return replay(known.get<bool>(0) ? *branches.then_branch : *branches.else_branch, captures);
    }
    if (are_typed(captures)) outputs = facts_after(branches, captures);
  }
  captures.insert(captures.begin(), condition);
  return add_node(std::move(branches), std::move(captures), std::move(outputs));
}

// What holds whichever branch runs. Each is specialized once, so nested Ifs take time in proportion to their size.
MaybeFacts Graph::facts_after(const If& branches, const Values& captures) const {
  MaybeFacts given;
  for (const Value capture : captures) given.emplace_back(fact(capture));
  MaybeFacts outputs(branches.then_branch->outputs().size());
  std::unique_ptr<Graph> one;
  std::unique_ptr<Graph> other;
  try {
    one = specialize(*branches.then_branch, given);
    other = specialize(*branches.else_branch, given);
  } catch (const Error&) {
    return outputs;  // A branch that cannot take these inputs is a mistake only in a run that takes it.
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value a = one->outputs()[i].value;
    const Value b = other->outputs()[i].value;
    if (!one->is_typed(a) || !other->is_typed(b) || a.element() != b.element() || a.rank() != b.rank()) continue;
    Shape shape = a.shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != b.shape()[axis] || !symbols_.covers(shape[axis])) shape[axis] = Dim::symbol();
    }
    outputs[i] = Fact{a.element(), std::move(shape)};
  }
  return outputs;
}

Values Graph::defer(Deferred deferred, Values captures) {
  MaybeFacts outputs(deferred.body->outputs().size());
  return add_node(std::move(deferred), std::move(captures), std::move(outputs));
}

Values Graph::replay(const Node& node, Values inputs) {
  set_origins(node.origins);
  if (const auto* named = std::get_if<Call>(&node.action)) return call(*named, std::move(inputs));
  if (const auto* deferred = std::get_if<Deferred>(&node.action)) return replay(*deferred->body, inputs);
  if (const auto* loop = std::get_if<Loop>(&node.action)) return repeat(*loop, std::move(inputs));
  if (const auto* branches = std::get_if<If>(&node.action)) {
    return branch(inputs.front(), *branches, {inputs.begin() + 1, inputs.end()});
  }
  try {
    if (node.provenance) check_operands(*node.provenance, inputs);
    const auto same_provenance = [&](std::string_view) { return node.provenance; };
    return while_tracing(tracer_, same_provenance, [&] {
      return node.op() != nullptr ? Values{emit(*node.op(), inputs)} : emit(std::get<Procedure>(node.action), inputs);
    });
  } catch (const Error& error) {
    throw error.within(describe(node, inputs));
  }
}

Values Graph::replay(const Graph& body, const Values& inputs) {
  require(inputs.size() == body.inputs().size(), "a graph with {} inputs is given {}", body.inputs().size(),
          inputs.size());
  Values copies(body.value_count());
  for (size_t i = 0; i < inputs.size(); ++i) copies[body.inputs()[i].value.id()] = inputs[i];
  const auto copy_of = [&](Value value) {
    if (!value) return value;
    Value& copy = copies[value.id()];
    if (!copy) copy = constant(body.fact(value).constant);
    return copy;
  };
  std::vector<std::string> outer_origins = origins_;
  for (const Node* node : body.nodes()) {
    Values arguments;
    for (const Value input : node->inputs) arguments.push_back(copy_of(input));
    const Values results = replay(*node, std::move(arguments));
    for (size_t i = 0; i < results.size(); ++i) copies[node->outputs[i].id()] = results[i];
  }
  set_origins(std::move(outer_origins));
  Values outputs;
  for (const Port& output : body.outputs()) outputs.push_back(copy_of(output.value));
  return outputs;
}

}  // namespace sprat
