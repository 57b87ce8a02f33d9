// Puts values into an index, and large tensors into the bulk. Records are written by reflection, field by field.
#pragma once

#include "serialization/compiled/index_generated.h"
#include "serialization/compiled/reflection.hpp"

namespace sprat::compiled {

using flatbuffers::Offset;

// The bytes after the index, as pieces that are written from where they are.
class Bulk {
 public:
  // Returns the offset. Bytes that were added before are not stored again.
  size_t add(std::string_view bytes, size_t alignment);
  // With the padding that follows an index which ends at this offset, and the tail.
  std::vector<std::string_view> pieces(size_t index_end) const;

 private:
  std::vector<std::string_view> pieces_;
  std::map<std::tuple<const char*, size_t, size_t>, size_t> offsets_;  // By address, size and alignment.
  size_t size_ = 0;
};

// Whatever is given to it must outlive it.
class Encoder {
 public:
  flatbuffers::FlatBufferBuilder& builder() { return builder_; }
  Bulk& bulk() { return bulk_; }

  template <class T>
  Offset<schema::Datum> put(const T& value, std::string_view name = {}) {
    return finish(parts_of(value), name);
  }

  uint32_t number_of(const Tensor& tensor);
  uint32_t number_of_symbol(const Dim& symbol);
  // Of all that have a number.
  const std::vector<Offset<schema::Tensor>>& tensors() const { return tensors_; }
  const std::vector<std::string>& symbol_names() const { return symbol_names_; }

 private:
  struct Parts {
    std::string_view text;
    int64_t integer = 0;
    std::optional<double> real;
    std::vector<int64_t> integers;
    std::vector<double> reals;
    std::vector<Offset<schema::Datum>> items;
  };

  Offset<schema::Datum> finish(const Parts& parts, std::string_view name);

  static Parts parts_of(const std::string& text) { return {.text = text}; }
  Parts parts_of(const Tensor& tensor);
  Parts parts_of(const Dim& dim);
  Parts parts_of(const Term& term);
  Parts parts_of(const Op& op);
  Parts parts_of(const Attribute& attribute);

  template <class T>
  Parts parts_of(const T& value) {
    Parts parts;
    if constexpr (std::integral<T>) {
      parts.integer = value;
    } else if constexpr (std::floating_point<T>) {
      parts.real = value;
    } else if constexpr (std::is_enum_v<T>) {
      parts.text = name_at(enumerator_names<T>(), static_cast<size_t>(value));
    } else if constexpr (Nullable<T>) {
      if (value) parts.items = {put(*value)};
    } else if constexpr (Map<T>) {
      for (const auto& [key, item] : value) parts.items.push_back(put(item, key));
    } else if constexpr (Integers<T>) {
      parts.integers.assign(value.begin(), value.end());
    } else if constexpr (Reals<T>) {
      parts.reals.assign(value.begin(), value.end());
    } else if constexpr (std::ranges::range<T>) {
      for (const auto& item : value) parts.items.push_back(put(item));
    } else {
      boost::pfr::for_each_field_with_name(
          value, [&](std::string_view name, const auto& field) { parts.items.push_back(put(field, name)); });
    }
    return parts;
  }

  static std::string_view name_at(std::span<const std::string_view> names, size_t number);
  Offset<schema::Tensor> store(const Tensor& tensor);

  flatbuffers::FlatBufferBuilder builder_;
  Bulk bulk_;
  std::vector<Offset<schema::Tensor>> tensors_;
  std::map<std::pair<const std::byte*, std::string>, uint32_t> tensor_numbers_;  // By address and type.
  std::vector<std::string> symbol_names_;
  std::map<uint64_t, uint32_t> symbol_numbers_;  // By serial.
};

}  // namespace sprat::compiled
