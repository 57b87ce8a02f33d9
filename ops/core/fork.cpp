#include "ops/core/fork.hpp"

#include <pthread.h>

#include <chrono>
#include <memory>
#include <shared_mutex>

namespace sprat {
namespace {

// A custom operator's shape rule may be waiting for the thread that forks, which must not hang for it.
constexpr std::chrono::seconds longest_wait{10};

// Readers never wait for a writer that is only waiting, so they may nest.
std::shared_timed_mutex gate;
thread_local bool has_closed_gate = false;
unsigned generation = 0;

void before_fork() { has_closed_gate = gate.try_lock_for(longest_wait); }

void in_parent() {
  if (has_closed_gate) gate.unlock();
}

void in_child() {
  std::construct_at(&gate);  // Its owner has another id here, and so cannot unlock it.
  ++generation;
}

[[maybe_unused]] const int handlers = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

NoFork::NoFork() { gate.lock_shared(); }

NoFork::~NoFork() { gate.unlock_shared(); }

unsigned fork_generation() { return generation; }

}  // namespace sprat
