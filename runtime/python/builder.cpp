// The builder, under sprat/builder.py.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sprat/custom.hpp>
#include <sprat/graph.hpp>

#include "runtime/python/values.hpp"

namespace sprat::python {
namespace {

using namespace nb::literals;

// Without conversion, so that Python's type decides the kind.
template <class Kind, class... Others>
Attribute attribute_from(const std::string& name, nb::handle value) {
  if (Kind given{}; nb::try_cast(value, given, false)) return {name, given};
  if constexpr (sizeof...(Others) > 0) return attribute_from<Others...>(name, value);
  if (nb::isinstance<Builder>(value)) return {name, nb::cast<Builder>(value)};
  return {name, Borrower().view(value)};
}

Operand operand_from(Builder& builder, nb::handle input) {
  if (input.is_none()) return {};
  if (nb::isinstance<Value>(input)) return nb::cast<Value>(input);
  if (nb::isinstance<nb::bool_>(input)) return nb::cast<bool>(input);
  if (int64_t integer = 0; nb::try_cast(input, integer, false)) return integer;
  if (PyFloat_CheckExact(input.ptr())) return nb::cast<double>(input);
  return builder.constant(Borrower().view(input));
}

std::vector<Value> add(Builder& builder, const std::string& type, const nb::list& inputs, const nb::dict& attributes,
                       size_t output_count, const std::string& name) {
  NewNode node{.type = type, .output_count = output_count, .name = name};
  for (const nb::handle input : inputs) node.inputs.push_back(operand_from(builder, input));
  for (const auto [key, value] : attributes) {
    node.attributes.push_back(attribute_from<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                                             std::vector<std::string>>(nb::cast<std::string>(key), value));
  }
  return builder.add(node);
}

void create(Builder* self, const std::map<std::string, int64_t>& opsets, const Registry* registry) {
  BuilderOptions options{opsets};
  if (registry) options.registry = *registry;
  new (self) Builder(options);
}

Value input(Builder& builder, const std::string& name, const std::string& element, nb::handle shape) {
  return builder.input(name, element_named(element), dims_from(shape));
}

Value constant(Builder& builder, nb::handle value, const std::string& name) {
  return builder.constant(Borrower().view(value), name);
}

}  // namespace

void define_builder(nb::module_& module) {
  module.def("element_number", [](const std::string& name) { return static_cast<int>(element_named(name)); }, "name"_a);
  nb::class_<Value>(module, "Value").def("port", [](const Value& value) { return to_python(value.port()); });
  nb::class_<Builder>(module, "Builder")
      .def("__init__", create, "opsets"_a, "registry"_a.none())
      .def("input", input, "name"_a, "element"_a, "shape"_a)
      .def("constant", constant, "value"_a, "name"_a)
      .def("add", add, "type"_a, "inputs"_a, "attributes"_a, "output_count"_a, "name"_a)
      .def("output", &Builder::output, "name"_a, "value"_a)
      .def("body", &Builder::body)
      .def("depth", &Builder::depth)
      .def("save", &Builder::save, "file"_a);
}

}  // namespace sprat::python
