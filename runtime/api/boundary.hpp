// What every function of the C API does at the boundary: check its arguments, set the mode of its arithmetic, and let
// no exception out.
#pragma once

#include <sprat/sprat.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "ops/core/error.hpp"
#include "ops/core/float_mode.hpp"

namespace sprat::api {

// Thrown to give the error of a host's callback back to the host, as it is.
struct HostError {
  sprat_error* error;
};

// Call only inside a catch block.
sprat_error* current_error() noexcept;

sprat_error* guarded(auto&& work) noexcept {
  const StandardFloatMode mode;  // The threads that it starts inherit this.
  try {
    work();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <class T>
T* non_null(T* pointer, std::string_view argument) {
  require(pointer != nullptr, "the argument '{}' is null", argument);
  return pointer;
}

// The place for a new handle. It stays null if the call fails.
template <class T>
T*& cleared(T** result, std::string_view argument) {
  return *non_null(result, argument) = nullptr;
}

template <class T>
std::span<T> array(T* items, size_t count, std::string_view argument) {
  return {count == 0 ? items : non_null(items, argument), count};
}

// How many bytes of a size-prefixed struct both the caller's version of the header and this one know.
template <class Sized>
size_t shared_size(const Sized* given, std::string_view argument) {
  constexpr size_t most = 4096;
  const size_t size = non_null(given, argument)->size;
  require(size >= sizeof size && size <= most, "{}->size is {}; set it to the size of the struct", argument, size);
  return std::min(size, sizeof(Sized));
}

// Fields that the caller's version lacks are zero. Fields that this version lacks must be zero.
template <class Sized>
Sized read_sized(const Sized* given, std::string_view argument) {
  Sized known{};
  const size_t shared = shared_size(given, argument);
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->size);
  if (bytes.find_first_not_of('\0', shared) != std::string_view::npos) {
    fail(ErrorCode::unsupported, "{} sets a field that sprat {} does not have", argument, sprat_version());
  }
  std::memcpy(&known, given, shared);
  return known;
}

}  // namespace sprat::api
