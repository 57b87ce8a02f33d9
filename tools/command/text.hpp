// The command's messages, failures and tables.
#pragma once

#include <format>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sprat::command {

// The command line is wrong, as opposed to a model or an input.
struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

// Out of line, because std::vformat takes seconds to compile.
std::string format_arguments(std::string_view pattern, std::format_args arguments);

template <class... Args>
std::string text(std::format_string<const Args&...> pattern, const Args&... args) {
  return format_arguments(pattern.get(), std::make_format_args(args...));
}

template <class Failure = std::runtime_error, class... Args>
[[noreturn]] void fail(std::format_string<const Args&...> pattern, const Args&... args) {
  throw Failure(text(pattern, args...));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

// "512 bytes", "64 kB" or "3.2 MB"
std::string in_units(size_t bytes);

// Writes as \xNN each byte that a terminal would not show as text. Names in a model can hold anything.
std::string printable(std::string_view raw);

// One printable line on standard output.
void print(std::string_view line = {});

// Throws if standard output has not taken all that was printed.
void flush_output();

// One printable line on standard error.
void report(std::string_view message);

// What to tell the user of a failure.
std::string_view reason_for(const std::exception& error);

// A longer cell overflows, so that one long name does not widen every row.
constexpr size_t widest_column = 48;

// Prints rows in aligned columns.
class Table {
 public:
  // A letter for each column: 'l' aligns it left, 'r' right.
  explicit Table(std::string alignments) : alignments_(std::move(alignments)) {}

  void add(std::vector<std::string> cells);
  void print(std::string_view indent = {}) const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace sprat::command
