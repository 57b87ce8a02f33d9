// How the parameter structs of the typed calls become attributes.
#pragma once

#include <sprat/graph.hpp>
#include <string_view>
#include <tuple>

// In a struct: lists the fields that are attributes of the same name.
#define SPRAT_ATTRIBUTES(...)                             \
  static constexpr std::string_view names = #__VA_ARGS__; \
  auto fields() const { return std::tie(__VA_ARGS__); }

// An enum that a file spells by the names of its constants.
#define SPRAT_SPELLED_ENUM(Name, ...) \
  enum class Name { __VA_ARGS__ };    \
  constexpr std::string_view spellings(Name) { return #__VA_ARGS__; }

namespace sprat {
inline namespace v1 {

using Ints = std::vector<int64_t>;
using Reals = std::vector<float>;

namespace detail {

// Of "a, b, c". Past the end it is empty.
inline std::string word_at(std::string_view words, size_t index) {
  for (; index > 0 && !words.empty(); --index) words.remove_prefix(std::min(words.find(' '), words.size() - 1) + 1);
  return std::string(words.substr(0, words.find(',')));
}

// Any other enum is spelled by its numbers.
template <class Enum>
constexpr std::nullptr_t spellings(Enum /*value*/) {
  return nullptr;
}

template <class T>
Attribute attribute_of(std::string name, const T& field) {
  if constexpr (!std::is_enum_v<T>) {
    return {std::move(name), field};
  } else if constexpr (std::is_null_pointer_v<decltype(spellings(field))>) {
    return {std::move(name), static_cast<int64_t>(field)};
  } else {
    return {std::move(name), word_at(spellings(field), static_cast<size_t>(field))};
  }
}

template <class T>
Attribute attribute_of(std::string name, const std::optional<T>& field) {
  return attribute_of(std::move(name), *field);
}

template <class Fields, size_t... Index>
void add_changed(Attributes& attributes, std::string_view names, const Fields& given, const Fields& defaults,
                 std::index_sequence<Index...> /*indices*/) {
  const auto add = [&](size_t index, const auto& field, const auto& fallback) {
    if (field != fallback) attributes.push_back(attribute_of(word_at(names, index), field));
  };
  (add(Index, std::get<Index>(given), std::get<Index>(defaults)), ...);
}

// `attributes`, and the fields that differ from their defaults. Operators can thus share a struct: each refuses a field
// that it lacks only if that is set.
template <class Params>
Attributes changed(const Params& params, Attributes attributes = {}) {
  const Params defaults;
  constexpr size_t count = std::tuple_size_v<decltype(params.fields())>;
  add_changed(attributes, Params::names, params.fields(), defaults.fields(), std::make_index_sequence<count>());
  return attributes;
}

// The struct whose fields are the outputs of a node, in order.
template <class Result, size_t Count = sizeof(Result) / sizeof(Value)>
Result node_giving(std::string type, std::vector<Operand> inputs, Attributes attributes) {
  const auto gather = [](const auto&... outputs) { return Result{outputs...}; };
  return std::apply(gather, node<Count>(std::move(type), std::move(inputs), std::move(attributes)));
}

}  // namespace detail
}  // namespace v1
}  // namespace sprat
