// What a model file says of itself, for the C++ API. Include <sprat/sprat.hpp>, which has the rest.
#pragma once

#include <sprat/sprat.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <sprat/tensor.hpp>
#include <string>
#include <vector>

namespace sprat {
inline namespace v1 {

// A shape can be written as {"batch", 3, 224, 224}.
struct Dim {
  Dim() = default;
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Dim(Integer fixed) : size(static_cast<int64_t>(fixed)) {}
  Dim(const char* free) : name(free) {}
  Dim(std::string free) : name(std::move(free)) {}

  std::optional<int64_t> size;  // None if free.
  std::string name;             // Of a free dimension, if it has one.
};

// An input or output, as declared.
struct Port {
  std::string name;
  Element element = Element::unknown;
  std::optional<std::vector<Dim>> shape;
  bool has_default = false;          // Such an input need not be fed. An optional one is then empty.
  std::shared_ptr<const Port> item;  // A container's items, or a map's values.
  Element key = Element::unknown;    // Of a map.
};

// "float32[batch, 3, ?, ?]", "sequence<map<string, float32[]>>"
inline std::string to_string(const Port& port) {
  if (port.item) {
    const std::string key = port.element == Element::map ? to_string(port.key) + ", " : "";
    return to_string(port.element) + "<" + key + to_string(*port.item) + ">";
  }
  if (!port.shape) return to_string(port.element) + "[...]";
  std::string sizes;
  for (const Dim& dim : *port.shape) {
    if (!sizes.empty()) sizes += ", ";
    sizes += dim.size ? std::to_string(*dim.size) : dim.name.empty() ? "?" : dim.name;
  }
  return to_string(port.element) + "[" + sizes + "]";
}

struct Summary {
  std::string producer;
  int64_t ir_version = 0;
  int64_t weight_count = 0;  // Elements.
  int64_t weight_bytes = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, std::string> metadata;
  std::map<std::string, int64_t> opsets;     // The version of each domain.
  std::map<std::string, int64_t> operators;  // How many nodes use each.
  std::vector<std::string> unsupported_operators;
};

namespace detail {

inline Port from_c(const sprat_port& raw) {
  Port port{raw.name,
            static_cast<Element>(raw.element),
            std::nullopt,
            raw.has_default,
            raw.item ? std::make_shared<Port>(from_c(*raw.item)) : nullptr,
            static_cast<Element>(raw.key)};
  if (raw.rank < 0) return port;
  std::vector<Dim>& shape = port.shape.emplace();
  for (const sprat_dim& dim : Span(raw.shape, static_cast<size_t>(raw.rank))) {
    shape.push_back(dim.size < 0 ? Dim(dim.name) : Dim(dim.size));
  }
  return port;
}

inline Summary from_c(const sprat_summary& raw) {
  Summary summary;
  summary.producer = raw.producer;
  summary.ir_version = raw.ir_version;
  summary.weight_count = raw.weight_count;
  summary.weight_bytes = raw.weight_bytes;
  for (const sprat_port* port : Span(raw.inputs, raw.input_count)) summary.inputs.push_back(from_c(*port));
  for (const sprat_port* port : Span(raw.outputs, raw.output_count)) summary.outputs.push_back(from_c(*port));
  for (const auto& [name, value] : Span(raw.metadata, raw.metadata_count)) summary.metadata[name] = value;
  for (const auto& [name, value] : Span(raw.opsets, raw.opset_count)) summary.opsets[name] = value;
  for (const auto& [name, value] : Span(raw.operators, raw.operator_count)) summary.operators[name] = value;
  const Span unsupported(raw.unsupported_operators, raw.unsupported_operator_count);
  summary.unsupported_operators.assign(unsupported.begin(), unsupported.end());
  return summary;
}

}  // namespace detail

// Works on a model that sprat cannot run, too.
inline Summary summarize(const std::filesystem::path& file) {
  return detail::from_c(*detail::make<const sprat_summary>(sprat_summary_read, file.c_str()));
}

}  // namespace v1
}  // namespace sprat
