#include "runtime/python/feed.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace sprat::python {
namespace {

// As `dict()` tells them.
bool is_mapping(nb::handle value) { return nb::isinstance<nb::dict>(value) || nb::hasattr(value, "keys"); }

nb::dict as_dict(nb::handle mapping) {
  if (nb::isinstance<nb::dict>(mapping)) return nb::borrow<nb::dict>(mapping);
  return nb::cast<nb::dict>(nb::handle(&PyDict_Type)(mapping));
}

}  // namespace

size_t position_of(const std::vector<Port>& ports, nb::handle name, size_t likely, const std::string& what) {
  if (std::string_view text; nb::try_cast(name, text)) {
    if (likely < ports.size() && ports[likely].name == text) return likely;
    const auto found = std::ranges::find(ports, text, &Port::name);
    if (found != ports.end()) return found - ports.begin();
  }
  std::string message = "no " + what + " " + nb::repr(name).c_str() + "; the model has";
  for (const Port& port : ports) message += " '" + port.name + "'";
  throw Error(ErrorCode::invalid, ports.empty() ? message + " none" : message);
}

void Feed::add_all(nb::handle inputs) {
  if (is_mapping(inputs)) return add_by_name(as_dict(inputs));
  // An array is a sequence too, but its rows are hardly what the caller meant.
  if (nb::isinstance<nb::list>(inputs) || nb::isinstance<nb::tuple>(inputs)) return add_by_position(inputs);
  throw nb::type_error(
      nb::str("the inputs must be in a mapping or a list, not a {}").format(nb::inst_name(inputs)).c_str());
}

void Feed::add_arguments(const nb::args& by_position, const nb::kwargs& by_name) {
  const bool takes_map = !ports_.empty() && ports_.front().element == Element::map;
  if (by_position.size() == 1 && !takes_map && !is_array(by_position[0]) && is_mapping(by_position[0])) {
    add_by_name(as_dict(by_position[0]));
  } else {
    add_by_position(by_position);
  }
  add_by_name(by_name);
}

void Feed::add_by_position(nb::handle values) {
  size_t position = 0;
  for (const nb::handle value : values) {
    if (position == ports_.size()) {
      throw Error(ErrorCode::invalid, "too many inputs: the model has " + std::to_string(ports_.size()));
    }
    add(ports_[position++], value);
  }
}

void Feed::add_by_name(const nb::dict& values) {
  for (const auto [name, value] : values) add(ports_[position_of(ports_, name, inputs_.size(), "input")], value);
}

void Feed::add(const Port& port, nb::handle value) {
  if (value.is_none() && port.element != Element::optional) return;
  const auto named = [&](const char* problem) { return "input '" + port.name + "': " + problem; };
  try {
    inputs_.emplace_back(port.name, borrower_.view(value, port));
  } catch (const Error& error) {
    throw Error(error.code(), named(error.what()));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Error(error.matches(PyExc_MemoryError) ? ErrorCode::too_large : ErrorCode::invalid,
                named(nb::str(error.value()).c_str()));
  }
}

}  // namespace sprat::python
