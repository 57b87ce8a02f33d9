// The one exception type, and the formatting behind its messages.
#pragma once

#include <concepts>
#include <format>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sprat {

enum class ErrorCode {
  invalid,      // A model, input or argument breaks a rule.
  unsupported,  // It is valid, but sprat cannot run it.
  io,           // A file cannot be read or written.
  too_large,    // A stated limit or the machine's memory is exceeded.
  device,       // The GPU that was asked for is missing, or has failed.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

  // The same error, told as "<place>: <message>".
  Error within(std::string_view place) const;

 private:
  ErrorCode code_;
};

// Out of line, because std::vformat takes seconds to compile.
std::string format_arguments(std::string_view pattern, std::format_args arguments);

template <class... Args>
std::string text(std::format_string<const Args&...> pattern, const Args&... args) {
  return format_arguments(pattern.get(), std::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(ErrorCode code, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(code, text(pattern, args...));
}

template <class... Args>
void require(bool holds, std::format_string<const Args&...> pattern, const Args&... args) {
  if (!holds) [[unlikely]] {
    fail(ErrorCode::invalid, pattern, args...);
  }
}

// Calls `work`, and tells its errors as "<place>: <message>".
template <class Place, class Work>
auto within(const Place& place, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.within(text("{}", place));
  }
}

// Base of the std::formatter of each type that has a `to_string`.
struct FormatByToString {
  static constexpr auto parse(std::format_parse_context& context) { return context.begin(); }
  static auto format(const auto& value, auto& context) {
    auto out = context.out();
    for (const char c : to_string(value)) *out++ = c;
    return out;
  }
};

}  // namespace sprat
