// Runs on memory that the caller names by its address, as ONNX Runtime's IOBinding does.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/python/threads.hpp"
#include "runtime/python/values.hpp"

namespace sprat::python {
namespace {

using Shape = std::vector<int64_t>;

// Of a Place, from sprat/ort/binding.py.
View view_of(nb::handle place) {
  return {PyLong_AsVoidPtr(place.attr("address").ptr()),
          element_named(nb::cast<std::string>(place.attr("dtype").attr("name"))), nb::cast<Shape>(place.attr("shape")),
          nb::cast<bool>(place.attr("is_on_gpu")) ? Device::cuda : Device::cpu};
}

// Gives the element type and the shape of what was written to each output.
auto run_in_place(const Model& model, const std::map<std::string, nb::object>& sources, const nb::list& targets) {
  std::vector<Input> inputs;
  inputs.reserve(sources.size());
  for (const auto& [name, place] : sources) inputs.emplace_back(name, view_of(place));
  std::vector<Output> outputs;
  for (const nb::handle place : targets) {
    const View view = view_of(place);
    outputs.emplace_back(const_cast<void*>(view.data()), nb::cast<size_t>(place.attr("size")), view.device());
  }
  without_gil([&] { model.run_into(inputs, outputs); });

  std::vector<std::pair<std::string, Shape>> written;
  written.reserve(outputs.size());
  for (const Output& output : outputs) {
    written.emplace_back(to_string(output.result().element()), output.result().shape());
  }
  return written;
}

}  // namespace

void define_addresses(nb::module_& module) { module.def("run_in_place", run_in_place); }

}  // namespace sprat::python
