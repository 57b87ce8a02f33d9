#include "runtime/run/seats.hpp"

#include "ops/core/fork.hpp"

namespace sprat {

Seats::Taken::Taken(Seats& seats) : seats_(seats) {
  const ForkSafeLock lock(seats.mutex_);
  if (seats.free_.empty()) seats.free_.emplace_back(seats.plan_, seats.compiler_);
  own_.splice(own_.end(), seats.free_, std::prev(seats.free_.end()));
}

Seats::Taken::~Taken() {
  const ForkSafeLock lock(seats_.mutex_);
  MemoryUse& most = seats_.most_used_;
  most.arena_bytes = std::max(most.arena_bytes, seat().context.arena_bytes());
  most.live_bytes = std::max(most.live_bytes, seat().context.live_bytes());
  seats_.free_.splice(seats_.free_.end(), own_);
}

bool Seats::drop_one() {
  std::list<Seat> dropped;  // Destroyed after the lock, which other callers need.
  const ForkSafeLock lock(mutex_);
  if (free_.empty()) return false;
  dropped.splice(dropped.end(), free_, free_.begin());
  return true;
}

void Seats::drop_all() {
  const ForkSafeLock lock(mutex_);
  free_.clear();
}

MemoryUse Seats::most_used() const {
  const ForkSafeLock lock(mutex_);
  return most_used_;
}

}  // namespace sprat
