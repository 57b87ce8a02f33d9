// Reads the attributes that a builder is given, and shows a node's to a custom operator.
#include "runtime/api/attribute.hpp"

#include <absl/functional/overload.h>

#include "runtime/api/boundary.hpp"
#include "runtime/api/tensor.hpp"

namespace sprat::api {
namespace {

template <class T>
std::vector<T> items_of(const sprat_attribute& given, size_t count) {
  const std::span items = array(static_cast<const T*>(given.data), count, "data");
  return {items.begin(), items.end()};
}

std::vector<std::string> strings_of(const sprat_attribute& given, size_t count) {
  std::vector<std::string> strings;
  for (const auto [data, size] : items_of<sprat_string>(given, count)) {
    strings.emplace_back(std::string_view(array(data, size, "data").data(), size));
  }
  return strings;
}

}  // namespace

Tensor constant_from(const sprat_view* view) {
  const Tensor tensor = borrow_from_cpu(view);
  require(!is_container(tensor.element()), "a constant must be a tensor, not a {}", tensor.element());
  return tensor.owned();
}

Attribute copy_of(const sprat_attribute& given) {
  // clang-format off
  switch (given.kind) {
    case SPRAT_ATTRIBUTE_FLOAT: return items_of<float>(given, 1).front();
    case SPRAT_ATTRIBUTE_INT: return items_of<int64_t>(given, 1).front();
    case SPRAT_ATTRIBUTE_STRING: return strings_of(given, 1).front();
    case SPRAT_ATTRIBUTE_TENSOR: return constant_from(static_cast<const sprat_view*>(given.data));
    case SPRAT_ATTRIBUTE_FLOATS: return items_of<float>(given, given.count);
    case SPRAT_ATTRIBUTE_INTS: return items_of<int64_t>(given, given.count);
    case SPRAT_ATTRIBUTE_STRINGS: return strings_of(given, given.count);
    default: fail(ErrorCode::invalid, "there is no kind {}", given.kind);
  }
  // clang-format on
}

sprat_attribute expose(const std::string& name, const Attribute& attribute, Storage& storage) {
  const auto of = [&](sprat_attribute_kind kind, const void* data, size_t count = 1) {
    return sprat_attribute{name.c_str(), kind, data, count};
  };
  const auto c_string = [](const std::string& string) { return sprat_string{string.c_str(), string.size()}; };
  return std::visit(
      absl::Overload{
          [&](const float& value) { return of(SPRAT_ATTRIBUTE_FLOAT, &value); },
          [&](const int64_t& value) { return of(SPRAT_ATTRIBUTE_INT, &value); },
          [&](const std::string& value) { return of(SPRAT_ATTRIBUTE_STRING, storage.keep(c_string(value))); },
          [&](const Tensor& value) { return of(SPRAT_ATTRIBUTE_TENSOR, storage.keep(view_of(value, storage))); },
          [&](const std::vector<float>& items) { return of(SPRAT_ATTRIBUTE_FLOATS, items.data(), items.size()); },
          [&](const std::vector<int64_t>& items) { return of(SPRAT_ATTRIBUTE_INTS, items.data(), items.size()); },
          [&](const std::vector<std::string>& items) {
            return of(SPRAT_ATTRIBUTE_STRINGS, storage.array(items, c_string), items.size());
          },
      },
      attribute);
}

}  // namespace sprat::api
