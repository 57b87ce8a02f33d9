#include "runtime/python/threads.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "runtime/python/log.hpp"

namespace sprat::python {
namespace {

using Clock = std::chrono::steady_clock;

// Setting a handler takes system calls, which a loop of runs as brief as this would feel.
constexpr std::chrono::microseconds brief{50};

// Only the main thread writes these. A token is never destroyed, as another thread may be in the handler.
struct sigaction python_action;
std::atomic<const CancelToken*> interrupted;
bool is_handling = false;

void on_interrupt(int signal) {
  python_action.sa_handler(signal);
  interrupted.load()->cancel();
}

bool follows_a_brief_run(const void* runner) {
  thread_local std::pair<const void*, Clock::time_point> latest;
  const Clock::time_point now = Clock::now();
  const auto [latest_runner, start] = std::exchange(latest, {runner, now});
  return latest_runner == runner && now - start < brief;
}

// Python runs its handlers only there.
bool is_main_thread() {
  thread_local const bool is_main = syscall(SYS_gettid) == getpid();
  return is_main;
}

// Once the interpreter is ending, Python before 3.14 unwinds a daemon thread that asks for the GIL. That would abort
// the process in a destructor, so the thread stays here.
void take_gil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace

WithoutGil::~WithoutGil() {
  take_gil(thread_);
  deliver_log();
}

Interruption::Interruption(const void* runner) {
  if (follows_a_brief_run(runner) || !is_main_thread() || is_handling) return;
  sigaction(SIGINT, nullptr, &python_action);
  const auto handler = python_action.sa_handler;
  if (handler == SIG_DFL || handler == SIG_IGN || (python_action.sa_flags & SA_SIGINFO) != 0) return;
  if (!interrupted || interrupted.load()->is_cancelled()) interrupted = new CancelToken();
  token_ = *interrupted.load();
  struct sigaction action = python_action;
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
  is_handling = true;
}

Interruption::~Interruption() {
  if (!token_) return;
  sigaction(SIGINT, &python_action, nullptr);
  is_handling = false;
}

}  // namespace sprat::python
