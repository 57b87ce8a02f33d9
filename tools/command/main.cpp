// The `sprat` command: carries out the request, and turns failures into one message and an exit status.
#include <clocale>
#include <csignal>
#include <cstdlib>

#include "request.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

constexpr int bad_input = 1;
constexpr int bad_usage = 2;

void carry_out(const Request& request) {
  set_log_sink([](LogLevel, std::string_view message) { report(message); },
               request.verbose ? LogLevel::debug : LogLevel::warning);
  request.verb(request);
  flush_output();
}

}  // namespace
}  // namespace sprat::command

int main(int argc, char** argv) {
  using namespace sprat::command;
  // ONNX's names are UTF-8, whatever the user's locale. The progress bar sets the locale again, from the environment.
  setenv("LC_ALL", std::setlocale(LC_ALL, "C.UTF-8") ? "C.UTF-8" : "C", 1);
  std::signal(SIGXFSZ, SIG_IGN);  // A write beyond `ulimit -f` then fails as on a full disk.
  try {
    if (const auto request = parse_arguments(argc, argv)) carry_out(*request);
    return 0;
  } catch (const UsageError& error) {
    report(error.what());
    return bad_usage;
  } catch (const std::exception& error) {
    report(reason_for(error));
  }
  return bad_input;
}
