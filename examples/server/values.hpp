// Tensors that threads can share, the protocol's names for their types, and joining and splitting them by rows.
#pragma once

#include <memory>
#include <span>
#include <sprat/sprat.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace server {

// An input or output.
struct Value {
  std::string name;
  sprat::View view;
  std::shared_ptr<const void> owner;  // Keeps the elements alive.
};

using Values = std::vector<Value>;

// Takes over a vector, or anything else that has its elements at data().
template <class Elements>
Value own(std::string name, Elements elements, sprat::Element element, sprat::Span<int64_t> shape) {
  const auto owner = std::make_shared<Elements>(std::move(elements));
  return {std::move(name), sprat::View(owner->data(), element, shape), owner};
}

// "FP32", "BYTES". Empty if the protocol lacks the type.
std::string_view datatype_of(sprat::Element element);
bool is_unsigned(sprat::Element element);
// False if it is declared with a type that the protocol lacks, such as a sequence.
bool is_served(const sprat::Port& port);

std::string_view bytes_of(const sprat::View& view);

// The size of the first axis, or 0 for a scalar.
int64_t rows_of(const sprat::View& view);
// The parts differ at most in their first size. Strings stay where they are.
Value join_rows(std::span<const Value* const> parts);
// Shares the elements.
Value slice_rows(const Value& whole, int64_t first, int64_t count);

}  // namespace server
