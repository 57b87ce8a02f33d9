// Notes a signal now, and raises it later.
#include "interruption.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace sprat::command {
namespace {

std::atomic<int> noted_signal = 0;

void note(int signal) { noted_signal = signal; }

// A signal that the process was started to ignore, as by nohup, stays ignored.
void handle_with(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = handler;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

Interruption::Interruption() { handle_with(note); }

Interruption::~Interruption() {
  handle_with(SIG_DFL);
  if (has_come()) std::raise(noted_signal);
}

bool Interruption::has_come() { return noted_signal != 0; }

}  // namespace sprat::command
