// A tensor's elements in the protocol's two forms: a JSON array, and binary data.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "json.hpp"
#include "values.hpp"

namespace server {

// What a request says of an input, apart from its elements.
struct Heading {
  std::string name;
  sprat::Element element = sprat::Element::unknown;
  std::vector<int64_t> shape;
  size_t count = 1;  // Of elements.
};

// `data` is flat, or nested as the shape is.
Value read_json_elements(const Heading& heading, const json::array& data);
// Strings stay in `data`.
Value read_binary_elements(const Heading& heading, std::string_view data);

// Both append to `out`.
void write_json_elements(const Value& value, std::string& out);
void write_binary_elements(const Value& value, std::string& out);

}  // namespace server
