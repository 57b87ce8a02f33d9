#include "runtime/signature.hpp"

#include <algorithm>

#include "ops/core/expression.hpp"
#include "runtime/sharing.hpp"

namespace sprat {
namespace {

// Only types are checked: exporters declare the shape of one item, which the others need not have.
void check_items(const Declaration& declared, const Tensor& given, const std::string& name) {
  for (const Tensor& item : given.items()) {
    const bool is_keys = given.element() == Element::map && &item == given.items().data();
    const std::optional<Element> wanted = is_keys ? declared.key : declared.item->element;
    require(!wanted || item.element() == *wanted, "input '{}' must hold {}, not {}", name,
            wanted.value_or(Element::undefined), item.element());
    if (!is_keys && declared.item->item) check_items(*declared.item, item, name);
  }
}

}  // namespace

bool may_have(const Shape& shape, const Extents& extents) {
  const auto admits = [](const Dim& dim, int64_t size) { return !dim.is_known() || dim.value() == size; };
  return std::ranges::equal(shape, extents, admits);
}

void check_input(const Declaration& declared, const Tensor& given) {
  require(static_cast<bool>(given), "input '{}' is not given", declared.name);
  if (declared.element) {
    require(given.element() == *declared.element, "input '{}' must be {}, not {}", declared.name, *declared.element,
            given.element());
  }
  if (declared.item) check_items(declared, given, declared.name);
  if (!declared.shape) return;
  require(may_have(*declared.shape, given.extents()), "input '{}' must have the shape {}, not {}", declared.name,
          *declared.shape, given.extents());
}

Signature::Signature(std::span<const Declaration> inputs) : declarations_(inputs) {
  std::map<Dim, Axis, decltype(&precedes)> seen(precedes);
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Shape shape = inputs[input].shape.value_or(Shape());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis].is_known()) continue;
      const auto [first, is_new] = seen.try_emplace(shape[axis], Axis{input, axis});
      if (!is_new) namesakes_.emplace_back(first->second, Axis{input, axis});
    }
  }
}

void Signature::complete(std::span<Tensor> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) inputs[i] = borrowed(declarations_[i].fallback);
    if (declarations_[i].element == Element::optional && inputs[i] && inputs[i].element() != Element::optional) {
      inputs[i] = Tensor::container(Element::optional, {inputs[i]});
    }
    check_input(declarations_[i], inputs[i]);
  }
  for (const auto& [a, b] : namesakes_) {
    const int64_t first = inputs[a.input].extents()[a.axis];
    const int64_t second = inputs[b.input].extents()[b.axis];
    require(first == second,
            "the model names axis {} of input '{}' and axis {} of input '{}' both '{}', but they are {} and {}", a.axis,
            declarations_[a.input].name, b.axis, declarations_[b.input].name, (*declarations_[a.input].shape)[a.axis],
            first, second);
  }
}

}  // namespace sprat
