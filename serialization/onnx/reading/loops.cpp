// Wraps the body of a Loop, Scan or SequenceMap in what makes it the body of sprat's Loop.
#include "serialization/onnx/reading/loops.hpp"

#include <algorithm>
#include <limits>

#include "ops/lowering.hpp"
#include "ops/procedures/sequence.hpp"
#include "ops/shape_rules.hpp"

namespace sprat {
namespace {

using Limits = std::numeric_limits<int64_t>;

// Formulas here are made of calls, since their inputs may be untyped.
Value apply(Graph& graph, std::string name, Values inputs, Attributes attributes = {}) {
  return graph.call({.name = std::move(name), .attributes = std::move(attributes)}, std::move(inputs)).front();
}

Value integer(Graph& graph, int64_t value) { return graph.constant(Tensor::of<int64_t>({}, {value})); }
Value truth(Graph& graph) { return graph.constant(Tensor::scalar(Element::boolean, 1)); }
Value as_list(Graph& graph, Value x) { return apply(graph, "Reshape", {x, constant_list(graph, {1})}); }

Value size_along(Graph& graph, Value x, int64_t axis) {
  return apply(graph, "Gather", {apply(graph, "Shape", {x}), integer(graph, axis)});
}

Value slice_along(Graph& graph, Value x, int64_t axis, int64_t start, Value end, int64_t step) {
  return apply(graph, "Slice",
               {x, constant_list(graph, {start}), end, constant_list(graph, {axis}), constant_list(graph, {step})});
}

Value reversed(Graph& graph, Value x, int64_t axis) {
  return slice_along(graph, x, axis, -1, constant_list(graph, {Limits::min()}), -1);
}

Value length_of_all(Graph& graph, const Values& inputs, const Extents& axes) {
  Value length = size_along(graph, inputs[0], axes[0]);
  for (size_t i = 1; i < inputs.size(); ++i) {
    const Value other = size_along(graph, inputs[i], axes[i]);
    if (other != length) length = graph.emit(common_length(), {length, other}).front();
  }
  return length;
}

Values first(const Values& values, size_t count) { return between(values, 0, static_cast<int>(count)); }
Values after(const Values& values, size_t count) {
  return between(values, static_cast<int>(count), static_cast<int>(values.size()));
}

// A Loop while its body is being built.
class LoopBuilder {
 public:
  LoopBuilder(Graph& outer, const std::string& origin, Values initial)
      : outer_(outer), initial_(std::move(initial)), trip_(add_input()) {
    body_->set_origins({origin});
    carried_.resize(initial_.size());
    std::ranges::generate(carried_, [&] { return add_input(); });
  }

  Graph& body() { return *body_; }
  Value trip() const { return trip_; }
  const Values& carried() const { return carried_; }

  // The same values, inside the body.
  Values capture(const Values& outside) {
    captures_.insert(captures_.end(), outside.begin(), outside.end());
    Values inside(outside.size());
    std::ranges::generate(inside, [&] { return add_input(); });
    return inside;
  }

  // `results` are the body's: whether to go on, the carried values and the scanned ones.
  Values finish(Value trips, Value starts, const Values& results, std::vector<Loop::Scanned> scanned) {
    Loop loop{.body = body_, .scanned = std::move(scanned)};
    Values outputs = results;
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Value item = only_appended(carried_[i], results[1 + i], results);
      loop.carried.push_back(item ? Loop::Carry::appended : Loop::Carry::replaced);
      if (item) outputs[1 + i] = item;
    }
    for (const Value output : outputs) body_->add_output({}, output);
    return outer_.repeat(std::move(loop), joined(joined(Values{trips, starts}, initial_), captures_));
  }

 private:
  Value add_input() { return body_->add_input({}, std::nullopt); }

  // The item, if all that a trip does with a sequence is to append one. No trip then has to copy the sequence.
  Value only_appended(Value sequence, Value next, const Values& results) const {
    const Node* node = body_->producer(next);
    const Call* call = node ? std::get_if<Call>(&node->action) : nullptr;
    const bool appends = call && call->domain.empty() && call->name == "SequenceInsert" && call->attributes.empty() &&
                         node->inputs.size() == 2 && node->inputs[0] == sequence;
    const bool is_unread = body_->uses(sequence).size() == 1 && std::ranges::count(results, sequence) == 0 &&
                           body_->uses(next).empty() && std::ranges::count(results, next) == 1;
    return appends && is_unread ? node->inputs[1] : Value();
  }

  Graph& outer_;
  std::shared_ptr<Graph> body_ = std::make_shared<Graph>();
  Values initial_;
  Values captures_;
  Value trip_;
  Values carried_;
};

// What the three operators share.
class LoopImporter {
 public:
  LoopImporter(const std::string& origin, const Subgraph& step) : origin_(origin), step_(step) {}

  Values loop(Graph& graph, Value trips, Value starts, const Values& initial) const {
    check(initial, 2, 1 + initial.size());
    LoopBuilder loop(graph, origin_, initial);
    Graph& body = loop.body();
    Values arguments{loop.trip(), truth(body)};
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (step_.inputs[i].rank() == 1) arguments[i] = as_list(body, arguments[i]);
    }
    Values results = body.replay(*step_.graph, joined(joined(arguments, loop.carried()), loop.capture(step_.captures)));
    if (trips && !starts) results[0] = truth(body);
    return loop.finish(trips ? trips : integer(graph, Limits::max()), starts ? starts : truth(graph), results,
                       stacked_from(1 + initial.size()));
  }

  Values scan(Graph& graph, Arguments& call) const {
    const size_t count = scanned_count(call, call.inputs());
    const Values states = first(call.inputs(), call.inputs().size() - count);
    const size_t stacks = step_.outputs.size() - states.size();
    const Ways in{one_each(call, "scan_input_axes", count), directions(call, "scan_input_directions", count)};
    const Ways out{one_each(call, "scan_output_axes", stacks), directions(call, "scan_output_directions", stacks)};
    return scan(graph, states, after(call.inputs(), states.size()), step_.captures, in, out);
  }

  // In opset 8, everything has a batch axis, and each sequence of the batch may have its own length.
  Values batched_scan(Graph& graph, Arguments& call) const {
    const Values inputs = after(call.inputs(), std::min<size_t>(1, call.inputs().size()));
    const size_t count = scanned_count(call, inputs);
    const size_t states = inputs.size() - count;
    const size_t stacks = step_.outputs.size() - states;
    const Values batches = call[0] ? joined(inputs, {call[0]}) : inputs;

    LoopBuilder loop(graph, origin_, {});
    Graph& body = loop.body();
    Values items = loop.capture(batches);
    for (Value& item : items) item = apply(body, "Gather", {item, loop.trip()});
    Values scanned = after(first(items, inputs.size()), states);
    const Value longest = length_of_all(body, scanned, Extents(count, 0));
    const Value length = call[0] ? as_list(body, items.back()) : Value();
    if (length) {
      // A Range of that many indices is checked against the input, where a Slice would clamp it.
      const Value steps = apply(body, "Range", {integer(body, 0), items.back(), integer(body, 1)});
      for (Value& input : scanned) input = apply(body, "Gather", {input, steps});
    }
    Values results =
        scan(body, first(items, states), scanned, loop.capture(step_.captures),
             {Extents(count, 0), directions(call, "directions", count)}, {Extents(stacks, 0), Extents(stacks, 0)});
    for (size_t i = states; length && i < results.size(); ++i) {
      const Value missing = apply(body, "Sub", {longest, length});
      const Value pads = apply(body, "Concat", {constant_list(body, {0}), missing}, {{"axis", int64_t{0}}});
      results[i] = apply(body, "Pad", {results[i], pads, Value(), constant_list(body, {0})});
    }
    return loop.finish(length_of_all(graph, batches, Extents(batches.size(), 0)), truth(graph),
                       joined(Values{truth(body)}, results), std::vector<Loop::Scanned>(results.size()));
  }

  Values map(Graph& graph, const Values& inputs) const {
    require(!inputs.empty(), "it takes at least 1 input");
    check(inputs, 0, 1);
    LoopBuilder loop(graph, origin_, Values(step_.outputs.size(), apply(graph, "SequenceEmpty", {})));
    Graph& body = loop.body();
    Values items = loop.capture(inputs);
    for (Value& item : items) item = body.emit(mapped_item(), {item, loop.trip()}).front();
    Values results = body.replay(*step_.graph, joined(items, loop.capture(step_.captures)));
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = apply(body, "SequenceInsert", {loop.carried()[i], results[i]});
    }
    return loop.finish(graph.emit(mapped_length(), inputs).front(), truth(graph), joined(Values{truth(body)}, results),
                       {});
  }

 private:
  // For each scanned input, or each scanned output.
  struct Ways {
    Extents axes;
    Extents backward;
  };

  static Extents one_each(Arguments& call, std::string_view name, size_t count) {
    const Extents list = call.integers(name, Extents(count, 0));
    require(list.size() == count, "'{}' must list {} integers, not {}", name, count, list);
    return list;
  }

  static Extents directions(Arguments& call, std::string_view name, size_t count) {
    const Extents list = one_each(call, name, count);
    const auto is_direction = [](int64_t value) { return value == 0 || value == 1; };
    require(std::ranges::all_of(list, is_direction), "'{}' must list only 0 and 1, not {}", name, list);
    return list;
  }

  // The body takes `extra` values beside one for each of `inputs`.
  void check(const Values& inputs, size_t extra, size_t least_outputs) const {
    require(std::ranges::count(inputs, Value()) == 0, "an input that the body takes is omitted");
    require(step_.inputs.size() == inputs.size() + extra, "the body must take {} inputs, not {}", inputs.size() + extra,
            step_.inputs.size());
    require(step_.outputs.size() >= least_outputs, "the body must give at least {} outputs, not {}", least_outputs,
            step_.outputs.size());
  }

  size_t scanned_count(Arguments& call, const Values& inputs) const {
    const int64_t count = call.integer("num_scan_inputs");
    require(count >= 1 && count <= std::ssize(inputs), "num_scan_inputs must be from 1 to {}, not {}", inputs.size(),
            count);
    check(inputs, 0, inputs.size() - count);
    return count;
  }

  std::vector<Loop::Scanned> stacked_from(size_t output) const {
    std::vector<Loop::Scanned> scanned;
    for (const Fact& declared : std::span(step_.outputs).subspan(output)) scanned.push_back({.declared = declared});
    return scanned;
  }

  Values scan(Graph& graph, const Values& states, Values inputs, const Values& captures, const Ways& in,
              const Ways& out) const {
    const Value length = length_of_all(graph, inputs, in.axes);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (in.backward[i] != 0) inputs[i] = reversed(graph, inputs[i], in.axes[i]);
    }
    LoopBuilder loop(graph, origin_, states);
    Graph& body = loop.body();
    Values items = loop.capture(inputs);
    for (size_t i = 0; i < items.size(); ++i) {
      items[i] = apply(body, "Gather", {items[i], loop.trip()}, {{"axis", in.axes[i]}});
    }
    const Values results = body.replay(*step_.graph, joined(joined(loop.carried(), items), loop.capture(captures)));
    std::vector<Loop::Scanned> scanned = stacked_from(states.size());
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].axis = out.axes[i];
    Values outputs = loop.finish(length, truth(graph), joined(Values{truth(body)}, results), scanned);
    for (size_t i = 0; i < scanned.size(); ++i) {
      Value& stack = outputs[states.size() + i];
      if (out.backward[i] != 0) stack = reversed(graph, stack, out.axes[i]);
    }
    return outputs;
  }

  const std::string& origin_;
  const Subgraph& step_;
};

}  // namespace

Values import_loop(Graph& graph, const Call& call, const std::string& origin, Values inputs, const Subgraph& body) {
  graph.set_origins({origin});
  if (call.name == "Loop" && inputs.size() < 2) inputs.resize(2);
  Arguments arguments(call, inputs, inputs, graph);
  const LoopImporter importer(origin, body);
  Values outputs;
  if (call.name == "Loop") {
    outputs = importer.loop(graph, inputs[0], inputs[1], after(inputs, 2));
  } else if (call.name == "Scan") {
    outputs = call.version < 9 ? importer.batched_scan(graph, arguments) : importer.scan(graph, arguments);
  } else {
    outputs = importer.map(graph, inputs);
  }
  arguments.require_all_read();
  return outputs;
}

}  // namespace sprat
