// Attributes and shapes on their way from C++ to C. Include <sprat/builder.hpp>, which has the rest.
#pragma once

#include <sprat/builder.h>

#include <memory>
#include <optional>
#include <sprat/sprat.hpp>
#include <string>
#include <vector>

namespace sprat {
inline namespace v1 {

class Builder;

// A name and a value, whose C++ type decides the kind: {"axis", 1}, {"alpha", 0.1}, {"mode", "edge"}, {"pads", {1, 1}}.
// It owns a copy of the value.
class Attribute {
 public:
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Attribute(std::string name, T number) : Attribute(std::move(name), std::vector<T>{number}) {
    raw_.kind = std::is_floating_point_v<T> ? SPRAT_ATTRIBUTE_FLOAT : SPRAT_ATTRIBUTE_INT;
  }
  Attribute(std::string name, const std::string& text) : Attribute(std::move(name), std::vector<std::string>{text}) {
    raw_.kind = SPRAT_ATTRIBUTE_STRING;
  }
  Attribute(std::string name, Element element) : Attribute(std::move(name), static_cast<sprat_element>(element)) {}
  Attribute(std::string name, const View& tensor) : name_(std::move(name)) {
    hold(SPRAT_ATTRIBUTE_TENSOR, Tensor::copy(tensor), [](const Tensor& kept) { return &kept.raw(); });
  }
  Attribute(std::string name, const Builder& body);

  template <class T>
  Attribute(std::string name, const std::vector<T>& list) : name_(std::move(name)) {
    const auto data = [](const auto& kept) { return kept.data(); };
    if constexpr (std::is_floating_point_v<T>) {
      hold(SPRAT_ATTRIBUTE_FLOATS, std::vector<float>(list.begin(), list.end()), data);
    } else if constexpr (std::is_integral_v<T>) {
      hold(SPRAT_ATTRIBUTE_INTS, std::vector<int64_t>(list.begin(), list.end()), data);
    } else {
      const std::vector<std::string> strings(list.begin(), list.end());
      hold(SPRAT_ATTRIBUTE_STRINGS, Tensor::of_strings(strings, {static_cast<int64_t>(strings.size())}), data);
    }
    raw_.count = list.size();
  }
  template <class T>
  Attribute(std::string name, std::initializer_list<T> list) : Attribute(std::move(name), std::vector<T>(list)) {}
  // Without a value, the node does not get it.
  template <class T>
  Attribute(std::string name, const std::optional<T>& value) : name_(std::move(name)) {
    if (value) *this = Attribute(name_, *value);
  }

  bool is_set() const { return kept_ != nullptr; }
  sprat_attribute raw() const { return {name_.c_str(), raw_.kind, raw_.data, raw_.count}; }

 private:
  template <class T, class Data>
  void hold(sprat_attribute_kind kind, T value, Data data_of) {
    auto kept = std::make_shared<const T>(std::move(value));
    raw_ = {nullptr, kind, data_of(*kept), 1};
    kept_ = std::move(kept);
  }

  std::string name_;
  sprat_attribute raw_{};
  std::shared_ptr<const void> kept_;
};

using Attributes = std::vector<Attribute>;

namespace detail {

// It borrows the names.
inline std::vector<sprat_dim> to_c(const std::vector<Dim>& shape) {
  std::vector<sprat_dim> sizes;
  sizes.reserve(shape.size());
  for (const Dim& dim : shape) sizes.push_back({dim.size.value_or(-1), dim.name.c_str()});
  return sizes;
}

}  // namespace detail

}  // namespace v1
}  // namespace sprat
