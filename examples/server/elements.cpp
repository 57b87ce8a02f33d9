// Reads and writes elements. Nothing is allocated for a shape until the data is known to fill it.
#include "elements.hpp"

#include <algorithm>
#include <bit>
#include <boost/json/serialize.hpp>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace server {
namespace {

using sprat::Element;
using Leaves = std::vector<const json::value*>;
using Length = uint32_t;  // It stands before each string in binary data.

static_assert(std::endian::native == std::endian::little, "binary data is little-endian");

template <class... Parts>
void require_of(const Heading& input, bool holds, const Parts&... message) {
  require(holds, "input '", input.name, "': ", message...);
}

void flatten(const Heading& input, const json::array& data, size_t axis, Leaves& leaves) {
  require_of(input, std::cmp_equal(data.size(), input.shape[axis]), "the data has ", data.size(), " items along axis ",
             axis, ", but the shape says ", input.shape[axis]);
  for (const json::value& item : data) {
    if (axis + 1 == input.shape.size()) {
      leaves.push_back(&item);
    } else {
      require_of(input, item.is_array(), "the data must be flat, or nested as deep as the shape");
      flatten(input, item.get_array(), axis + 1, leaves);
    }
  }
}

Leaves leaves_of(const Heading& input, const json::array& data) {
  Leaves leaves;
  if (input.shape.size() > 1 && !data.empty() && data.front().is_array()) {
    flatten(input, data, 0, leaves);
  } else {
    require_of(input, data.size() == input.count, "the data has ", data.size(), " elements, but the shape needs ",
               input.count);
    for (const json::value& item : data) leaves.push_back(&item);
  }
  return leaves;
}

// Whether `leaf` is a value of the type `element`, of which Wide is the widest relative.
template <class Wide>
bool read_leaf(const json::value& leaf, Element element, Wide& wide) {
  if constexpr (std::is_same_v<Wide, sprat_string>) {
    if (leaf.is_string()) wide = {leaf.get_string().data(), leaf.get_string().size()};
    return leaf.is_string();
  } else if constexpr (std::is_same_v<Wide, uint8_t>) {
    wide = leaf.is_bool() && leaf.get_bool();
    return leaf.is_bool();
  } else {
    boost::system::error_code error;  // Set unless an integer keeps its exact value.
    wide = leaf.to_number<Wide>(error);
    if constexpr (std::is_integral_v<Wide>) {
      const size_t spare_bits = 64 - 8 * size_of(element);
      using Limits = std::numeric_limits<Wide>;
      if (wide < (Limits::min() >> spare_bits) || wide > (Limits::max() >> spare_bits)) return false;
    }
    return !error;
  }
}

template <class Wide>
Value read_leaves(const Heading& input, const Leaves& leaves, Element wide_element) {
  std::vector<Wide> wide(leaves.size());
  for (size_t at = 0; at < leaves.size(); ++at) {
    if (!read_leaf(*leaves[at], input.element, wide[at])) {
      require_of(input, false, "element ", at, " is not a value of ", datatype_of(input.element));
    }
  }
  auto narrow = sprat::Tensor::copy(sprat::View(wide.data(), wide_element, input.shape), input.element);
  return own(input.name, std::move(narrow), input.element, input.shape);
}

Value read_binary_strings(const Heading& input, std::string_view data) {
  std::vector<sprat_string> strings;
  const auto take = [&](size_t size) {
    require_of(input, size <= data.size(), "the binary data ends within string ", strings.size());
    return std::exchange(data, data.substr(size)).data();
  };
  while (strings.size() < input.count) {
    Length length = 0;
    std::memcpy(&length, take(sizeof length), sizeof length);
    strings.push_back({take(length), length});
  }
  require_of(input, data.empty(), data.size(), " bytes follow the last string");
  return own(input.name, std::move(strings), Element::string, input.shape);
}

template <class Number>
void write_number(Number number, std::string& out) {
  char room[32];
  const std::string_view digits(room, std::to_chars(room, std::end(room), number).ptr);
  if (std::isnan(number)) {
    out += "NaN";
  } else if (std::isinf(number)) {
    out += number > 0 ? "Infinity" : "-Infinity";
  } else {
    out += digits;
    // Else a reader would take it for an integer, and -0 for 0.
    if (std::is_floating_point_v<Number> && digits.find_first_of(".e") == std::string_view::npos) out += ".0";
  }
}

template <class Wide>
void write_numbers(const sprat::View& view, std::string& out) {
  const auto wide = sprat::Tensor::copy(view, sprat::element_of<Wide>);
  write_array(wide.template values<Wide>(), out, [&](Wide number) { write_number(number, out); });
}

}  // namespace

Value read_json_elements(const Heading& heading, const json::array& data) {
  const Leaves leaves = leaves_of(heading, data);
  if (heading.element == Element::string) return read_leaves<sprat_string>(heading, leaves, Element::string);
  if (heading.element == Element::boolean) return read_leaves<uint8_t>(heading, leaves, Element::boolean);
  if (is_float(heading.element)) return read_leaves<double>(heading, leaves, Element::f64);
  if (is_unsigned(heading.element)) return read_leaves<uint64_t>(heading, leaves, Element::u64);
  return read_leaves<int64_t>(heading, leaves, Element::i64);
}

Value read_binary_elements(const Heading& heading, std::string_view data) {
  if (heading.element == Element::string) return read_binary_strings(heading, data);
  const size_t needed = heading.count * size_of(heading.element);
  require_of(heading, data.size() == needed, "binary_data_size is ", data.size(), ", but the shape needs ", needed);
  if (heading.element == Element::boolean) {
    require_of(heading, std::ranges::all_of(data, [](uint8_t byte) { return byte <= 1; }), "a BOOL must be 0 or 1");
  }
  // A copy, because the data follows JSON of any length, and so is not aligned.
  return own(heading.name, std::vector<char>(data.begin(), data.end()), heading.element, heading.shape);
}

void write_json_elements(const Value& value, std::string& out) {
  const Element element = value.view.element();
  if (element == Element::string) {
    return write_array(value.view.strings(), out, [&](std::string_view text) {
      require(is_utf8(text), "output '", value.name, "' is not UTF-8; ask for it as binary data");
      out += json::serialize(json::string_view(text));
    });
  }
  if (element == Element::boolean) {
    return write_array(value.view.values<bool>(), out, [&](bool truth) { out += truth ? "true" : "false"; });
  }
  if (element == Element::f64) return write_numbers<double>(value.view, out);
  if (is_float(element)) return write_numbers<float>(value.view, out);
  if (is_unsigned(element)) return write_numbers<uint64_t>(value.view, out);
  write_numbers<int64_t>(value.view, out);
}

void write_binary_elements(const Value& value, std::string& out) {
  if (value.view.element() != Element::string) {
    out += bytes_of(value.view);
    return;
  }
  for (const std::string_view text : value.view.strings()) {
    require(std::in_range<Length>(text.size()), "output '", value.name, "' has a string too long for binary data");
    const auto length = static_cast<Length>(text.size());
    out.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
}

}  // namespace server
