// Hands carried values from trip to trip, and stacks scanned ones.
#include "runtime/run/loop.hpp"

#include <algorithm>

#include "graph/folding/allowance.hpp"
#include "ops/movement/movement.hpp"
#include "ops/procedures/sequence.hpp"
#include "ops/shape_rules.hpp"
#include "runtime/compile/nested.hpp"

namespace sprat {
namespace {

// The body as a first trip would see it. Null if it could not take these.
std::unique_ptr<Graph> specialized_for(const Graph& body, Tensors arguments) try {
  MaybeFacts facts{Fact{Element::i64}};
  for (const Tensor& given : arguments.subspan(1)) {
    const bool may_shape =
        given.place() == Place::cpu && is_plain(given.element()) && given.count() <= max_symbolic_count;
    facts.emplace_back(Fact{given.element(), Shape(given.extents()), may_shape ? given : Tensor()});
  }
  FoldingAllowance allowance;
  const FoldingAllowance::Scope folding(allowance);
  return specialize(body, facts);
} catch (const Error&) {
  return nullptr;
}

// A size that neither fact knows is 0.
Tensor empty_stack(const Fact& inferred, const Loop::Scanned& scanned) {
  require(!is_container(inferred.element), "{} cannot be stacked", inferred);
  const bool agree = scanned.declared && scanned.declared->rank() == inferred.rank();
  Extents extents;
  for (int axis = 0; axis < inferred.rank(); ++axis) {
    const Dim& size = inferred.shape[axis].is_known() || !agree ? inferred.shape[axis] : scanned.declared->shape[axis];
    extents.push_back(size.is_known() ? size.value() : 0);
  }
  extents.insert(extents.begin() + axis_in(scanned.axis, extents.rank() + 1), 0);
  return inferred.element == Element::string ? Tensor::strings(extents, {}) : Tensor(inferred.element, extents);
}

}  // namespace

void Trips::Stack::push(const Tensor& item, int64_t most) {
  if (count_ == 0) {
    require(!is_container(item.element()), "a {} cannot be stacked", item.element());
    element_ = item.element();
    extents_ = item.extents();
  }
  require(item.element() == element_ && item.extents() == extents_,
          "a scanned value is {}{} in the first trip and {} in trip {}, but must not change", element_, extents_, item,
          count_);
  const size_t bytes = item.byte_size();
  if (element_ == Element::string) {
    for (int64_t i = 0; i < item.count(); ++i) {
      strings_claim_.add(sizeof(std::string) + item.string(i).size());
      strings_.push_back(item.string(i));
    }
  } else {
    if (count_ == capacity_) {
      capacity_ = std::min(most, 2 * capacity_ + 4);
      const std::shared_ptr<std::byte> smaller = std::exchange(memory_, allocate(capacity_ * bytes));
      std::copy_n(smaller.get(), count_ * bytes, memory_.get());
    }
    std::copy_n(item.bytes(), bytes, memory_.get() + count_ * bytes);
  }
  ++count_;
}

Tensor Trips::Stack::finish(int64_t axis) {
  const Extents extents = joined(Extents{count_}, extents_);
  Tensor stack =
      element_ == Element::string ? Tensor::strings(extents, std::move(strings_)) : Tensor(element_, extents, memory_);
  const int place = axis_in(axis, stack.rank());
  if (place == 0) return stack;
  Extents order = all_axes(stack.rank());
  std::rotate(order.begin(), order.begin() + 1, order.begin() + place + 1);
  return evaluate(Transpose{order}, {&stack, 1});
}

Trips::Trips(const Loop& loop, std::span<Tensor> inputs)
    : loop_(loop),
      goes_on_(is_true(inputs[1])),
      arguments_(inputs.subspan(1)),  // The trip's number takes the place of the condition.
      results_(1 + loop.carried.size() + loop.scanned.size()),
      items_(loop.carried.size()),
      stacks_(loop.scanned.size()) {
  check_trips(Fact::of(inputs[0]));
  most_ = inputs[0].get<int64_t>(0);
  for (size_t i = 0; i < items_.size(); ++i) {
    if (loop.carried[i] != Loop::Carry::appended) continue;
    const Tensor& sequence = arguments_[1 + i];
    require(sequence.element() == Element::sequence, "carried value {} must be a sequence, not {}", i, sequence);
    items_[i] = sequence.items();
  }
}

bool Trips::begin() {
  if (!goes_on_ || made_ >= most_) return false;
  arguments_[0] = Tensor(Element::i64, {});  // A new one, since a carried value may still hold the last.
  *arguments_[0].data<int64_t>() = made_++;
  return true;
}

bool Trips::reads(size_t result) const {
  return result == 0 || result > items_.size() || loop_.carried[result - 1] == Loop::Carry::appended;
}

void Trips::end() {
  goes_on_ = is_true(results_[0]);
  for (size_t i = 0; i < items_.size(); ++i) {
    const bool is_appended = loop_.carried[i] == Loop::Carry::appended;
    if (is_appended) items_claim_.add(sizeof(Tensor));
    Tensor& next = is_appended ? items_[i].emplace_back() : arguments_[1 + i];
    next = std::move(results_[1 + i]);
  }
  for (size_t i = 0; i < stacks_.size(); ++i) stacks_[i].push(results_[1 + items_.size() + i], most_);
  std::ranges::fill(results_, Tensor());  // So that the next trip can use their memory.
}

void Trips::deliver(std::span<Tensor> outputs) {
  for (size_t i = 0; i < items_.size(); ++i) {
    outputs[i] = loop_.carried[i] == Loop::Carry::appended ? sequence_of(std::move(items_[i])) : arguments_[1 + i];
  }
  const std::span<Tensor> stacked = outputs.subspan(items_.size());
  if (made_ == 0 && !stacked.empty()) return deliver_empty_stacks(stacked);
  for (size_t i = 0; i < stacked.size(); ++i) stacked[i] = stacks_[i].finish(loop_.scanned[i].axis);
}

void Trips::deliver_empty_stacks(std::span<Tensor> outputs) const {
  const std::unique_ptr<Graph> body = specialized_for(*loop_.body, arguments_);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Loop::Scanned& scanned = loop_.scanned[i];
    const Value item = body ? body->outputs()[1 + items_.size() + i].value : Value();
    outputs[i] = empty_stack(item && body->is_typed(item) ? item.fact() : scanned.declared.value_or(Fact()), scanned);
  }
}

}  // namespace sprat
