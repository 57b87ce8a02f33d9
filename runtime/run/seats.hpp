// The contexts of a model. Each call takes a free one or else makes one, so no caller waits for another's run.
#pragma once

#include <list>

#include "runtime/run/context.hpp"

namespace sprat {

// What one call has to itself.
struct Seat {
  Seat(const Plan& plan, Compiler& compiler) : context(plan, compiler) {}

  Context context;
  std::vector<Tensor> inputs;  // With the fallbacks of those that are not fed.
};

// Any number of threads may use it.
class Seats {
 public:
  // Holds a seat until it ends.
  class Taken {
   public:
    explicit Taken(Seats& seats);
    Taken(const Taken&) = delete;
    Taken& operator=(const Taken&) = delete;
    ~Taken();

    Seat& seat() { return own_.front(); }

   private:
    Seats& seats_;
    std::list<Seat> own_;  // Of one, so that giving it back allocates nothing.
  };

  // Both must outlive it.
  Seats(const Plan& plan, Compiler& compiler) : plan_(plan), compiler_(compiler) {}

  // Frees the seat that has been free longest. Returns whether there was one.
  bool drop_one();
  // Frees all that are not taken.
  void drop_all();

  // The sizes of the largest arena so far.
  MemoryUse most_used() const;

 private:
  const Plan& plan_;
  Compiler& compiler_;
  mutable std::mutex mutex_;
  std::list<Seat> free_;  // The latest last.
  MemoryUse most_used_;
};

}  // namespace sprat
