// Keeps models usable in the child of a fork, which has only the thread that forked.
#pragma once

#include <mutex>

namespace sprat {

// While any thread has one, a fork waits. So a child inherits no shared work that is half done. They may nest.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
};

// Holds a mutex that no child finds locked.
class ForkSafeLock {
 public:
  explicit ForkSafeLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  NoFork no_fork_;
  std::scoped_lock<std::mutex> lock_;
};

// It differs between a process and each of its ancestors.
unsigned fork_generation();

}  // namespace sprat
