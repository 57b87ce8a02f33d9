// Python's values as views, and tensors as Python's values. sprat/values.py has the rarer conversions.
#pragma once

#include <any>
#include <forward_list>
#include <string_view>

#include "runtime/python/module.hpp"

namespace sprat::python {

// By the name that `to_string` gives it.
Element element_named(std::string_view name);

// Bytes that are no UTF-8 become lone surrogates, as in Python's file names.
nb::object text_of(std::string_view bytes);

// Whether it is one of NumPy's.
bool is_array(nb::handle value);

// Gives views of Python's values, which last as long as it does.
class Borrower {
 public:
  // Only what is not an array takes its type from `declared`. A dense array is not copied.
  View view(nb::handle value, const Port& declared = {});

 private:
  View view_of_array(nb::handle array, Element element);
  View view_of_strings(nb::handle array);
  View view_of_items(nb::handle items, Element container, const Port& declared);
  View view_of_dlpack(nb::handle value);

  template <class T>
  T& keep(T value) {
    return kept_.emplace_front().emplace<T>(std::move(value));
  }

  std::forward_list<std::any> kept_;
};

// An array of numbers takes over the tensor's memory, which must be a run's own.
nb::object adopt(Tensor tensor);
nb::object copy_of(const View& view);

}  // namespace sprat::python
