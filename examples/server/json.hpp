// Reading a client's JSON, with errors that name the field, and writing JSON that is always valid.
#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "refusal.hpp"

namespace server {

namespace json = boost::json;

// Checks the number of values before it builds any, and the depth as it goes.
json::value parse_json(std::string_view text, size_t max_values);

bool is_utf8(std::string_view text);
// Of a text that is no UTF-8, only the ASCII is kept.
std::string as_utf8(std::string_view text);

// Appends an array to `out`, with whatever `write` appends for each item.
template <class Range, class Write>
void write_array(const Range& items, std::string& out, Write write) {
  out += '[';
  const char* separator = "";
  for (const auto& item : items) {
    out += std::exchange(separator, ",");
    write(item);
  }
  out += ']';
}

// An object in a request. A field that is null counts as absent.
class Fields {
 public:
  // `where` is what errors call it.
  Fields(const json::value& object, std::string where);

  const std::string& where() const { return where_; }
  bool has(std::string_view key) const;

  // Each throws unless the field is there, with that type.
  std::string_view string(std::string_view key) const;
  const json::array& array(std::string_view key) const;
  bool boolean(std::string_view key) const;
  uint64_t count(std::string_view key) const;

  // Empty if there are none.
  Fields parameters() const;

 private:
  const json::value& typed(std::string_view key, json::kind kind) const;

  const json::object* object_;
  std::string where_;
};

}  // namespace server
