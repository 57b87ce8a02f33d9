// JSON on Boost.JSON.
#include "json.hpp"

#include <sprat/sprat.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace server {
namespace {

// The request, its inputs and one input lie around the axes of nested data.
constexpr size_t max_depth = 3 + SPRAT_MAX_RANK;

// No fewer than there are: each value but the first follows a comma or an opening bracket.
size_t count_values(std::string_view text) {
  size_t count = 1;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (!in_string && (letter == ',' || letter == '[' || letter == '{')) ++count;
  }
  return count;
}

}  // namespace

json::value parse_json(std::string_view text, size_t max_values) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";  // Windows' editors put it before a saved request.
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (count_values(text) > max_values) {
    throw Refusal(Status::too_large, "the JSON has more than ", max_values,
                  " values; send large tensors as binary data");
  }
  json::parse_options options;
  options.max_depth = max_depth;
  options.numbers = json::number_precision::precise;
  options.allow_infinity_and_nan = true;  // As Python's clients write them.
  boost::system::error_code error;
  json::value parsed = json::parse(text, error, {}, options);
  require(error != json::error::too_deep, "the JSON is nested more than ", max_depth, " deep");
  require(!error, "malformed JSON: ", error.message());
  return parsed;
}

bool is_utf8(std::string_view text) {
  boost::system::error_code error;
  json::parse(json::serialize(json::string_view(text)), error);  // The parser checks; the serializer does not.
  return !error;
}

std::string as_utf8(std::string_view text) {
  std::string kept(text);
  if (!is_utf8(text)) std::ranges::replace_if(kept, [](unsigned char byte) { return byte > 127; }, '?');
  return kept;
}

Fields::Fields(const json::value& object, std::string where) : object_(object.if_object()), where_(std::move(where)) {
  require(object_ != nullptr, where_, " must be a JSON object");
}

bool Fields::has(std::string_view key) const {
  const json::value* field = object_->if_contains(key);
  return field && !field->is_null();
}

std::string_view Fields::string(std::string_view key) const { return typed(key, json::kind::string).get_string(); }
const json::array& Fields::array(std::string_view key) const { return typed(key, json::kind::array).get_array(); }
bool Fields::boolean(std::string_view key) const { return typed(key, json::kind::bool_).get_bool(); }

uint64_t Fields::count(std::string_view key) const {
  const int64_t number = typed(key, json::kind::int64).get_int64();
  require(number >= 0, "'", key, "' of ", where_, " is negative");
  return number;
}

Fields Fields::parameters() const {
  static const json::value none = json::object();
  return {has("parameters") ? object_->at("parameters") : none, "the parameters of " + where_};
}

const json::value& Fields::typed(std::string_view key, json::kind kind) const {
  require(has(key), where_, " lacks '", key, "'");
  const json::value& field = object_->at(key);
  require(field.kind() == kind, "'", key, "' of ", where_, " must be of type ", to_string(kind), ", not ",
          to_string(field.kind()));
  return field;
}

}  // namespace server
