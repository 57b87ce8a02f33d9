// The clock of deadlines, and each thread's stop.
#include "backends/stop.hpp"

#include <ctime>
#include <utility>

namespace sprat {
namespace {

thread_local const Stop* current_stop = nullptr;

}  // namespace

const char* Stopped::what() const noexcept {
  return was_cancelled_ ? "the run was cancelled" : "the run did not finish by its deadline";
}

Stop::Scope::Scope(const Stop* stop) : outer_(std::exchange(current_stop, stop)) {}

Stop::Scope::~Scope() { current_stop = outer_; }

int64_t Stop::now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

const Stop* Stop::current() { return current_stop; }

bool Stop::is_due() const { return (cancelled && *cancelled) || (deadline != 0 && now() >= deadline); }

void Stop::check() const {
  if (is_due()) throw Stopped(cancelled && *cancelled);
}

}  // namespace sprat
