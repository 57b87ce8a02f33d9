// Stopping a run early, at its deadline or when it is cancelled.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>

namespace sprat {

// It is no Error, so that nothing takes it for a fault of a node, or tries another way.
class Stopped : public std::exception {
 public:
  explicit Stopped(bool was_cancelled) : was_cancelled_(was_cancelled) {}

  bool was_cancelled() const { return was_cancelled_; }
  const char* what() const noexcept override;

 private:
  bool was_cancelled_;
};

// Once it is due, it stays so. Whoever leaves work undone can therefore count on a later `check` to throw.
struct Stop {
  // Until it ends, this thread works for a run with this stop, which may be null.
  class Scope {
   public:
    explicit Scope(const Stop* stop);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Stop* outer_;
  };

  // The work between two looks at a stop should take no longer than this.
  static constexpr double cycles_a_look = 1e7;

  int64_t deadline = 0;                                // As `now` counts; 0 is none.
  std::shared_ptr<const std::atomic<bool>> cancelled;  // May be null.

  // Nanoseconds of CLOCK_MONOTONIC.
  static int64_t now();
  // Of this thread's run. Null if nothing can stop that.
  static const Stop* current();

  bool is_due() const;
  // Throws Stopped if it is due.
  void check() const;
};

}  // namespace sprat
