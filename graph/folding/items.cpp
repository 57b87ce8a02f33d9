// SequenceAt, SequenceInsert, SequenceLength and ConcatFromSequence on known items.
#include "graph/folding/items.hpp"

#include "ops/movement/movement.hpp"
#include "ops/movement/shapes.hpp"
#include "ops/procedures/sequence.hpp"

namespace sprat {
namespace {

const Values* items_of(const Graph& graph, Value sequence) {
  const Node* node = sequence && sequence.element() == Element::sequence ? graph.producer(sequence) : nullptr;
  const auto* procedure = node ? std::get_if<Procedure>(&node->action) : nullptr;
  return procedure && procedure->name == sequence_construct().name ? &node->inputs : nullptr;
}

Value item_at(const Values& items, const Tensor& position) {
  if (!position) return {};
  const auto index = position.get<int64_t>(0);
  if (index < -std::ssize(items) || index >= std::ssize(items)) return {};  // A run reports it.
  return items[index < 0 ? index + std::ssize(items) : index];
}

Value concatenated(Graph& graph, Values items, const Call& call) {
  const auto axis = std::get<int64_t>(call.attributes.at("axis"));
  const auto new_axis = call.attributes.find("new_axis");
  if (new_axis != call.attributes.end() && std::get<int64_t>(new_axis->second) != 0) {
    for (Value& item : items) item = emit(Unsqueeze{}, {item, graph.constant(Tensor::list({axis}))});
  }
  return emit(Concat{axis_in(axis, items.front().rank())}, items);
}

}  // namespace

Value follow_items(Graph& graph, const Call& call, const Values& inputs) {
  const Values* known = inputs.empty() || !call.domain.empty() ? nullptr : items_of(graph, inputs[0]);
  if (!known) return {};
  if (call.name == "SequenceAt") return item_at(*known, inputs[1].fact().constant);
  if (call.name == "SequenceLength") return graph.constant(Tensor::of<int64_t>({}, {std::ssize(*known)}));
  if (call.name == "ConcatFromSequence" && !known->empty()) return concatenated(graph, *known, call);
  if (call.name != "SequenceInsert" || inputs.size() > 2 || std::ssize(*known) >= max_followed_items) return {};
  Values items = *known;
  items.push_back(inputs[1]);
  return graph.emit(sequence_construct(), std::move(items)).front();
}

}  // namespace sprat
