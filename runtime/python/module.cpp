// The extension's entry, and its errors.
#include "runtime/python/module.hpp"

#include <nanobind/stl/string.h>

#include "runtime/python/values.hpp"

namespace sprat::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    if (PyErr_Occurred()) return;  // A custom operator was interrupted.
    const nb::object type = from_module("sprat.errors", "BY_CODE")[nb::int_(static_cast<int>(error.code()))];
    PyErr_SetObject(type.ptr(), text_of(error.what()).ptr());
  }
}

}  // namespace
}  // namespace sprat::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sprat::python;
  nb::set_leak_warnings(false);  // A daemon thread may well hold a model when the interpreter ends.
  nb::register_exception_translator(translate);
  import_numpy();
  module.def("version", sprat::version);
  define_log(module);
  define_options(module);
  define_registry(module);
  define_builder(module);
  define_model(module);
  define_addresses(module);
  define_quantize(module);
}
