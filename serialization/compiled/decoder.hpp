// Reads values out of a verified index, and trusts none of them. Records are read by reflection, field by field.
#pragma once

#include "serialization/compiled/index_generated.h"
#include "serialization/compiled/reflection.hpp"
#include "serialization/file.hpp"

namespace sprat::compiled {

class Decoder {
 public:
  Decoder(const schema::Index& index, size_t index_bytes, Mapping bulk);

  template <class T>
  T get(const schema::Datum* datum) {
    require(datum != nullptr, "a value is missing");
    spend(sizeof(T));
    return read(*datum, std::type_identity<T>());
  }

  // The same one each time.
  const Tensor& tensor(uint64_t number);
  // A part of the bulk. At least `tail_bytes` can be read after it.
  Mapping part(uint64_t offset, uint64_t size, size_t alignment) const;
  // What the symbol of this number stands for.
  Dim& symbol(uint64_t number);

  std::string_view text_of(const flatbuffers::String* text);
  // Counts memory against a limit in proportion to the index, whose parts could refer to one long list many times.
  void spend(size_t bytes);

 private:
  template <class T>
  using Type = std::type_identity<T>;

  std::string read(const schema::Datum& datum, Type<std::string> /*type*/);
  Tensor read(const schema::Datum& datum, Type<Tensor> /*type*/);
  Dim read(const schema::Datum& datum, Type<Dim> /*type*/);
  Shape read(const schema::Datum& datum, Type<Shape> /*type*/);
  Op read(const schema::Datum& datum, Type<Op> /*type*/);
  Attribute read(const schema::Datum& datum, Type<Attribute> /*type*/);

  template <class T>
  T read(const schema::Datum& datum, Type<T> /*type*/) {
    if constexpr (std::integral<T>) {
      return narrowed<T>(datum.integer());
    } else if constexpr (std::floating_point<T>) {
      return static_cast<T>(datum.real().value_or(0));
    } else if constexpr (std::is_enum_v<T>) {
      return static_cast<T>(position_among(enumerator_names<T>(), text_of(datum.text())));
    } else if constexpr (Nullable<T>) {
      return read_nullable<T>(datum);
    } else if constexpr (Map<T>) {
      T map;
      for_each(datum.items(), [&](const schema::Datum* item) {
        map.emplace(text_of(item->name()), get<typename T::mapped_type>(item));
      });
      return map;
    } else if constexpr (std::ranges::range<T>) {
      return read_list<T>(datum);
    } else {
      return read_record<T>(datum);
    }
  }

  template <class T>
  T read_nullable(const schema::Datum& datum) {
    using Item = std::remove_cvref_t<decltype(*T())>;
    const schema::Datum* item = only_item(datum);
    if (!item) return {};
    if constexpr (requires { typename T::element_type; }) {
      return std::make_shared<Item>(get<Item>(item));
    } else {
      return get<Item>(item);
    }
  }

  template <class T>
  T read_list(const schema::Datum& datum) {
    using Item = std::ranges::range_value_t<T>;
    if constexpr (requires { std::tuple_size<T>::value; }) {
      const auto items = read_list<std::vector<Item>>(datum);
      T fixed{};
      require(items.size() == fixed.size(), "a list has {} items, but must have {}", items.size(), fixed.size());
      std::ranges::copy(items, fixed.begin());
      return fixed;
    } else {
      T list;
      const auto add = [&](Item item) { list.insert(list.end(), std::move(item)); };
      if constexpr (Integers<T>) {
        for_each(datum.integers(), [&](int64_t item) { add(narrowed<Item>(item)); });
      } else if constexpr (Reals<T>) {
        for_each(datum.reals(), [&](double item) { add(static_cast<Item>(item)); });
      } else {
        for_each(datum.items(), [&](const schema::Datum* item) { add(get<Item>(item)); });
      }
      return list;
    }
  }

  // A field that the file lacks keeps its default.
  template <class T>
  T read_record(const schema::Datum& datum) {
    T record{};
    for_each(datum.items(), [&](const schema::Datum* item) {
      const std::string_view wanted = text_of(item->name());
      bool found = false;
      boost::pfr::for_each_field_with_name(record, [&]<class Field>(std::string_view name, Field& field) {
        if (name != wanted) return;
        field = get<Field>(item);
        found = true;
      });
      require(found, "there is no field '{}'", wanted);
    });
    return record;
  }

  // A list that the file lacks is empty.
  template <class Item, class Body>
  void for_each(const flatbuffers::Vector<Item>* list, Body body) {
    if (!list || list->empty()) return;
    // The verifier checks only that the length ahead of the items is aligned.
    require(reinterpret_cast<uintptr_t>(list->Data()) % alignof(Item) == 0,
            "the file is damaged: a list of numbers is not aligned");
    spend(list->size() * sizeof(Item));
    for (const auto item : *list) body(item);
  }

  template <class T>
  static T narrowed(int64_t number) {
    require(static_cast<T>(number) == number, "the number {} is out of range", number);
    return static_cast<T>(number);
  }

  static size_t position_among(std::span<const std::string_view> names, std::string_view name);
  // Null if it has none.
  static const schema::Datum* only_item(const schema::Datum& datum);
  Tensor decode(const schema::Tensor& stored);

  const schema::Index& index_;
  Mapping bulk_;
  size_t budget_;
  std::vector<Tensor> tensors_;
  std::vector<Dim> symbols_;
};

}  // namespace sprat::compiled
