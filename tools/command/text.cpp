// The command's messages, failures and tables.
#include "text.hpp"

#include <algorithm>
#include <cstdio>
#include <cwchar>
#include <cwctype>
#include <new>

namespace sprat::command {

std::string format_arguments(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) joined.append(i == 0 ? "" : separator).append(parts[i]);
  return joined;
}

std::string in_units(size_t bytes) {
  if (bytes < 10'000) return text("{} bytes", bytes);
  const auto amount = static_cast<double>(bytes);
  return amount < 1e6 ? text("{:.0f} kB", amount / 1e3) : text("{:.1f} MB", amount / 1e6);
}

std::string printable(std::string_view raw) {
  std::string shown;
  while (!raw.empty()) {
    wchar_t letter = 0;
    std::mbstate_t state{};
    const size_t length = std::mbrtowc(&letter, raw.data(), raw.size(), &state);
    const bool is_text = length <= raw.size() && std::iswprint(letter) != 0;
    shown += is_text ? std::string(raw.substr(0, length)) : text("\\x{:02x}", static_cast<unsigned char>(raw[0]));
    raw.remove_prefix(is_text ? length : 1);
  }
  return shown;
}

void print(std::string_view line) { std::puts(printable(line).c_str()); }

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("cannot write to standard output");
}

void report(std::string_view message) { std::fprintf(stderr, "sprat: %s\n", printable(message).c_str()); }

std::string_view reason_for(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what();
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print(std::string_view indent) const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::clamp(row[i].size(), widths[i], widest_column);
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      line += alignments_[i] == 'r' ? text("{:>{}}  ", row[i], widths[i]) : text("{:<{}}  ", row[i], widths[i]);
    }
    command::print(line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace sprat::command
