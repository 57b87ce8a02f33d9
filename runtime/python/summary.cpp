// Shapes, ports, summaries and steps, as Python has them.
#include <nanobind/stl/string.h>

#include "runtime/python/module.hpp"
#include "runtime/python/values.hpp"

namespace sprat::python {
namespace {

template <class... Fields>
nb::object record(const char* type, const Fields&... fields) {
  return from_module("sprat.summary", type)(fields...);
}

using python::to_python;
nb::object to_python(const std::string& text) { return text_of(text); }
nb::object to_python(int64_t number) { return nb::int_(number); }

nb::object to_python(const Dim& dim) {
  if (dim.size) return to_python(*dim.size);
  return dim.name.empty() ? nb::none() : text_of(dim.name);
}

template <class T>
nb::tuple tuple_of(const std::vector<T>& items) {
  nb::list converted;
  for (const T& item : items) converted.append(to_python(item));
  return nb::tuple(converted);
}

template <class T>
nb::dict dict_of(const std::map<std::string, T>& items) {
  nb::dict converted;
  for (const auto& [name, item] : items) converted[text_of(name)] = to_python(item);
  return converted;
}

}  // namespace

std::vector<Dim> dims_from(nb::handle shape) {
  std::vector<Dim> dims;
  for (const nb::handle each : shape) {
    Dim& dim = dims.emplace_back();
    if (each.is_none() || nb::try_cast(each, dim.name)) continue;
    if (nb::try_cast(each, dim.size.emplace()) && *dim.size >= 0) continue;
    throw Error(ErrorCode::invalid, nb::str("{!r} is no size, name of a size or None").format(each).c_str());
  }
  return dims;
}

nb::object to_python(const Port& port) {
  return record("Port", text_of(port.name), to_string(port.element), port.shape ? tuple_of(*port.shape) : nb::none(),
                port.has_default, port.item ? to_python(*port.item) : nb::none(),
                port.element == Element::map ? text_of(to_string(port.key)) : nb::none());
}

nb::object to_python(const Summary& summary) {
  return record("Summary", text_of(summary.producer), summary.ir_version, summary.weight_count, summary.weight_bytes,
                tuple_of(summary.inputs), tuple_of(summary.outputs), dict_of(summary.metadata), dict_of(summary.opsets),
                dict_of(summary.operators), tuple_of(summary.unsupported_operators));
}

nb::object to_python(const Step& step) {
  return record("Step", step.operation, step.kernel, step.output, tuple_of(step.origins), step.start_seconds,
                step.seconds, step.flops, to_string(step.device), step.precision);
}

}  // namespace sprat::python
