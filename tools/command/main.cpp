// The `sprat` command: carries out the request, and turns failures into one message and an exit status.
#include <clocale>
#include <cstdio>
#include <new>

#include "request.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

constexpr int bad_input = 1;
constexpr int bad_usage = 2;

void report(std::string_view message) { std::fprintf(stderr, "sprat: %s\n", printable(message).c_str()); }

void carry_out(const Request& request) {
  set_log_sink([](LogLevel, std::string_view message) { report(message); },
               request.verbose ? LogLevel::debug : LogLevel::warning);
  request.verb(request);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("cannot write to standard output");
}

}  // namespace
}  // namespace sprat::command

int main(int argc, char** argv) {
  using namespace sprat::command;
  std::setlocale(LC_CTYPE, "C.UTF-8");  // ONNX's names are UTF-8, whatever the user's locale.
  try {
    if (const auto request = parse_arguments(argc, argv)) carry_out(*request);
    return 0;
  } catch (const UsageError& error) {
    report(error.what());
    return bad_usage;
  } catch (const std::bad_alloc&) {
    report("out of memory");
  } catch (const std::exception& error) {
    report(error.what());
  }
  return bad_input;
}
