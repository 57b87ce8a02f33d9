// How a call fails inside a module, and two helpers for the table's structs.
#pragma once

#include "backends/cuda/module/table.hpp"

namespace sprat::cuda::module {

// Any other exception is reported as a fault, except std::bad_alloc.
struct Failure : std::runtime_error {
  Failure(Status status, const std::string& message) : std::runtime_error(message), status(status) {}

  Status status;
};

template <class... Args>
[[noreturn]] void fail(Status status, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Failure(status, text(pattern, args...));
}

template <class... Args>
void refuse_unless(bool holds, std::format_string<const Args&...> pattern, const Args&... args) {
  if (!holds) fail(Status::refused, pattern, args...);
}

inline bool exists(const Array& array) { return static_cast<int>(array.element) != 0; }

// As much of it as fits.
template <size_t Size>
void set_text(char (&field)[Size], std::string_view text) {
  field[text.copy(field, Size - 1)] = 0;
}

}  // namespace sprat::cuda::module
