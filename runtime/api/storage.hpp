// Storage behind the structs that the C API hands out.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace sprat::api {

// Keeps values of any type at fixed addresses for as long as it lives.
class Storage {
 public:
  template <class T>
  const T* keep(T value) {
    auto kept = std::make_shared<T>(std::move(value));
    kept_.push_back(kept);
    return kept.get();
  }

  // A C array of `make(item)` for each item.
  const auto* array(const auto& items, auto&& make) {
    std::vector<decltype(make(*items.begin()))> made;
    made.reserve(items.size());
    for (const auto& item : items) made.push_back(make(item));
    return keep(std::move(made))->data();
  }

  // A C array of pointers, each to a kept `make(item)`.
  const auto* pointers(const auto& items, auto&& make) {
    return array(items, [&](const auto& item) { return keep(make(item)); });
  }

  // The strings themselves are not copied.
  const char* const* strings(const std::vector<std::string>& items) {
    return array(items, [](const std::string& item) { return item.c_str(); });
  }

 private:
  std::vector<std::shared_ptr<const void>> kept_;
};

// A struct of the C API, with all that it points into.
template <class Record>
struct Owned : Record {
  Storage storage;
};

// `fill(storage)` makes the record. The result is for `destroy`.
template <class Record>
const Record* make_owned(const auto& fill) {
  auto owned = std::make_unique<Owned<Record>>();
  static_cast<Record&>(*owned) = fill(owned->storage);
  return owned.release();
}

template <class Record>
void destroy(const Record* record) {
  delete static_cast<const Owned<Record>*>(record);
}

}  // namespace sprat::api
