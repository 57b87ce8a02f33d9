// The parts of the extension sprat._core. The package's modules add the public classes, and what need not be fast.
#pragma once

#include <nanobind/nanobind.h>

#include <sprat/sprat.hpp>

namespace sprat::python {

namespace nb = nanobind;

void import_numpy();
void define_log(nb::module_& module);
void define_options(nb::module_& module);
void define_model(nb::module_& module);
void define_addresses(nb::module_& module);
void define_builder(nb::module_& module);
void define_registry(nb::module_& module);
void define_quantize(nb::module_& module);

// From the keywords of `sprat.load`.
Options options_from(const nb::dict& keywords);

// From sizes, names of free sizes, and None.
std::vector<Dim> dims_from(nb::handle shape);

// As the classes of sprat/summary.py.
nb::object to_python(const Port& port);
nb::object to_python(const Summary& summary);
nb::object to_python(const Step& step);

// A function or class of one of the package's modules.
inline nb::object from_module(const char* module, const char* name) { return nb::module_::import_(module).attr(name); }

}  // namespace sprat::python
