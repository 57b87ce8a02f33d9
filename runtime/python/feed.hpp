// The inputs of one run, from Python's arguments.
#pragma once

#include "runtime/python/values.hpp"

namespace sprat::python {

class Feed {
 public:
  explicit Feed(const std::vector<Port>& ports) : ports_(ports) { inputs_.reserve(ports.size()); }

  // A mapping from names to values, or a list or tuple of values in the ports' order.
  void add_all(nb::handle inputs);
  // The arguments of a call. A lone mapping holds values by name, unless the first input is a map.
  void add_arguments(const nb::args& by_position, const nb::kwargs& by_name);

  Span<Input> inputs() const { return inputs_; }

 private:
  void add_by_position(nb::handle values);
  void add_by_name(const nb::dict& values);
  void add(const Port& port, nb::handle value);

  const std::vector<Port>& ports_;
  Borrower borrower_;
  std::vector<Input> inputs_;
};

// Of the port with that name, which is first sought at `likely`. `what` is "input" or "output".
size_t position_of(const std::vector<Port>& ports, nb::handle name, size_t likely, const std::string& what);

}  // namespace sprat::python
