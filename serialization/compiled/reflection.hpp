// What the encoder and the decoder agree on: the kinds of types, and the names that stand for things in a file.
#pragma once

#include <array>
#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>
#include <ranges>

#include "graph/graph.hpp"
#include "ops/core/expression.hpp"
#include "ops/pointwise/pointwise.hpp"
#include "serialization/enumerators.hpp"

namespace sprat::compiled {

// A std::optional or a pointer.
template <class T>
concept Nullable = requires(T value) { *value; };

template <class T>
concept Map = requires { typename T::mapped_type; };

template <class T>
concept Integers = std::ranges::range<T> && std::integral<std::ranges::range_value_t<T>>;

template <class T>
concept Reals = std::ranges::range<T> && std::floating_point<std::ranges::range_value_t<T>>;

// Of the alternatives of an Attribute.
constexpr std::array<std::string_view, std::variant_size_v<Attribute>> attribute_kinds{
    "integer", "real", "string", "tensor", "integers", "reals", "strings"};

// A Loop without its body.
struct LoopFields {
  std::vector<Loop::Carry> carried;
  std::vector<Loop::Scanned> scanned;
};

}  // namespace sprat::compiled
