// Options, from Python's keyword arguments.
#pragma once

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "runtime/python/module.hpp"

namespace sprat::python {

// Each is read once. None, or leaving it out, keeps an option as it is.
class Keywords {
 public:
  explicit Keywords(const nb::dict& keywords) : unread_(nb::cast<nb::dict>(keywords.attr("copy")())) {}

  // `Given` is the type that Python has it in.
  template <class Given>
  void read_as(const char* name, auto& option) {
    const nb::object value = unread_.attr("pop")(name, nb::none());
    if (value.is_none()) return;
    try {
      option = nb::cast<Given>(value);
    } catch (const nb::cast_error&) {
      throw nb::type_error(nb::str("the option '{}' cannot be {!r}").format(name, value).c_str());
    }
  }
  template <class T>
  void read(const char* name, T& option) {
    read_as<T>(name, option);
  }

  // The first choice is the default.
  template <class T>
  void choose(const char* name, T& option, const std::vector<std::pair<std::string, T>>& choices) {
    std::string given = choices.front().first;
    read(name, given);
    std::string all;
    for (const auto& [word, choice] : choices) {
      if (word == given) return void(option = choice);
      all += (all.empty() ? "" : ", ") + word;
    }
    throw Error(ErrorCode::invalid, std::string(name) + " is '" + given + "', not one of " + all);
  }

  // Throws if any has not been read.
  void finish() const {
    if (unread_.empty()) return;
    throw nb::type_error(nb::str("there is no option {!r}").format(unread_.keys()[0]).c_str());
  }

 private:
  nb::dict unread_;
};

}  // namespace sprat::python
